package source

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Vars reads the variables that dir holds under name, as one frozen mapping.
// With none, it returns nil.
func (l *Loader) Vars(dir, name string) (*value.Dict, error) {
	paths, err := l.VarsFiles(dir, name)
	if err != nil {
		return nil, err
	}
	return l.Combined(paths, l.options.Config.MergeHashes())
}

// Combined reads files of variables, and lays each over those before it.
func (l *Loader) Combined(paths []string, merge bool) (*value.Dict, error) {
	files := make([]*value.Dict, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = l.VarsFile(path); err != nil {
			return nil, err
		}
	}
	return CombineAll(files, merge), nil
}

// VarsFile reads a file that must hold a mapping, or nothing.
func (l *Loader) VarsFile(path string) (*value.Dict, error) {
	v, err := l.YAML(path)
	vars, ok := v.(*value.Dict)
	if err == nil && !ok && value.Truth(v) {
		return nil, diag.Errorf(diag.Pos{File: path, Line: 1}, "a file of variables must hold a mapping, not a %s", value.TypeName(v)).
			WithHint("write each variable as `name: value`, with a space after the colon")
	}
	return vars, err
}

// PlayVarsFile is VarsFile for a play's vars_files, which may also hold a list of mappings.
func (l *Loader) PlayVarsFile(path string) (*value.Dict, error) {
	v, _ := l.YAML(path) // VarsFile reports any fault.
	list, _ := v.(*value.List)
	if all, ok := l.combined.Load(list); ok {
		return all.(*value.Dict), nil
	}
	var mappings []*value.Dict
	for _, item := range list.Items() {
		vars, isMapping := item.(*value.Dict)
		if !isMapping {
			return l.VarsFile(path)
		}
		mappings = append(mappings, vars)
	}
	if mappings == nil {
		return l.VarsFile(path)
	}
	all := CombineAll(mappings, l.options.Config.MergeHashes())
	l.combined.Store(list, all)
	return all, nil
}

// VarsFiles lists the files that Vars reads: the first there is of name,
// name.yml, name.yaml and name.json or, if that is a folder, the files below it.
func (l *Loader) VarsFiles(dir, name string) ([]string, error) {
	for _, extension := range slices.Concat([]string{""}, l.options.Config.YAMLExtensions) {
		path := filepath.Join(dir, name+extension)
		if info, err := l.View().stat(path); err == nil && info.IsDir() {
			return l.filesBelow(path, []fs.FileInfo{info})
		} else if err == nil {
			return []string{path}, nil
		}
	}
	return nil, nil
}

func (l *Loader) filesBelow(dir string, above []fs.FileInfo) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, l.readError(dir, err)
	}
	var paths []string
	for _, entry := range entries {
		path, extension := filepath.Join(dir, entry.Name()), filepath.Ext(entry.Name())
		info, err := l.View().stat(path)
		switch {
		case err != nil || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(path, "~"):
		case info.IsDir() && extension == "":
			if slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
				return nil, fmt.Errorf("%s links to a folder that holds it", path)
			}
			below, err := l.filesBelow(path, append(above, info))
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		case info.Mode().IsRegular() && (extension == "" || slices.Contains(l.options.Config.YAMLExtensions, extension)):
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// Combine lays high over low and changes neither. With merge, mappings under
// the same key are combined too, as hash_behaviour=merge asks. The result may
// be one of the two; if it is new, it is frozen.
func Combine(low, high *value.Dict, merge bool) *value.Dict {
	switch {
	case high.Len() == 0 && low != nil:
		return low
	case low.Len() == 0:
		return high
	}
	combined := low.Clone()
	combined.Update(high)
	if merge {
		for key, item := range high.All() {
			under, _ := low.Lookup(key)
			lower, lowerIsDict := under.(*value.Dict)
			if higher, ok := item.(*value.Dict); ok && lowerIsDict {
				combined.Set(key, Combine(lower, higher, true))
			}
		}
	}
	return value.Freeze(combined)
}

// CombineAll is Combine for any number of frozen mappings, lowest first. It copies each entry once.
func CombineAll(all []*value.Dict, merge bool) *value.Dict {
	var combined *value.Dict
	for _, vars := range all {
		if combined.Len() == 0 || vars.Len() == 0 {
			combined = Combine(combined, vars, merge)
			continue
		}
		if combined.Frozen() {
			combined = combined.Clone()
		}
		LayOver(combined, vars, merge)
	}
	return value.Freeze(combined)
}

// LayOver is Combine in place. It freezes high, and of the mappings within low it changes only those that are not frozen.
func LayOver(low, high *value.Dict, merge bool) {
	value.Freeze(high)
	var merged value.Dict
	if merge {
		for key, item := range high.All() {
			under, _ := low.Lookup(key)
			lower, _ := under.(*value.Dict)
			higher, isDict := item.(*value.Dict)
			if !isDict || lower.Len() == 0 {
				continue
			}
			if lower.Frozen() {
				lower = lower.Clone()
			}
			LayOver(lower, higher, true)
			merged.Set(key, lower)
		}
	}
	low.Update(high)
	low.Update(&merged)
}
