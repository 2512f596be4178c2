package python

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

// These serve an action plugin's connection. Check mode is the action plugin's to honour.

type execArgs struct {
	Cmd   string `arg:"cmd,required"`
	Stdin string `arg:"stdin"`
}

func execute(ctx context.Context, t *sdk.Task, args execArgs) (sdk.Result, error) {
	exit, err := t.Run(ctx, sdk.Command{Argv: []string{"/bin/sh", "-c", args.Cmd}, Stdin: strings.NewReader(args.Stdin)})
	return sdk.Result{Values: sdk.NewValues("status", exit.Code, "out", exit.Stdout, "err", exit.Stderr)}, err
}

type pathArgs struct {
	Path string `arg:"path,required"`
}

func put(ctx context.Context, t *sdk.Task, args pathArgs) (sdk.Result, error) {
	source, err := t.Open(ctx, 0)
	if err != nil {
		return sdk.Result{}, err
	}
	file, err := os.OpenFile(args.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return sdk.Result{}, err
	}
	_, err = io.Copy(file, source)
	return sdk.Result{Changed: true}, errors.Join(err, file.Close())
}

func fetch(_ context.Context, t *sdk.Task, args pathArgs) (sdk.Result, error) {
	file, err := os.Open(args.Path)
	if err != nil {
		return sdk.Result{}, err
	}
	defer file.Close()
	_, err = io.Copy(t.Data(), file)
	return sdk.Result{}, err
}
