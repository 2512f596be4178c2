package job

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// guard is the job's withheld.Guard. It remembers the first refusal, since a playbook can ignore an error, and would go on with a default.
type guard struct {
	// dir is the job's own folder, and root the copy of the client's folders in it.
	dir, root string
	home      string        // On the client.
	files     *bundle.Index // By path on the client.
	variables map[string]bool
	// installed are more folders of the server's that stand in for the client's.
	installed []string
	// collected has the paths on the client that the job fills from its hosts, whatever the client has there.
	collected sync.Map
	refusal   atomic.Pointer[diag.Error]
	// localSince is when a Local began, in nanoseconds since 1970. On a server it is 0.
	localSince int64
}

func newGuard(dir string, spec *run.Spec, files *bundle.Index) *guard {
	g := &guard{
		dir: dir, root: filepath.Join(dir, ClientDir), home: filepath.Join("/", string(spec.GetHome())),
		files: files, variables: map[string]bool{},
	}
	for _, name := range spec.GetWithheldEnv() {
		g.variables[string(name)] = true
	}
	return g
}

// refuse puts the hint in the message, since that is all that some callers pass on.
func (g *guard) refuse(format string, args ...any) error {
	if g.localSince != 0 {
		format = inPlanWords.Replace(format)
	}
	err := diag.Errorf(diag.Pos{}, format, args...)
	g.refusal.CompareAndSwap(nil, err)
	return err
}

// stopped is not nil once the run has needed something that it was not given.
func (g *guard) stopped() error {
	if first := g.refusal.Load(); first != nil {
		return fmt.Errorf("the job has stopped, since %w", first)
	}
	return nil
}

// onClient gives the client's name for a clean, absolute path in the copy.
func (g *guard) onClient(path string) (string, bool) {
	if !bundle.Within(path, g.root) {
		return "", false
	}
	return cmp.Or(path[len(g.root):], "/"), true
}

// nearest gives the bundle's entry for a path on the client or else for the closest folder above it, through the bundle's links.
// It gives nil if there is none, and for what the job has collected.
func (g *guard) nearest(name string) (entry *controllerv1.File, collected bool) {
	const mostLinks = 40
	for at, links := name, 0; at != "/" && links < mostLinks; {
		if _, ok := g.collected.Load(at); ok {
			return nil, true
		}
		switch file := g.files.Find(at); {
		case file == nil && bundle.HiddenInHome(at, g.home):
			return nil, false
		case file == nil:
			at = filepath.Dir(at)
		case file.GetLink() == nil:
			return file, false
		default:
			name = filepath.Join(filepath.Dir(at), string(file.GetLink()), name[len(at):])
			at = name
			links++
		}
	}
	return nil, false
}

func (g *guard) isCollected(name string) bool {
	for ; name != "/"; name = filepath.Dir(name) {
		if _, ok := g.collected.Load(name); ok {
			return true
		}
	}
	return false
}

func (g *guard) refuseLeftOut(file *controllerv1.File) error {
	why := file.GetLeftOut().GetWhy()
	if why == bundle.WhyPrivate {
		return g.refuse("%s was left out of the job's bundle, as %s; run this without a server", file.GetPath(), why)
	}
	return g.refuse("%s was left out of the job's bundle, as %s; send it with --bundle %[1]s", file.GetPath(), why)
}

// leftOut gives the entry that keeps a path from the job, or nil.
func (g *guard) leftOut(path string) *controllerv1.File {
	abs, _ := filepath.Abs(path)
	if name, ok := g.onClient(abs); ok {
		if file, _ := g.nearest(name); file.GetLeftOut() != nil {
			return file
		}
	}
	return nil
}

func (g *guard) Sent(path string) bool { return g.leftOut(path) == nil }

func (g *guard) Read(path string) error {
	if file := g.leftOut(path); file != nil {
		return g.refuseLeftOut(file)
	}
	return nil
}

func (g *guard) Locate(path string) (string, error) {
	abs, _ := filepath.Abs(path)
	name, inCopy := g.onClient(abs)
	if !inCopy {
		name = abs
	}
	file, collected := g.nearest(name)
	if !inCopy {
		sent := collected || g.files.Find(name) != nil && file.GetLeftOut() == nil && !file.GetFolder()
		if !sent && (g.isInstalled(abs) || g.isOwn(abs)) {
			return path, nil
		}
		path = g.root + abs + path[len(strings.TrimRight(path, "/")):] // A last slash has a meaning.
	}
	switch {
	case file.GetLeftOut() != nil && string(file.GetPath()) != name: // The entry itself has a stand-in of its type.
		return path, g.refuseLeftOut(file)
	case file == nil && !collected && !exists(path):
		return path, g.refuseUnknown(name)
	}
	return path, nil
}

func (g *guard) refuseUnknown(name string) error {
	return g.refuse("%s is not in the job's bundle, so the server can't tell what the client has there; "+
		"send it, or its folder, with --bundle", name)
}

func (g *guard) Folder(path string) error {
	abs, _ := filepath.Abs(path)
	name, inCopy := g.onClient(abs)
	if !inCopy {
		name = abs
	}
	switch file, collected := g.nearest(name); {
	case file.GetLeftOut() != nil:
		return g.refuseLeftOut(file)
	case file == nil && !collected && !bundle.Within(abs, filepath.Join(g.dir, scratchDir)):
		return g.refuseUnknown(name)
	}
	return nil
}

// sameEverywhere are the files that mean on the server what they mean on the client.
var sameEverywhere = []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/proc/sys/kernel/random"}

// isInstalled says whether a path is one that no client sends, such as part of Ansible or of its collections.
func (g *guard) isInstalled(path string) bool {
	holds := func(dir string) bool { return bundle.Within(path, dir) }
	return path == "/" || holds("/usr/share/ansible") || strings.Contains(path, "-packages/ansible") ||
		slices.ContainsFunc(sameEverywhere, holds) || slices.ContainsFunc(g.installed, holds)
}

// isOwn says whether a path is in the job's folder, or is something that the job has made in its own /tmp or /var/tmp.
func (g *guard) isOwn(path string) bool {
	if bundle.Within(path, g.dir) || g.madeLocally(path) {
		return true
	}
	for seenAt, dir := range tempFolders {
		if bundle.Within(path, seenAt) && exists(filepath.Join(g.dir, dir, path[len(seenAt):])) && exists(path) {
			return isMine(path)
		}
	}
	return false
}

// isMine is false for the mount points that root has made in the job's folders.
func isMine(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// missingKey stops a job that looks for an unsent variable in ansible_env of localhost, which alone has the job's id.
func (g *guard) missingKey(d *value.Dict, key value.Value) {
	if name, ok := key.(string); ok && g.variables[name] && d.Has(IDVariable) {
		_ = g.Variable(name) // No later task runs.
	}
}

func (g *guard) Variable(name string) error {
	if _, set := os.LookupEnv(name); set || !g.variables[name] {
		return nil
	}
	return g.refuse("the environment variable %s was not sent to the job; send it with --send-env %[1]s", name)
}
