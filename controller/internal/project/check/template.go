package check

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// mention is a filter, test or lookup that a template names.
type mention struct {
	jinja.Use
	pos diag.Pos
	// reported is set if the loader has said already whether it is missing.
	reported bool
}

func (c *Checker) firstSight(key any) bool {
	seen := c.values[key]
	c.values[key] = true
	return !seen
}

func (c *Checker) parsed(uses []jinja.Use, err error) {
	c.Error(err)
	for _, use := range uses {
		c.mentions = append(c.mentions, mention{Use: use, pos: use.Pos()})
	}
}

// value parses each template in the values.
func (c *Checker) value(values ...value.Value) {
	for _, v := range values {
		switch v := v.(type) {
		case *value.Template:
			if c.firstSight(v) {
				c.parsed(jinja.Check(v.Source, v.Pos))
				c.notes.sources = append(c.notes.sources, expressionsOf(v.Source)...)
			}
		case *value.List:
			if c.firstSight(v) {
				c.value(v.Items()...)
			}
		case *value.Dict:
			if c.firstSight(v) {
				c.connectionVariable(v)
				for _, item := range v.All() {
					c.value(item)
				}
			}
		}
	}
}

func (c *Checker) layers(lists ...[]playbook.Layer) {
	for _, layer := range slices.Concat(lists...) {
		c.variables(layer.Vars)
	}
}

func (c *Checker) settings(settings []playbook.Setting) {
	for _, s := range settings {
		c.value(s.Value)
	}
}

func (c *Checker) conditions(lists ...[]playbook.Condition) {
	for _, condition := range slices.Concat(lists...) {
		switch written := condition.Value.(type) {
		case string:
			if c.firstSight(condition.Pos) {
				c.parsed(jinja.CheckCondition(written, condition.Pos))
				c.notes.conditions = append(c.notes.conditions, condition)
				c.notes.sources = append(c.notes.sources, written)
			}
		case *value.Template, *value.List:
			c.value(written)
		default: // YAML has made it something else, as it makes a dict of text with ": " in it.
			c.notes.conditions = append(c.notes.conditions, condition)
		}
	}
}

// varsFile checks a file of variables, if its name is plain. It may be made during the run.
func (c *Checker) varsFile(name playbook.Setting, searchPath []string) {
	c.value(name.Value)
	text, literal := name.Value.(string)
	if !literal {
		return
	}
	path, err := source.Find(searchPath, "vars", strings.TrimSpace(text))
	if err != nil {
		c.Warn(diag.At(name.Pos, err))
		return
	}
	vars, err := c.Files.PlayVarsFile(path)
	c.Error(diag.At(name.Pos, err))
	c.variables(vars)
}

func (c *Checker) templateTask(t *playbook.Task) {
	path, found := c.findSource(t, "templates")
	if !found {
		return
	}
	syntax := jinja.DefaultSyntax()
	for option, v := range t.Args.All() {
		if name := value.Str(option); strings.HasSuffix(name, "_string") && !value.IsRaw(v) {
			c.Error(diag.At(t.Pos, syntax.Set(name, v)))
		}
	}
	c.Error(diag.At(argument(t, "src").Pos, c.templateFile(path, syntax)))
}

func (c *Checker) templateFile(path string, syntax jinja.Syntax) error {
	if c.templates[path] {
		return nil
	}
	c.templates[path] = true
	text, err := c.Files.Text(path)
	if err != nil {
		return err
	}
	uses, err := jinja.CheckFile(text, path, syntax)
	c.parsed(uses, nil)
	c.notes.sources = append(c.notes.sources, expressionsOf(text)...)
	return err
}

// otherTemplates parses the roles' templates that no task names plainly. Such
// a file may be unused, or have delimiters of its own, so a fault is a warning.
func (c *Checker) otherTemplates() {
	for _, role := range slices.Sorted(maps.Keys(c.roles)) {
		for _, path := range filesUnder(filepath.Join(role, "templates"), func(path string) bool { return filepath.Ext(path) == ".j2" }) {
			c.Warn(c.templateFile(path, jinja.DefaultSyntax()))
		}
	}
}

func (c *Checker) plugins() {
	type outcome struct {
		plugin *content.Plugin
		err    error
	}
	kinds := map[jinja.Kind]content.Kind{jinja.FilterKind: content.Filter, jinja.TestKind: content.Test, jinja.LookupKind: content.Lookup}
	known := map[[2]string]outcome{}
	for _, m := range c.mentions {
		kind := kinds[m.Kind]
		key := [2]string{string(kind), m.Name}
		found, ok := known[key]
		if !ok {
			found.plugin, found.err = c.findPlugin(kind, m.Use)
			known[key] = found
		}
		name := strings.TrimPrefix(m.Name, content.Builtin+".")
		switch {
		case found.err != nil:
			c.use(string(kind), name, Unsupported, m.pos)
			if !m.reported {
				c.Error(c.missing(kind, m, found.err))
			}
		case found.plugin.Native:
			c.use(string(kind), name, Native, m.pos)
		default:
			c.bridged(string(kind), name, found.plugin, m.pos)
		}
	}
}

func (c *Checker) findPlugin(kind content.Kind, use jinja.Use) (*content.Plugin, error) {
	// A lookup's file has its name, so it is certain that the user's own wins.
	if c.Native.Has(use.Kind, use.Name) && (kind != content.Lookup || c.Loader.Content().Own(kind, use.Name) == nil) {
		return &content.Plugin{Native: true}, nil
	}
	plugin, err := c.Loader.Content().Find(content.Query{Kind: kind, Name: use.Name, Native: func(fqcn string) bool { return c.Native.Has(use.Kind, fqcn) }})
	if err == nil || kind == content.Lookup || strings.Contains(use.Name, ".") {
		return plugin, err
	}
	for _, file := range c.Loader.Content().Files(kind) {
		if code, _ := c.Files.Text(file); !namedEntry().MatchString(code) {
			c.Warn(diag.Errorf(diag.Pos{File: file}, "only Python can tell which %ss this file defines, so it is taken to define the unknown ones", kind))
			return &content.Plugin{Path: file}, nil
		}
	}
	return nil, err
}

var namedEntry = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`['"]\w+['"] *:`) })

func (c *Checker) missing(kind content.Kind, m mention, cause error) error {
	if absent, ok := errors.AsType[*content.MissingCollectionError](cause); ok {
		return diag.Errorf(m.pos, "the %s %s can't be found: %w", kind, m.Name, cause).
			WithHint("%s", c.Loader.Content().CollectionHint(absent.Collection))
	}
	if errors.Is(cause, content.ErrNotFound) || errors.Is(cause, content.ErrNoCore) {
		return c.Native.Verify(m.Use)
	}
	return diag.Errorf(m.pos, "the %s %s can't be used: %w", kind, m.Name, cause)
}
