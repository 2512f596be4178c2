// Command notice is a third-party plugin with one module, which playbooks call as drover.notice.post.
// docs/plugins.md says how to build and install it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/drover-project/drover/plugins/sdk"
)

type postArgs struct {
	Text string   `arg:"text,required"`
	Path sdk.Path `arg:"path" default:"/etc/motd"`
}

// post only looks, and returns what it would change. The SDK does check mode, diff and "changed".
func post(_ context.Context, t *sdk.Task, args postArgs) (sdk.Plan, error) {
	path, want := string(args.Path), args.Text+"\n"
	fmt.Fprintf(t.Stdout(), "reading %s\n", path) // The user sees this at once.
	have, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sdk.Plan{}, err
	}
	plan := sdk.Plan{Values: sdk.NewValues("path", path, "previous", string(have))}
	if string(have) != want {
		plan.Changes = []sdk.Change{{
			What:  "write " + path,
			Diff:  func() sdk.Diff { return sdk.Diff{Before: string(have), After: want} },
			Apply: func(context.Context) error { return os.WriteFile(path, []byte(want), 0o644) },
		}}
	}
	return plan, nil
}

func main() {
	sdk.Serve(sdk.Define("post", post))
}
