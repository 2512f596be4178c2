// Package jinja evaluates Jinja templates and expressions as ansible-core does.
// Filters, tests and lookups are injected; only a *value.Template, or text that
// the caller vouches for, is ever evaluated.
package jinja

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Value is a value of the expression language.
type Value = value.Value

// Scope is a set of variables, whose values may be raw.
type Scope = value.Scope

// Origins is a Scope that knows where its variables were set. Errors use it.
type Origins interface {
	Origin(name string) (diag.Pos, bool)
}

// Tolerance says where a plugin can cope with a *value.Undefined. Wherever it
// can't, the plugin is not called and its result is that undefined value.
type Tolerance int

const (
	// Strict plugins get arguments that are defined all the way down. Only a
	// Mapping that is not a *Dict, such as hostvars, may still yield an undefined value.
	Strict Tolerance = iota
	// Shallow plugins get defined arguments whose items are resolved only when
	// read, and may be undefined: length, first, map, combine.
	Shallow
	// Lenient plugins also get undefined arguments: default, defined, mandatory.
	Lenient
	// Unchecked plugins also get values that failed, and may read them all: unvault, and lookups in Python.
	Unchecked
)

// Filter is what follows a `|`. It must not change its input or arguments.
type Filter struct {
	Func      func(c *Call, in Value) (Value, error)
	Undefined Tolerance
	Marks     Marks
}

// Test is what follows an `is`.
type Test struct {
	Func      func(c *Call, in Value) (bool, error)
	Undefined Tolerance
	// SeesMarks is as for a Filter.
	SeesMarks bool
}

// Lookup serves lookup(), query() and with_ loops. Its terms are c.Args and its
// options c.Kwargs, less `errors` and `wantlist`.
type Lookup struct {
	Func      func(c *Call) ([]Value, error)
	Undefined Tolerance
	// Rearranges says that the result is made of the terms alone, as that of with_items is.
	Rearranges bool
	// SeesMarks is as for a Filter.
	SeesMarks bool
}

// Plugins finds plugins by the name that the user wrote. Any field may be nil.
type Plugins struct {
	Filter func(name string) (Filter, bool)
	Test   func(name string) (Test, bool)
	Lookup func(name string) (Lookup, bool)
	// Names lists the plugins of a kind, for did-you-mean.
	Names func(kind Kind) []string
	// Missing may say why there is no plugin of a name, and what to do.
	Missing func(kind Kind, name string) string
}

// Kind is a kind of plugin.
type Kind string

// The kinds of plugin.
const (
	FilterKind Kind = "filter"
	TestKind   Kind = "test"
	LookupKind Kind = "lookup"
)

// Env holds what all renderers of a run share. Set its fields before first use;
// after that it is safe for concurrent use.
type Env struct {
	// AllowBrokenConditionals lets a conditional be empty or give any type.
	AllowBrokenConditionals bool
	// Extensions turns on tags that are off by default, by the names that
	// jinja2_extensions takes: jinja2.ext.do and jinja2.ext.loopcontrols.
	Extensions []string
	// ReadFile reads template files. The default is os.ReadFile.
	ReadFile func(path string) ([]byte, error)
	// Warn receives warnings, from any goroutine. The default drops them.
	Warn func(pos diag.Pos, message string)
	// HideDeprecations drops the warnings about reading deprecated values.
	HideDeprecations bool
	// Secrets, if set, gains all that templates make from the secrets in it.
	Secrets *secret.Set

	plugins     Plugins
	expressions sync.Map // expressionKey to *program
	files       sync.Map // fileKey to *program
}

// NewEnv makes an Env.
func NewEnv(plugins Plugins) *Env {
	return &Env{plugins: plugins, ReadFile: os.ReadFile, Warn: func(diag.Pos, string) {}}
}

// Sibling makes an Env with the same language, plugins and secrets, which has yet to read a file.
func (e *Env) Sibling() *Env {
	sibling := NewEnv(e.plugins)
	sibling.AllowBrokenConditionals = e.AllowBrokenConditionals
	sibling.Extensions = e.Extensions
	sibling.Secrets = e.Secrets
	return sibling
}

// Renderer makes a renderer for scope. It is cheap, and belongs to one goroutine.
func (e *Env) Renderer(ctx context.Context, scope Scope) *Renderer {
	both := &struct {
		Renderer
		budget
	}{}
	both.ctx = ctx
	both.Renderer = Renderer{env: e, scope: scope, budget: &both.budget}
	return &both.Renderer
}

// Has reports whether a plugin exists.
func (e *Env) Has(kind Kind, name string) bool {
	var err error
	switch kind {
	case FilterKind:
		_, err = find(e, kind, e.plugins.Filter, name)
	case TestKind:
		_, err = find(e, kind, e.plugins.Test, name)
	case LookupKind:
		_, err = find(e, kind, e.plugins.Lookup, name)
	}
	return err == nil
}

func find[P any](e *Env, kind Kind, in func(string) (P, bool), name string) (plugin P, err error) {
	if in != nil {
		if plugin, ok := in(name); ok {
			return plugin, nil
		}
	}
	return plugin, e.unknown(kind, name)
}

func (e *Env) unknown(kind Kind, name string) *diag.Error {
	err := diag.Errorf(diag.Pos{}, "no %s named '%s'", kind, name)
	if e.plugins.Names != nil {
		err.Hint = didYouMean(name, e.plugins.Names(kind))
	}
	if e.plugins.Missing != nil {
		why := e.plugins.Missing(kind, name)
		if err.Hint != "" && why != "" {
			why = err.Hint + " Or " + why
		}
		err.Hint = cmp.Or(why, err.Hint)
	}
	return err
}
