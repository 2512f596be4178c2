package submission

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
)

// Revision names the commit that a project's files come from, if anything says.
func Revision(ctx context.Context, dir string) string {
	described, _ := exec.CommandContext(ctx, "git", "-C", dir, "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*").Output()
	return cmp.Or(strings.TrimSpace(string(described)), os.Getenv("GITHUB_SHA"), os.Getenv("CI_COMMIT_SHA"))
}
