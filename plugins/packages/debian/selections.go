package debian

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

func planSelection(_ context.Context, t *sdk.Task, a spec.DpkgSelections) (plan sdk.Plan, _ error) {
	db, err := readDatabase()
	if err != nil {
		return plan, err
	}
	r := db.find(a.Name)
	if r == nil {
		return plan, sdk.Fail(fmt.Sprintf("Failed to find package '%s' to perform selection '%s'.", a.Name, a.Selection))
	}
	if plan.Values = sdk.NewValues("before", r.selection, "after", a.Selection); r.selection == a.Selection {
		return plan, nil
	}
	plan.Changes = []sdk.Change{{
		Diff: func() sdk.Diff { return sdk.Diff{Before: r.selection + "\n", After: a.Selection + "\n"} },
		Apply: func(ctx context.Context) error {
			if err := awaitLocks(ctx, t, defaultLockTimeout, dpkgLocks()...); err != nil {
				return err
			}
			return feed(ctx, t, a.Name+" "+a.Selection, "dpkg", "--set-selections")
		},
	}}
	return plan, nil
}

// feed gives one line to a tool that changes a database.
func feed(ctx context.Context, t *sdk.Task, line string, argv ...string) error {
	exit, err := t.Run(ctx, sdk.Command{Argv: argv, Env: tool.Env(), Stdin: strings.NewReader(line + "\n"), Finish: true})
	if err != nil {
		return err
	}
	return exit.Err(argv[0])
}
