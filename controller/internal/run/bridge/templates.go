package bridge

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// Extend adds the Python filters, tests and lookups to the native ones. The user's own win, as in Ansible.
func (b *Bridge) Extend(ctx context.Context, native jinja.Plugins) jinja.Plugins {
	all := native
	all.Filter = choose(ctx, b, content.Filter, native.Filter, func(name string) jinja.Filter {
		return jinja.Filter{Func: func(c *jinja.Call, in value.Value) (value.Value, error) {
			return b.apply(c, content.Filter, name, append([]value.Value{in}, c.Args...))
		}}
	})
	all.Test = choose(ctx, b, content.Test, native.Test, func(name string) jinja.Test {
		return jinja.Test{Func: func(c *jinja.Call, in value.Value) (bool, error) {
			result, err := b.apply(c, content.Test, name, append([]value.Value{in}, c.Args...))
			if err != nil {
				return false, err
			}
			return jinja.Truth(result)
		}}
	})
	all.Lookup = choose(ctx, b, content.Lookup, native.Lookup, func(name string) jinja.Lookup {
		// The helper knows whether the plugin takes undefined terms.
		return jinja.Lookup{Undefined: jinja.Unchecked, Func: func(c *jinja.Call) ([]value.Value, error) { return b.lookup(c, name) }}
	})
	all.Missing = b.whyMissing
	return all
}

// OriginalLookup makes a native lookup's call with Ansible's own plugin.
func (b *Bridge) OriginalLookup(c *jinja.Call) ([]value.Value, error) {
	return b.lookup(c, content.Builtin+"."+config.ShortName(c.Name))
}

func (b *Bridge) lookup(c *jinja.Call, name string) ([]value.Value, error) {
	result, err := b.apply(c, content.Lookup, name, c.Args)
	items, _ := value.Sequence(result)
	return items, err
}

func (b *Bridge) apply(c *jinja.Call, kind content.Kind, name string, args []value.Value) (value.Value, error) {
	if err := c.Renderer.NeedTurn(); err != nil {
		return nil, err
	}
	turns := b.computing
	if kind == content.Lookup {
		turns = b.lookups
	}
	kwargs := c.Kwargs
	if kwargs == nil {
		kwargs = value.NewDict(0)
	}
	result, err := b.callInTurn(c.Renderer.Context(), turns, &call{
		codec: codec{resolver: c.Renderer}, scope: c.Renderer.Scope(),
		warn: func(text string) { c.Warn("%s", text) }, print: b.Print,
		request: value.DictOf("op", string(kind), "name", name, "args", value.NewList(args...), "kwargs", kwargs,
			"authored", authorship{c.Renderer}),
	})
	if err != nil {
		return nil, b.noteShadowed(err, kind, name)
	}
	return result, nil
}

// authorship says whether Python may evaluate a call's arguments. It is
// worked out after they are encoded, since that may read more variables.
type authorship struct{ renderer *jinja.Renderer }

// Force implements value.Deferred.
func (a authorship) Force() (value.Value, error) { return vars.IsAuthored(a.renderer.Context()), nil }

// resolution is a name, with how many folders there were to look in.
type resolution struct {
	kind    content.Kind
	name    string
	folders int
}

func choose[P any](ctx context.Context, b *Bridge, kind content.Kind, native func(string) (P, bool), python func(string) P) func(string) (P, bool) {
	return func(name string) (P, bool) {
		plugin, isNative := native(name)
		folders := len(b.Content.Dirs(kind))
		if isNative && folders == 0 {
			return plugin, true
		}
		key := resolution{kind, name, folders}
		answer, known := b.resolved.Load(key)
		if !known {
			answer, _ = b.resolved.LoadOrStore(key, sync.OnceValue(func() bool { return b.provides(ctx, kind, name, isNative) }))
		}
		if answer.(func() bool)() {
			return python(name), true
		}
		return plugin, isNative
	}
}

// provides reports whether Python is to serve a name. It starts Python only where the files leave doubt.
func (b *Bridge) provides(ctx context.Context, kind content.Kind, name string, isNative bool) bool {
	short := strings.TrimPrefix(name, content.Legacy+".")
	collection, _, full := content.SplitName(short)
	if isNative {
		own := b.Content.Own(kind, short)
		if full || own == nil || kind == content.Lookup {
			return !full && own != nil
		}
		if !slices.ContainsFunc(append(own.Shadowed, own.Path), func(file string) bool { return offers(file, short) }) {
			return false
		}
		file, err := b.locate(ctx, kind, short)
		core, _ := b.Content.Core()
		return err != nil || file != "" && !strings.HasPrefix(realPath(file), realPath(core.Dir)+"/")
	}
	if _, err := b.Content.Find(content.Query{Kind: kind, Name: name}); err == nil || kind == content.Lookup {
		return err == nil
	}
	// A file may make up its names as it runs.
	if _, err := b.Content.Collection(collection); full && err != nil || !full && len(b.Content.Files(kind)) == 0 {
		return false
	}
	file, err := b.locate(ctx, kind, name)
	return err != nil || file != "" // The call will meet the error again, and report it.
}

// offers reports whether a name seems to be among those that a file lists, and not just a word in its code.
func offers(file, name string) bool {
	code, _ := os.ReadFile(file)
	_, table, found := bytes.Cut(code, []byte("\nclass FilterModule"))
	if !found {
		_, table, found = bytes.Cut(code, []byte("\nclass TestModule"))
	}
	if !found || !bytes.ContainsAny(table, "{=") { // The table is made elsewhere.
		table = code
	}
	return slices.ContainsFunc([]string{`'` + name + `'`, `"` + name + `"`, name + "="}, func(form string) bool { return bytes.Contains(table, []byte(form)) })
}

func (b *Bridge) locate(ctx context.Context, kind content.Kind, name string) (string, error) {
	found, err := b.call(ctx, &call{request: value.DictOf("op", "locate", "type", string(kind), "name", name)})
	file, _ := found.(string)
	return file, err
}

func (b *Bridge) whyMissing(kind jinja.Kind, name string) string {
	_, err := b.Content.Find(content.Query{Kind: content.Kind(kind), Name: name})
	if missing, ok := errors.AsType[*content.MissingCollectionError](err); ok {
		return missing.Error() + "; " + b.Content.CollectionHint(missing.Collection)
	}
	switch {
	case errors.Is(err, content.ErrNoCore):
		return "if it comes with Ansible, " + installCore
	case err != nil && !errors.Is(err, content.ErrNotFound):
		return err.Error()
	}
	return ""
}
