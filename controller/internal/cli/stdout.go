package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// stdout is standard output for commands that print as they go. Main fails the command if any of it was lost.
var stdout = &checkedOutput{}

type checkedOutput struct {
	mu   sync.Mutex
	lost error
}

func (o *checkedOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := os.Stdout.Write(data)
	o.lost = cmp.Or(o.lost, terminal.LostOutput(err))
	return n, err
}

// withLostOutput adds to a command's error that its output was lost, if it was. A failure keeps its own exit code.
func withLostOutput(err, lost error) error {
	failed, _ := errors.AsType[*fs.PathError](err)
	if told := failed != nil && failed.Path == os.Stdout.Name(); told || lost == nil {
		return err
	}
	code, err := exitCode(err)
	if code == 0 || code == exitDrift {
		code = exitFailure
	}
	return exitWith(code, errors.Join(err, lost))
}
