package sdk_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
	"github.com/drover-project/drover/plugins/spec"
)

func wantResult(t *testing.T, reply sdktest.Reply, want string) {
	t.Helper()
	if got := string(spec.AppendJSON(nil, reply.Values)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPlanIsCarriedOutOnce(t *testing.T) {
	type args struct {
		Steps []string `arg:"steps"`
	}
	var applied string
	module := sdk.Define("steps", func(_ context.Context, _ *sdk.Task, a args) (plan sdk.Plan, _ error) {
		for _, step := range a.Steps {
			plan.Changes = append(plan.Changes, sdk.Change{
				What: "take " + step,
				Diff: func() sdk.Diff { return sdk.Diff{Before: "", After: step} },
				Apply: func(context.Context) error {
					if step == "bad" {
						return errors.New("no")
					}
					applied += step
					return nil
				},
			})
		}
		return plan, nil
	})
	steps := func(list string) sdk.Values { return sdk.NewValues("steps", list) }
	wantResult(t, sdktest.Run(t, module, sdktest.Call{}), `{"changed":false}`)
	wantResult(t, sdktest.Run(t, module, sdktest.Call{Args: steps("a"), Check: true, Diff: true}), `{"changed":true,"diff":{"before":"","after":"a"}}`)
	wantResult(t, sdktest.Run(t, module, sdktest.Call{Args: steps("b"), NoLog: true, Diff: true}), `{"changed":true}`)
	wantResult(t, sdktest.Run(t, module, sdktest.Call{Args: steps("c,bad,d")}), `{"changed":true,"failed":true,"msg":"take bad: no"}`)
	if applied != "bc" {
		t.Errorf("applied %q", applied)
	}
}

func TestSecretsStayOutOfResults(t *testing.T) {
	type args struct {
		Token string `arg:"token,secret"`
	}
	module := sdk.DefineAction("login", func(_ context.Context, task *sdk.Task, a args) (sdk.Result, error) {
		task.Warn("%s is weak", a.Token)
		return sdk.Result{}, sdk.Fail("refused "+a.Token, "tried", []string{a.Token})
	})
	call := sdktest.Call{Args: sdk.NewValues("token", `a"b`)}
	wantResult(t, sdktest.Run(t, module, call),
		`{"changed":false,"tried":["VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"],"failed":true,"msg":"refused ********","warnings":["******** is weak"]}`)
	if call.Check = true; !sdktest.Run(t, module, call).Skipped {
		t.Error("an action ran in check mode")
	}
}

func TestRunCapturesAndStops(t *testing.T) {
	reply := sdktest.Run(t, sdk.DefineAction("run", func(ctx context.Context, task *sdk.Task, _ struct{}) (sdk.Result, error) {
		input := strings.Repeat("x", 1<<20)
		exit, err := task.Run(ctx, sdk.Command{Argv: []string{"sh", "-c", "cat; echo $A$B >&2"}, Stdin: strings.NewReader(input), Env: []string{"B=2"}})
		if err != nil || string(exit.Stdout) != input || string(exit.Stderr) != "12\n" {
			t.Errorf("got %d bytes, %q, %v", len(exit.Stdout), exit.Stderr, err)
		}
		short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		if _, err := task.Run(short, sdk.Command{Argv: []string{"sh", "-c", "sleep 600; true"}}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		_, err = task.Output(ctx, "sh", "-c", "echo why >&2; exit 3")
		return sdk.Result{}, err
	}), sdktest.Call{Env: []string{"A=1", "B=1"}})
	wantResult(t, reply, `{"changed":false,"rc":3,"stdout":"","stderr":"why\n","failed":true,"msg":"sh exited with status 3: why"}`)
}
