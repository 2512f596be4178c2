package playbook

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/diag"
)

// scope is what a step inherits from all that stands around it.
type scope struct {
	play         *Play
	dir          string // playbook_dir
	role         *Role
	keywords     *Keywords
	vars, params []Layer
	includedBy   *Task
	file         *frame
	searchPath   []string
	handlers     bool
	// guarded is set where a failure may be rescued, or a step never reached.
	guarded bool
}

// frame is a file that is being read, and the one that led to it.
type frame struct {
	path  string
	outer *frame
	depth int
	// dynamic marks a file that an include chose, which may well be one around it.
	dynamic bool
	// named marks a file that import_tasks or include_tasks named.
	named bool
}

// enter moves into a file, unless that would never end.
func (r *reading) enter(in scope, file frame, pos diag.Pos) (scope, bool) {
	if file.outer = in.file; in.file != nil {
		file.depth = in.file.depth + 1
	}
	if file.depth > maxDepth {
		r.hintf(pos, "if the file includes itself, give the include a `when` that ends it",
			"%s is included more than the limit of %d levels deep", file.path, maxDepth)
		return in, false
	}
	for inner := &file; !inner.dynamic && inner.outer != nil; inner = inner.outer {
		if inner.outer.path == file.path {
			r.hintf(pos, "imports and role dependencies are expanded whatever their `when`; use an include to repeat tasks",
				"this leads round in a circle: %s", circle(&file, inner.outer, in.dir))
			return in, false
		}
	}
	in.file = &file
	in.searchPath = searchPathOf(in)
	return in, true
}

func circle(last, first *frame, dir string) string {
	var paths []string
	for f := last; f != first.outer; f = f.outer {
		paths = append(paths, strings.TrimPrefix(f.path, dir+"/"))
	}
	slices.Reverse(paths)
	return strings.Join(paths, " -> ")
}

func searchPathOf(in scope) []string {
	var dirs []string
	if in.role != nil {
		dirs = append(dirs, in.role.Path)
		for _, parent := range slices.Backward(in.role.Parents) {
			dirs = appendNew(dirs, parent.Path)
		}
	}
	return slices.Clip(appendNew(appendNew(dirs, filepath.Dir(in.file.path)), in.dir))
}

func appendNew[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}
