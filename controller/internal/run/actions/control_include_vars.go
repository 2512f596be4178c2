package actions

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/py/pyre"
)

func includeVars(_ context.Context, t *Task) (Result, error) {
	paths, loaded, err := t.readVars()
	if err != nil {
		// Playbooks try optional files with `failed_when: false`, so this is a result as well.
		values := value.DictOf("ansible_facts", value.NewDict(0), "ansible_included_var_files", value.NewList(), "message", err.Error())
		return Result{Values: values}, err
	}
	if name := t.text("name"); name != "" {
		loaded = value.DictOf(name, loaded)
	}
	if t.text("hash_behaviour") == "merge" {
		existing := value.NewDict(0)
		for name := range loaded.All() {
			if v, ok := t.Scope.Var(value.Str(name)); ok {
				existing.Set(name, v)
			}
		}
		loaded = source.Combine(existing, loaded, true)
	}
	return Result{
		Values:  value.DictOf("ansible_facts", loaded, "ansible_included_var_files", value.ListOf(paths)),
		Learned: Learned{Included: value.Freeze(loaded)},
		NoLog:   slices.ContainsFunc(paths, t.Files.IsVault), // Masking passes over numbers and short words.
	}, nil
}

func (t *Task) readVars() (paths []string, loaded *value.Dict, err error) {
	file := strings.TrimRight(cmp.Or(t.text("file"), t.text(playbook.RawParams)), "\n")
	switch dir := t.text("dir"); {
	case file == "" && dir == "":
		return nil, nil, t.Errorf("file", "Could not find file or dir among the arguments of include_vars, or its value is empty")
	case file != "" && dir != "":
		return nil, nil, t.Errorf("dir", "include_vars takes file or dir, not both")
	case dir != "":
		paths, err = t.varsInFolder(dir)
	default:
		file, err = t.locate("vars", file)
		paths = []string{file}
	}
	if err != nil {
		return nil, nil, err
	}
	if loaded, err = t.Files.Combined(paths, false); err != nil {
		return nil, nil, err
	}
	return paths, cmp.Or(loaded, value.NewDict(0)), nil
}

// varsInFolder lists a folder's own files before those of the folders in it, each in order of name.
func (t *Task) varsInFolder(dir string) ([]string, error) {
	top, err := t.locate("vars", dir)
	if err != nil {
		return nil, err
	}
	depth, err := t.number("depth", 0)
	if err != nil {
		return nil, err
	}
	var paths []string
	var walk func(dir string, level int) error
	open := map[string]bool{} // A link may lead back to a folder around it.
	walk = func(dir string, level int) error {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil || open[resolved] {
			return err
		}
		open[resolved] = true
		defer delete(open, resolved)
		entries, err := os.ReadDir(dir)
		var folders []string
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				folders = append(folders, path)
			} else if wanted, err := t.wantsVarsFile(entry.Name()); err != nil {
				return err
			} else if wanted {
				paths = append(paths, path)
			}
		}
		for _, folder := range folders {
			if err == nil && level != depth {
				err = walk(folder, level+1)
			}
		}
		return err
	}
	return paths, walk(top, 1)
}

func (t *Task) wantsVarsFile(name string) (bool, error) {
	if matching := t.text("files_matching"); matching != "" {
		if found, err := search(matching, name); !found {
			return false, err
		}
	}
	ignored := t.words("ignore_files")
	if text, isText := t.Args.Value("ignore_files").(string); isText {
		ignored = strings.Fields(text)
	}
	for _, pattern := range ignored {
		if found, err := search(pattern+"$", name); found || err != nil {
			return false, err
		}
	}
	extensions := t.words("extensions")
	if listed, _ := value.Sequence(t.Args.Value("extensions")); slices.Contains(listed, "") {
		extensions = append(extensions, "") // Files with none.
	}
	if len(extensions) == 0 {
		extensions = []string{"yaml", "yml", "json"}
	}
	if slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(name), ".")) {
		return true, nil
	}
	skip, err := t.flag("ignore_unknown_extensions", false)
	if skip || err != nil {
		return false, err
	}
	return false, fmt.Errorf("%s does not have a valid extension: %s; set ignore_unknown_extensions to pass over it", name, strings.Join(extensions, ", "))
}

func search(pattern, text string) (bool, error) {
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return false, err
	}
	return re.Contains(text)
}
