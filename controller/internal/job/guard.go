package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// guard is the job's withheld.Guard. It remembers the first refusal, since a playbook can ignore an error, and would go on with a default.
type guard struct {
	// dir is the job's own folder, and root the copy of the client's folders in it.
	dir, root string
	home      string                        // On the client.
	files     map[string]*controllerv1.File // By path on the client.
	variables map[string]bool
	// collected has the paths on the client that the job fills from its hosts, whatever the client has there.
	collected sync.Map
	refusal   atomic.Pointer[diag.Error]
}

func newGuard(dir string, spec *run.Spec) *guard {
	g := &guard{
		dir: dir, root: filepath.Join(dir, clientDir), home: filepath.Join("/", string(spec.GetHome())),
		files: make(map[string]*controllerv1.File, len(spec.GetFiles())), variables: map[string]bool{},
	}
	for _, file := range spec.GetFiles() {
		g.files[string(file.GetPath())] = file
	}
	for _, name := range spec.GetWithheldEnv() {
		g.variables[string(name)] = true
	}
	return g
}

// refuse puts the hint in the message, since that is all that some callers pass on.
func (g *guard) refuse(format string, args ...any) error {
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
		switch file := g.files[at]; {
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

func (g *guard) Read(path string) error {
	abs, _ := filepath.Abs(path)
	if name, ok := g.onClient(abs); ok {
		if file, _ := g.nearest(name); file.GetLeftOut() != nil {
			return g.refuseLeftOut(file)
		}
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
		sent := collected || g.files[name] != nil && file.GetLeftOut() == nil && !file.GetFolder()
		if !sent && (bundle.Within(abs, g.dir) || bundle.Installed(abs) || opens(abs)) {
			return path, nil
		}
		path = g.root + path
	}
	switch {
	case file.GetLeftOut() != nil && string(file.GetPath()) != name: // The entry itself has a stand-in of its type.
		return path, g.refuseLeftOut(file)
	case file == nil && !collected && !exists(path):
		return path, g.refuse("%s is not in the job's bundle, so the server can't tell what the client has there; "+
			"send it, or its folder, with --bundle", name)
	}
	return path, nil
}

// opens says more than that a file exists: Landlock lets a job see what it may not read.
func opens(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && file.Close() == nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (g *guard) Variable(name string) error {
	if _, set := os.LookupEnv(name); set || !g.variables[name] {
		return nil
	}
	return g.refuse("the environment variable %s was not sent to the job; send it with --send-env %[1]s", name)
}

// ofTheSession matches the variables that describe a machine or a terminal. Programs look at them as a matter of course.
var ofTheSession = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(_|OLDPWD|SHELL|SHLVL|HOSTNAME|DISPLAY|EDITOR|VISUAL|PAGER|COLUMNS|LINES|TZ|TE?MP|VIRTUAL_ENV|` +
		`(NO_|FORCE_)COLOR|COLORTERM|(TERM|LANG|LC_|XDG_|PYTHON|CONDA_|SSL_CERT_).*|.*_CA_BUNDLE|(?i:.*_proxy))$`)
})

func (g *guard) Names() (names []string) {
	for name := range g.variables {
		// Python asks for the user's name on every run, and the job has one of its own.
		if _, set := os.LookupEnv(name); !set && !ofTheSession().MatchString(name) && name != "USER" && name != "LOGNAME" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// namedVariable finds $NAME and ${NAME}, and the name after printenv, getenv, environ and the like.
var namedVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{?(\w+)|(?i:env|environ)(?:\.get|\.fetch)?[ .(\[{]+['"\\]*(\w+)`)
})

// Script goes by the text, since nothing shows which variables and files another program looks for.
func (g *guard) Script(dir, text string) error {
	return cmp.Or(g.variablesIn(text, nil), g.pathsIn(dir, text))
}

// variablesIn passes over those that the text sets itself, or that are among the entries of env.
func (g *guard) variablesIn(text string, env []string) error {
	for _, match := range namedVariable().FindAllStringSubmatch(text, -1) {
		name := cmp.Or(match[1], match[2])
		given := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
		if !g.variables[name] || ofTheSession().MatchString(name) || slices.ContainsFunc(env, given) ||
			slices.ContainsFunc(words(text, ""), given) {
			continue
		}
		if err := g.Variable(name); err != nil {
			return err
		}
	}
	return nil
}

// words splits a command where a shell would, and at any of more.
func words(text, more string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&<>(),"+more, r) })
}

// pathsIn looks for the names of left-out files. A left-out folder's own name is too often a plain word, such as build,
// and a program that opens the folder is refused anyway.
func (g *guard) pathsIn(dir, text string) error {
	dir, _ = filepath.Abs(dir)
	previous := ""
	for _, word := range words(text, "=") {
		excluded := strings.Contains(previous, "exclude")
		previous = word
		path := source.ExpandUser(word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		name, inCopy := g.onClient(filepath.Clean(path))
		if !inCopy || excluded {
			continue
		}
		file, _ := g.nearest(name)
		if out := file.GetLeftOut(); out != nil && (!out.GetFolder() || string(file.GetPath()) != name) {
			return g.refuseLeftOut(file)
		}
		if strings.HasPrefix(word, "~/") || strings.Contains(word, "../") {
			if _, err := g.Locate(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// localCall checks a task that is about to run on the server, in dir.
func (g *guard) localCall(dir string, call *remote.Call) error {
	runsText := slices.Contains([]string{"command", "shell", "raw", "script"}, call.Module)
	for _, item := range append([]remote.Item{{Args: call.Args, Sources: call.Sources}}, call.More...) {
		var args map[string]any
		_ = json.Unmarshal(item.Args, &args) // The module says what is wrong with its arguments.
		texts := textsOf(slices.Collect(maps.Values(args)))
		if runsText {
			for _, script := range item.Sources {
				texts = append(texts, string(script.Inline))
			}
			if err := g.variablesIn(strings.Join(texts, "\n"), call.Env); err != nil {
				return err
			}
		} else {
			texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, "\n") })
		}
		start := dir
		if chdir, ok := args["chdir"].(string); ok && filepath.IsAbs(chdir) {
			start = chdir
		} else if ok {
			start = filepath.Join(dir, chdir)
		}
		if err := g.pathsIn(start, strings.Join(texts, "\n")); err != nil {
			return err
		}
	}
	return nil
}

func textsOf(values []any) (texts []string) {
	for _, v := range values {
		switch v := v.(type) {
		case string:
			texts = append(texts, v)
		case []any:
			texts = append(texts, textsOf(v)...)
		}
	}
	return texts
}
