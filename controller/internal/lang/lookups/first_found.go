package lookups

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// loopFolder is the option by which a with_first_found loop names the folder to search.
const loopFolder = "loop folder"

// LoopOptions returns the keywords that a with_ loop on that action gives to its lookup.
func LoopOptions(lookup, action string) *value.Dict {
	if config.ShortName(lookup) != "first_found" {
		return nil
	}
	switch action = action[strings.LastIndexByte(action, '.')+1:]; {
	case strings.Contains(action, "template"):
		return value.DictOf(loopFolder, "templates")
	case strings.Contains(action, "var"):
		return value.DictOf(loopFolder, "vars")
	}
	return value.DictOf(loopFolder, "files")
}

// candidates gathers the names that first_found tries. A term that is a dict
// replaces the options, for the terms after it too.
type candidates struct {
	*options
	names []string
}

func firstFound(c *jinja.Call) ([]Value, error) {
	all := candidates{options: optionsOf(c, "files", "paths", "skip", loopFolder)}
	if all.add(c.Args, 0); len(c.Args) == 0 {
		all.addFiles(all.values.Value("files"))
	}
	skip, folder, dirs := all.flag("skip", false), all.text(loopFolder, ""), searchPath(c.Renderer)
	if all.err != nil {
		return nil, all.err
	}
	for _, name := range all.names {
		if path, err := source.Find(dirs, folder, cmp.Or(name, ".")); err == nil {
			return []Value{path}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if skip {
		return nil, nil
	}
	return nil, diag.Errorf(diag.Pos{}, "No file was found when using first_found. It tried %q in %q", all.names, dirs).
		WithHint("add one of these files, or set skip: true to go on without")
}

// usable reports whether v is defined. Only a loop may pass over a name that is not.
func (all *candidates) usable(v Value) bool {
	err := jinja.Defined(v)
	if !all.has(loopFolder) || !jinja.IsUndefined(err) {
		all.fail(err)
	}
	return err == nil
}

func (all *candidates) add(terms []Value, depth int) {
	for _, term := range terms {
		items, isList := value.Sequence(term)
		settings, isDict := jinja.AsDict(term)
		_, isText := term.(string)
		switch {
		case all.err != nil || !all.usable(term):
		case isText:
			all.addFiles(term)
		case isDict:
			for _, name := range []string{"files", "paths", "skip"} {
				all.set(name, settings.Value(name))
			}
			all.addFiles(all.values.Value("files"))
		case isList && depth < pyjson.MaxDepth:
			all.add(items, depth+1)
		default:
			all.fail(mustBe("each term", "a string, a list or a dict", term))
		}
	}
}

func (all *candidates) addFiles(files Value) {
	names, dirs := all.split(files, ",;"), all.split(all.values.Value("paths"), ",:;")
	if len(dirs) == 0 {
		all.names = append(all.names, names...)
	}
	for _, dir := range dirs {
		for _, name := range names {
			if !filepath.IsAbs(name) {
				name = filepath.Join(dir, name)
			}
			all.names = append(all.names, name)
		}
	}
}

// split reads a name or a list of names, any of which may be several with separators between them.
func (all *candidates) split(v Value, separators string) (names []string) {
	for _, item := range spread(spread([]Value{v})) {
		if item == nil || !all.usable(item) {
			continue
		}
		if item == "" {
			names = append(names, "")
		}
		for name := range strings.FieldsFuncSeq(value.Str(item), func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
