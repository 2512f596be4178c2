package system

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const zoneDir, localTime = "/usr/share/zoneinfo/", "/etc/localtime"

func planTimezone(_ context.Context, t *sdk.Task, a spec.Timezone) (sdk.Plan, error) {
	zone, _ := fileops.ReadFile(zoneDir+a.Name, 1<<20)
	if !filepath.IsLocal(a.Name) || !bytes.HasPrefix(zone, []byte("TZif")) {
		return sdk.Plan{}, fmt.Errorf("there is no time zone %q in %s; check the name, and that tzdata is installed", a.Name, zoneDir)
	}
	current := currentZone()
	values := sdk.NewValues("diff", sdk.Diff{Before: sdk.NewValues("name", current), After: sdk.NewValues("name", a.Name)})
	if current == a.Name {
		return sdk.Plan{Values: values}, nil
	}
	if !t.CheckMode() {
		values.Set("msg", "set the time zone to "+a.Name)
	}
	return sdk.Plan{
		Values: values,
		Changes: []sdk.Change{{
			Apply: func(ctx context.Context) error {
				if underSystemd() && newTool(t, "timedatectl").run(ctx) == nil {
					return newTool(t, "timedatectl", "set-timezone", a.Name).run(ctx)
				}
				return linkZone(ctx, t, a.Name)
			},
		}},
	}, nil
}

// currentZone is "n/a" for a copy of a zone, which has no name, and where the host's two files disagree.
func currentZone() string {
	target, _ := os.Readlink(localTime)
	_, name, _ := strings.Cut(target, "zoneinfo/")
	listed, err := os.ReadFile("/etc/timezone")
	if name == "" || !fileops.Exists(localTime) || err == nil && !underSystemd() && strings.TrimSpace(string(listed)) != name {
		return "n/a"
	}
	return name
}

func linkZone(ctx context.Context, t *sdk.Task, name string) error {
	if err := safefile.Symlink(zoneDir+name, localTime); err != nil {
		return err
	}
	file, err := fileops.Inspect(t, "/etc/timezone", true)
	if err != nil || !file.Exists() {
		return err
	}
	return writeText(ctx, file, name+"\n", fileops.Write{})
}
