package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// A case that holds a file "reads-outside-bundle" can't pass as a job, and must say why.
func TestThroughAServer(t *testing.T) {
	testkit.NeedIsolation(t)
	command := []string{"drover", "lab", "--hosts", strings.Join(hosts, ","), "--server", "--", "drover", "play"}
	eachCase(t, func(t *testing.T, dir string) {
		if _, err := os.Stat(filepath.Join(dir, "reads-outside-bundle")); err != nil {
			checkCase(t, dir, command...)
			return
		}
		got, output := runCase(t, dir, nil, command)
		if got.Exit == 0 || !strings.Contains(output, "files outside the bundle") {
			t.Errorf("exit code %d, and no word of the bundle:\n%s", got.Exit, output)
		}
	})
}
