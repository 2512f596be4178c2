package playbook

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// AdHoc is a task given on the command line.
type AdHoc struct {
	Pattern, Module string
	Args            string // name=value pairs, a command, or a JSON object.
	Dir             string // playbook_dir
	Async, Poll     int
}

// AdHoc makes the playbook of a single task, as the ansible command does.
func (l *Loader) AdHoc(a AdHoc) (*Playbook, error) {
	dir, err := filepath.Abs(a.Dir)
	if err != nil {
		return nil, err
	}
	pos := diag.Pos{File: "--args"}
	args, text := value.Authored(a.Args, pos), strings.TrimSpace(a.Args)
	if text == "" && takesCommand(a.Module) {
		return nil, diag.Errorf(diag.Pos{}, "%s needs a command", a.Module).WithHint("give it with -a, or choose another module with -m")
	}
	if plain, _ := value.FromJSON([]byte(text)); value.TypeName(plain) == "dict" {
		if args, err = l.opts.Files.Parser().Parse([]byte(text), pos.File); err != nil {
			return nil, fmt.Errorf("read the arguments: %w", err)
		}
	}
	l.Content().AddDir(dir)
	var collections []string
	if collection := l.Content().CollectionOf(dir); collection != "" {
		collections = []string{collection}
	}
	task := value.DictOf(a.Module, args)
	if module := value.Authored(a.Module, diag.Pos{File: "--module-name"}); value.IsRaw(module) {
		task = value.DictOf("action", value.DictOf("module", module, "args", args))
	} else if _, err := l.Resolve(a.Module, collections); err != nil {
		return nil, err
	}
	if a.Async > 0 {
		task.Set("async", a.Async)
		task.Set("poll", a.Poll)
	}
	hosts := value.Authored(a.Pattern, diag.Pos{})
	entry := value.DictOf("name", "Ansible Ad-Hoc", "hosts", hosts, "gather_facts", false, "tasks", value.NewList(task))
	return l.onePlay(entry, dir)
}

// LoadRole makes a playbook that applies the role in a folder to all hosts.
func (l *Loader) LoadRole(path string) (*Playbook, error) {
	role, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(role)
	if collection := l.Content().CollectionOf(role); collection != "" {
		role = collection + "." + filepath.Base(role)
	} else if filepath.Base(dir) == "roles" {
		dir = filepath.Dir(dir)
	}
	l.Content().AddDir(dir)
	return l.onePlay(value.DictOf("hosts", "all", "roles", value.NewList(role)), dir)
}

func (l *Loader) onePlay(entry *value.Dict, dir string) (*Playbook, error) {
	r := l.newReading()
	in, _ := r.enter(scope{dir: dir, keywords: &Keywords{}}, frame{path: dir + "/"}, entry.Pos)
	return &Playbook{Dir: dir, Plays: []*Play{r.play(entry, in)}}, r.err()
}
