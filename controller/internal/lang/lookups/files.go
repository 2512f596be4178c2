package lookups

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/filters"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/py/pyglob"
)

// playbookDir is the folder that relative paths and commands start from.
func playbookDir(r *jinja.Renderer) string {
	if dir, ok := r.Var("playbook_dir"); ok {
		return value.Str(dir)
	}
	dir, _ := os.Getwd() // Without it, paths just stay relative.
	return dir
}

// searchPath is the folders of the task's roles and file, and then the playbook's.
func searchPath(r *jinja.Renderer) (dirs []string) {
	v, _ := r.Var("ansible_search_path")
	items, _ := value.Sequence(v)
	for _, item := range items {
		dirs = append(dirs, value.Str(item))
	}
	if dir := playbookDir(r); !slices.Contains(dirs, dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// read finds a file as the copy module would, and returns its text and its path.
func (s *Set) read(c *jinja.Call, name, encoding string) (text, path string, err error) {
	chars, err := charset.Find(encoding)
	if err != nil {
		return "", "", err
	}
	if path, err = source.Find(searchPath(c.Renderer), "files", name); err != nil {
		return "", "", err
	}
	data, err := s.deps.Files.Bytes(path)
	if err != nil {
		return "", "", err
	}
	if s.deps.Files.IsVault(path) {
		c.Secret()
	}
	text, err = chars.Decode(data)
	return text, path, err
}

func (s *Set) file(c *jinja.Call) ([]Value, error) {
	o := optionsOf(c, "lstrip", "rstrip")
	left, right := o.flag("lstrip", false), o.flag("rstrip", true)
	return eachTerm(c.Args, func(name string) ([]Value, error) {
		text, _, err := s.read(c, name, "")
		if left {
			text = strings.TrimLeftFunc(text, jinja.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, jinja.IsSpace)
		}
		return []Value{text}, cmp.Or(o.err, err)
	})
}

func (s *Set) unvault(c *jinja.Call) ([]Value, error) {
	optionsOf(c)
	return eachTerm(c.Args, func(name string) ([]Value, error) {
		text, _, err := s.read(c, name, "")
		return []Value{text}, err
	})
}

func fileGlob(c *jinja.Call) ([]Value, error) {
	optionsOf(c)
	roots := searchPath(c.Renderer)
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		folder, pattern := filepath.Split(term)
		var dirs []string
		if folder == "" {
			for _, root := range roots {
				dirs = append(dirs, filepath.Join(root, "files"), root)
			}
		} else if dir, err := source.Find(roots, "files", folder); err == nil {
			dirs = []string{dir}
		} else {
			c.Warn("the lookup 'fileglob' found no folder '%s'", folder)
		}
		for _, dir := range dirs {
			found := slices.DeleteFunc(pyglob.GlobIn(dir, pattern), func(path string) bool { return !filters.IsFile(path) })
			if len(found) > 0 {
				return value.ListOf(found).Items(), nil
			}
		}
		return nil, nil
	})
}
