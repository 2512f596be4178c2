package check

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// sourceNotes tells the files that are sure to be missing from those that a run may make.
type sourceNotes struct {
	// These say that a task so far may have written a file: anywhere, and on this machine.
	written, writtenHere bool
	// localHosts says that a variable or a play puts some hosts on this machine.
	localHosts bool
	// missing holds the faults that stand unless such a host makes the file.
	missing []error
}

// noteWrites is told of each task, in order.
func (n *sourceNotes) noteWrites(t *playbook.Task) {
	if t.Action.Kind == playbook.Engine || t.Action.Traits().ReadOnly {
		return
	}
	n.written = true
	fetches := slices.Contains([]string{"fetch", "synchronize"}, t.Action.Name)
	n.writtenHere = n.writtenHere || fetches || t.DelegateTo.IsSet() || mayBeLocal(t.Connection.Value)
}

func mayBeLocal(connection value.Value) bool {
	return value.IsRaw(connection) || config.ShortName(value.Str(connection)) == "local"
}

// findSource looks for the file that a task plainly names in src.
func (c *Checker) findSource(t *playbook.Task, folder string) (path string, found bool) {
	src := argument(t, "src")
	name, literal := src.Value.(string)
	if !literal || name == "" {
		return "", false
	}
	path, err := source.Find(t.SearchPath, folder, name)
	if err == nil {
		return path, true
	}
	_, absent := errors.AsType[*source.NotFoundError](err)
	err = diag.At(src.Pos, err)
	switch {
	// A file outside the project may be on the machine that will run it.
	case !absent, !t.SureToCount(), c.sources.writtenHere, filepath.IsAbs(source.ExpandUser(name)):
		c.Warn(err)
	case c.sources.written:
		c.sources.missing = append(c.sources.missing, err)
	default:
		c.Error(err)
	}
	return "", false
}

// fileSource checks the source of copy or unarchive, unless it may be on the host.
func (c *Checker) fileSource(t *playbook.Task) {
	onHost := t.Args.Has("remote_src") && t.Args.Value("remote_src") != false || t.Args.Has("copy")
	if !onHost && len(t.DynamicArgs) == 0 && len(t.Defaults) == 0 {
		c.findSource(t, "files")
	}
}

func (c *Checker) missingSources() {
	if c.sources.localHosts {
		c.Warn(errors.Join(c.sources.missing...))
	} else {
		c.Error(errors.Join(c.sources.missing...))
	}
}
