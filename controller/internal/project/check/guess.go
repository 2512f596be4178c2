package check

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyglob"
)

var jinjaPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{%.*%\}|\{\{.*?\}\}`) })

// guess follows an include whose file depends on the host into each file that it may name.
func (p *playCheck) guess(t *playbook.Task) {
	name, isTemplate := t.Args.Value("file").(*value.Template)
	if !isTemplate {
		p.unsure = true
		p.Warn(diag.Errorf(t.Pos, "what this includes is known only in a run, so it was not checked"))
		return
	}
	matched := false
	for _, path := range candidates(t, jinjaPart().ReplaceAllString(strings.TrimSpace(name.Source), "*")) {
		if !p.holdsTasks(path, t.Role != nil) {
			continue
		}
		if matched = true; !p.guessed[path] {
			p.guessed[path] = true
			p.include(t, value.DictOf("file", path))
		}
	}
	if !matched {
		p.unsure = true
		p.Warn(diag.Errorf(name.Pos, "no file of tasks fits this name, so what it includes was not checked"))
	}
}

// candidates lists the files that a pattern may name. In a role a variable may stand for folders too.
func candidates(t *playbook.Task, pattern string) []string {
	dir := filepath.Dir(t.Pos.File)
	if t.Role == nil {
		paths, _ := filepath.Glob(filepath.Join(dir, strings.TrimPrefix(pattern, "*/")))
		return slices.DeleteFunc(paths, func(path string) bool { return !isYAML(path) })
	}
	if !t.Handler {
		dir = filepath.Join(t.Role.Path, "tasks")
	}
	return filesUnder(dir, func(path string) bool {
		return isYAML(path) && pyglob.Match(filepath.Base(pattern), filepath.Base(path))
	})
}

func isYAML(path string) bool { return filepath.Ext(path) == ".yml" || filepath.Ext(path) == ".yaml" }

// holdsTasks tells a file of tasks from the playbooks and variables beside it.
func (c *Checker) holdsTasks(path string, inRole bool) bool {
	data, err := c.Files.YAML(path)
	if err != nil {
		return inRole
	}
	items, isList := value.Sequence(data)
	for _, item := range items {
		entry, _ := item.(*value.Dict)
		if entry == nil || entry.Has("hosts") || entry.Has("import_playbook") || entry.Has("ansible.builtin.import_playbook") || entry.Has("src") {
			return false
		}
	}
	return isList || data == nil
}

func filesUnder(dir string, wanted func(path string) bool) []string {
	var files []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // What can't be read is no candidate.
		if err == nil && !entry.IsDir() && wanted(path) {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
