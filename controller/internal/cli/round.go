package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
)

// roundPrinter prints what a round does.
type roundPrinter struct{}

func (roundPrinter) Did(text string) { fmt.Fprintln(stdout, report.Safe(text)) }

func (roundPrinter) Warn(err error) { warnOnStderr(err) }

func (roundPrinter) Missed(host string, why *remote.Error) {
	what := "failed"
	if why.Class != remote.Failed {
		what = fmt.Sprintf("unreachable (%s)", why.Class)
	}
	report.PrintError(os.Stderr, &diag.Error{Err: fmt.Errorf("%s: %s: %w", host, what, why.Err), Hint: why.Hint})
}

// roundExit gives a round's error the exit code that a play would have for the same hosts.
func roundExit(err error) error {
	missed, ok := errors.AsType[*trust.Missed](err)
	switch {
	case !ok:
		return err
	case len(missed.Failed) > 0:
		return exitWith(engine.ExitFailed, err)
	}
	return exitWith(engine.ExitUnreachable, err)
}

// unlockFor opens the CA keys for a round that will sign, which then believes what they do.
func (f *caFlags) unlockFor(r *trust.Round) (*ca.Authority, error) {
	if err := r.NeedAdmin(); err != nil {
		return nil, err
	}
	authority, err := f.unlock()
	if err != nil {
		return nil, err
	}
	return authority, r.Follow(authority)
}
