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
	target, _ := os.Readlink(localTime) // A copy of a zone has no name, and is replaced by a link.
	_, current, _ := strings.Cut(target, "zoneinfo/")
	if current == a.Name {
		return sdk.Plan{}, nil
	}
	return sdk.Plan{
		Values: pick(t.CheckMode(), nil, sdk.NewValues("msg", "set the time zone to "+a.Name)),
		Changes: []sdk.Change{{
			Diff: func() sdk.Diff {
				return sdk.Diff{Before: sdk.NewValues("name", current), After: sdk.NewValues("name", a.Name)}
			},
			Apply: func(ctx context.Context) error {
				if underSystemd() && newTool(t, "timedatectl").run(ctx) == nil {
					return newTool(t, "timedatectl", "set-timezone", a.Name).run(ctx)
				}
				return linkZone(ctx, t, a.Name)
			},
		}},
	}, nil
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
