// Package withheld keeps a server's job from taking what its client did not send for something that does not exist.
// Whatever reads the user's files or environment asks here. In a local run nothing is withheld, and asking costs nothing.
//
// Like the files and the environment themselves, what is withheld belongs to the whole process.
package withheld

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// Guard knows what a job was not given. Each method fails if the run would need any of that.
type Guard interface {
	// Read is for a path that could not be read, or that Drover looks for by itself.
	Read(path string) error
	// Locate is for a path that the user wrote. It also gives the place of the job's copy.
	Locate(path string) (string, error)
	// Folder is for a folder of which the run must know all that it holds.
	Folder(path string) error
	// Sent reports whether Read would let a path pass. Asking never stops the job.
	Sent(path string) bool
	// Variable is for an environment variable that is not set.
	Variable(name string) error
	// Script is for the text of a program that is about to run in dir.
	Script(dir, text string) error
	// Names lists the variables that a library must not find missing.
	Names() []string
	// OnClient gives a text with each path in the job's copy as the client knows it.
	OnClient(text string) string
}

// Hint follows the failure of a program in a job, since nothing shows whether it missed something.
const Hint = "this ran on the server, in a copy of the job's bundle, and an absolute path there is the server's own; " +
	"send files outside the bundle with --bundle, and variables with --send-env"

// Explain adds Hint to such a failure, in a job.
func Explain(err error) error {
	if !InJob() {
		return err
	}
	return fmt.Errorf("%w\n%s", err, Hint)
}

var guard atomic.Pointer[Guard]

// Use makes this process a job's.
func Use(g Guard) { guard.Store(&g) }

// InJob says whether anything may be withheld.
func InJob() bool { return guard.Load() != nil }

func current() Guard {
	if g := guard.Load(); g != nil {
		return *g
	}
	return local{}
}

// Read is Guard.Read for this process.
func Read(path string) error { return current().Read(path) }

// Locate is Guard.Locate for this process.
func Locate(path string) (string, error) { return current().Locate(path) }

// Folder is Guard.Folder for this process.
func Folder(path string) error { return current().Folder(path) }

// Sent is Guard.Sent for this process.
func Sent(path string) bool { return current().Sent(path) }

// InCopy reports whether a path is in the job's copy of the client's files, and was not left out. Asking never stops
// the job. In a local run it holds for every path.
func InCopy(path string) bool {
	if !InJob() {
		return true
	}
	abs, err := filepath.Abs(path)
	return err == nil && OnClient(abs) != abs && Sent(abs)
}

// Variable is Guard.Variable for this process.
func Variable(name string) error { return current().Variable(name) }

// Script is Guard.Script for this process.
func Script(dir, text string) error { return current().Script(dir, text) }

// Names is Guard.Names for this process.
func Names() []string { return current().Names() }

// OnClient is Guard.OnClient for this process.
func OnClient(text string) string { return current().OnClient(text) }

// ForPython is the entry of the environment that passes Names on. No name holds an equals sign.
func ForPython() string { return "DROVER_WITHHELD=" + strings.Join(Names(), "=") }

type local struct{}

func (local) Read(string) error                  { return nil }
func (local) Locate(path string) (string, error) { return path, nil }
func (local) Folder(string) error                { return nil }
func (local) Sent(string) bool                   { return true }
func (local) Variable(string) error              { return nil }
func (local) Script(string, string) error        { return nil }
func (local) Names() []string                    { return nil }
func (local) OnClient(text string) string        { return text }
