package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// mostNamed is how many files an error names.
const mostNamed = 5

// Collect gives the place for a file or folder that a task brings back from a host, for the client to get at dest.
func (j *Job) Collect(dest string) string {
	dest = j.Path(dest)
	abs, _ := filepath.Abs(dest)
	name, inCopy := j.guard.onClient(abs)
	if !inCopy {
		return dest
	}
	j.collecting.Lock()
	defer j.collecting.Unlock()
	// What is collected replaces what the client has, so the job has no need to see that.
	if file, _ := j.guard.nearest(name); file.GetLeftOut() != nil && !j.opened[file] {
		j.opened[file] = true
		if standIn := j.root + string(file.GetPath()); file.GetLeftOut().GetFolder() {
			_ = os.Chmod(standIn, 0o700) // If not, the task fails.
		} else {
			_ = os.Remove(standIn)
		}
	}
	j.guard.collected.Store(name, nil)
	return dest
}

// Keep is Collect for a file that later runs will need. It refuses one that would not reach the client.
func (j *Job) Keep(path string) error {
	abs, _ := filepath.Abs(path)
	name, inCopy := j.guard.onClient(abs)
	if j.GetSpec().GetSavedJob() != "" {
		return j.guard.refuse("a saved job keeps no file for its next run, so %s would be lost; put the value in a vault", path)
	}
	if !inCopy {
		return j.guard.refuse("a job can't keep a file at %s, which is the server's own; name it by a relative path", abs)
	}
	if j.GetSpec().GetDetached() {
		return j.guard.refuse("%s would not reach the client, which has not waited; run this without --detach", name)
	}
	if err := bundle.Receivable(j.receiveDirs(), &controllerv1.File{Path: []byte(name)}); err != nil {
		return j.guard.refuse("%w", err)
	}
	j.Collect(path)
	return nil
}

// receiveDirs is nil for a client that takes whatever the job wrote.
func (j *Job) receiveDirs() (dirs []string) {
	for _, dir := range j.GetSpec().GetReceiveDirs() {
		dirs = append(dirs, string(dir))
	}
	return dirs
}

// sendResults sends all that the job changed in its copy, and fails the job if the client would not get some of it.
func (j *Job) sendResults() error {
	changes, err := j.findChanges()
	leftovers, leftoversErr := j.findLeftovers()
	faults := []error{err, leftoversErr}
	for i, file := range slices.Concat(changes, leftovers) {
		at := string(file.GetPath())
		if i < len(changes) {
			at = j.root + at
		}
		if j.GetSpec().GetDetached() && !file.GetCollected() && !file.GetFolder() {
			faults = append(faults, fmt.Errorf("the job changed %s, and its client has not waited for that; "+
				"get it with `drover jobs show --files`, and run this without --detach", file.GetPath()))
		} else if !j.GetSpec().GetDetached() {
			faults = append(faults, bundle.Receivable(j.receiveDirs(), file))
		}
		if err := j.sendFile(at, file); err != nil {
			return err
		}
	}
	faults = append(faults, j.guard.stopped()) // The playbook may have hidden it.
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if more := len(faults) - mostNamed; more > 0 {
		faults = append(faults[:mostNamed], fmt.Errorf("the same goes for %d more files", more))
	}
	if len(faults) > 0 {
		emit.New(j.Emit, nil).Error(errors.Join(faults...))
		end := j.ended.GetRunEnded()
		end.ExitCode = cmp.Or(end.GetExitCode(), engine.ExitError)
	}
	return nil
}

func (j *Job) sendFile(at string, file *controllerv1.File) error {
	if file.GetSize() >= bundle.Large {
		file.Kind = bundle.Unsummed()
	}
	if err := j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_File{File: file}}); err != nil || file.GetSha256() == nil {
		return err
	}
	if !bundle.IsUnsummed(file) {
		return bundle.Send(at, file.GetSize(), func(part []byte) error {
			return j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
		})
	}
	return j.link.SendFile(at, file.GetSize())
}
