package lookups

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/timefmt-go"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

func (s *Set) template(c *jinja.Call) ([]Value, error) {
	syntaxOptions := []string{"variable_start_string", "variable_end_string", "comment_start_string", "comment_end_string", "trim_blocks"}
	// convert_data and jinja2_native have no effect under Ansible either: types are always native.
	o := optionsOf(c, slices.Concat(syntaxOptions, []string{"template_vars", "convert_data", "jinja2_native"})...)
	syntax := jinja.DefaultSyntax()
	for _, name := range syntaxOptions {
		if o.has(name) {
			o.fail(syntax.Set(name, o.values.Value(name)))
		}
	}
	extra, dirs := o.dict("template_vars"), searchPath(c.Renderer)
	if o.err != nil {
		return nil, o.err
	}
	managed, _ := s.deps.Config.Get("DEFAULT_MANAGED_STR")
	return eachTerm(c.Args, func(name string) ([]Value, error) {
		path, err := source.Find(dirs, "templates", name)
		if err != nil {
			return nil, err
		}
		vars, err := TemplateVars(c.Renderer, name, path, "", value.Str(managed))
		if err != nil {
			return nil, err
		}
		vars.Update(extra)
		v, err := c.Renderer.With(vars).EvalFile(path, jinja.FileOptions{SearchPath: IncludePath(dirs, path), Syntax: syntax})
		return []Value{v}, err
	})
}

// IncludePath returns the folders in which the template at path finds what it includes.
func IncludePath(searchPath []string, path string) []string {
	dirs := make([]string, 0, 2*len(searchPath)+2)
	for _, dir := range append(slices.Clip(searchPath), filepath.Dir(path)) {
		dirs = append(dirs, filepath.Join(dir, "templates"), dir)
	}
	return dirs
}

var (
	hostname = sync.OnceValue(func() string {
		name, _ := os.Hostname() // It only goes into comments.
		return name
	})
	ownerNames sync.Map // A uid to its name or, if it has none, to itself.
)

// TemplateVars returns the variables that describe a template file to itself.
// name is as the user wrote it, dest may be empty, and managed is the ansible_managed setting.
func TemplateVars(r *jinja.Renderer, name, path, dest, managed string) (*value.Dict, error) {
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	owner, known := ownerNames.Load(info.Uid)
	if !known {
		owner = int(info.Uid)
		if u, err := user.LookupId(value.Str(owner)); err == nil {
			owner = u.Username
		}
		ownerNames.Store(info.Uid, owner)
	}
	modified := value.Date{Time: time.Unix(info.Mtim.Unix()), HasTime: true}
	vars := value.DictOf("template_host", hostname(), "template_path", name, "template_fullpath", path,
		"template_mtime", modified, "template_uid", owner, "template_destpath", nil,
		"template_run_date", value.Date{Time: r.RunDate(), HasTime: true})
	if dest != "" {
		vars.Set("template_destpath", dest)
	}
	if _, set := r.Var("ansible_managed"); set {
		return vars, nil
	}
	if strings.ContainsAny(managed, "{%") {
		text, err := jinja.Format(managed, nil, value.DictOf("file", "{{ template_path }}", "host", hostname(), "uid", owner))
		if err != nil {
			return nil, fmt.Errorf("the setting ansible_managed is not valid: %w", err)
		}
		// The file's name goes in by way of its variable, so that it is never evaluated.
		vars.Set("ansible_managed", value.Authored(timefmt.Format(modified.Time, value.Str(text)), diag.Pos{}))
	} else {
		vars.Set("ansible_managed", managed)
	}
	return vars, nil
}
