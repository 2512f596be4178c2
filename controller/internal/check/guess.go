package check

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/internal/pyglob"
)

var jinjaPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{%.*%\}|\{\{.*?\}\}`) })

// guess follows an include whose file depends on the host into each file that it may name.
func (p *playCheck) guess(t *playbook.Task) {
	name, isTemplate := t.Args.Value("file").(*value.Template)
	if !isTemplate {
		p.unsure = true
		p.Warn(value.Errorf(t.Pos, "what this includes is known only in a run, so it was not checked"))
		return
	}
	pattern := filepath.Base(jinjaPart().ReplaceAllString(strings.TrimSpace(name.Source), "*"))
	dir := filepath.Join(filepath.Dir(t.Pos.File), filepath.Dir(jinjaPart().ReplaceAllString(name.Source, ".")))
	if t.Role != nil {
		dir = filepath.Join(t.Role.Path, "tasks")
	}
	matched := false
	for _, path := range filesUnder(dir, t.Role != nil, ".yml", ".yaml") {
		if !pyglob.Match(pattern, filepath.Base(path)) || !p.holdsTasks(path, t.Role != nil) {
			continue
		}
		if matched = true; !p.taskFiles[path] {
			p.taskFiles[path] = true
			p.include(t, value.DictOf("file", path))
		}
	}
	if !matched {
		p.unsure = true
		p.Warn(value.Errorf(name.Pos, "no file in %s fits this name, so what it includes was not checked", dir))
	}
}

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

func filesUnder(dir string, deep bool, extensions ...string) []string {
	var files []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // What can't be read is no candidate.
		if err == nil && entry.IsDir() && path != dir && !deep {
			return fs.SkipDir
		}
		for _, extension := range extensions {
			if err == nil && !entry.IsDir() && filepath.Ext(path) == extension {
				files = append(files, path)
			}
		}
		return nil
	})
	return files
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
