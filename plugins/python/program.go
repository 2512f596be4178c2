package python

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// runProgram runs a script or binary, whose arguments are in a private file.
func runProgram(ctx context.Context, t *sdk.Task, m spec.Bridged, dir string) (sdk.Exit, error) {
	private, err := os.MkdirTemp(filepath.Dir(dir), "task-")
	if err != nil {
		return sdk.Exit{}, err
	}
	defer os.RemoveAll(private)
	program, file := filepath.Join(dir, programFile), filepath.Join(private, "args")
	if len(m.Interpreter) == 0 && unix.Access(program, unix.X_OK) != nil { // The cache is mounted noexec.
		elsewhere, err := os.MkdirTemp("", "drover-module-")
		if err != nil {
			return sdk.Exit{}, err
		}
		defer os.RemoveAll(elsewhere)
		if err := os.CopyFS(elsewhere, os.DirFS(dir)); err != nil {
			return sdk.Exit{}, err
		}
		program = filepath.Join(elsewhere, programFile)
	}
	argv, content := []string{program, file}, spec.AppendJSON(nil, m.Args)
	switch m.Payload.Style {
	case spec.StyleKeyValue:
		content = nil
		for _, arg := range m.Args {
			content = fmt.Appendf(content, "%s=%s ", arg.Key, shlex.Quote(fmt.Sprint(arg.Value)))
		}
	case spec.StyleEmbedded:
		code, err := os.ReadFile(program)
		if err != nil {
			return sdk.Exit{}, err
		}
		argv, content = []string{file}, bytes.ReplaceAll(code, []byte(spec.EmbeddedArgs), content)
	}
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return sdk.Exit{}, err
	}
	return t.Run(ctx, sdk.Command{Argv: append(m.Interpreter, argv...)})
}
