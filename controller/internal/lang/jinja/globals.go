package jinja

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// global finds the names that every template has, unless a variable hides them.
func (r *Renderer) global(name string) (Value, bool) {
	switch name {
	case "omit":
		return value.Omit{}, true
	case "self": // A template that has blocks has its own.
		return &namespace{attributes: value.NewDict(0)}, true
	case "vars":
		return r.Vars(), true
	case "range":
		return &function{name, newRange, Shallow}, true
	case "dict":
		return &function{name, func(c *Call) (Value, error) { return dictFrom(c) }, Shallow}, true
	case "namespace":
		return &function{name, newNamespace, Shallow}, true
	case "cycler":
		return &function{name, newCycler, Shallow}, true
	case "joiner":
		return &function{name, newJoiner, Shallow}, true
	case "now":
		return &function{name, now, Shallow}, true
	case "lipsum":
		return &function{name, lipsum, Shallow}, true
	case "undef":
		return &function{name, undef, Shallow}, true
	case "lookup", "query", "q":
		return &function{name, func(c *Call) (Value, error) { return callLookup(c, name != "lookup") }, Lenient}, true
	}
	return nil, false
}

func undef(c *Call) (Value, error) {
	hint := "Mandatory variable has not been overridden"
	err := c.Unpack("hint?", &hint)
	return c.Undefined("%s", hint), err
}

// Lookup runs a lookup as a with_ loop does, and resolves what it returns.
// Terms may be raw.
func (r *Renderer) Lookup(name string, terms []Value, options *value.Dict, pos diag.Pos) ([]Value, error) {
	c := &Call{Renderer: r, Name: name, Kwargs: options, site: site{prog: &program{pos: pos}}}
	defer r.budget.leave()
	if err := r.budget.enter(); err != nil {
		return nil, err
	}
	for _, term := range terms {
		c.Args = append(c.Args, r.lazily(term))
	}
	plugin, err := find(r.env, LookupKind, r.env.plugins.Lookup, name)
	if err != nil {
		return nil, c.site.report(err)
	}
	items, err := c.lookup(plugin)
	if err != nil {
		return nil, c.site.report(err)
	}
	list, err := r.finishItems(items, 0, true)
	return list.Items(), c.site.report(err)
}

func (c *Call) lookup(plugin Lookup) ([]Value, error) {
	if err := c.admit(plugin.Undefined, nil); err != nil {
		return nil, err
	}
	if !plugin.Rearranges {
		if err := c.Renderer.NeedTurn(); err != nil {
			return nil, err
		}
	}
	if !plugin.SeesMarks {
		c.withoutMarks(Strict, nil)
	}
	items, err := c.runLookup(plugin)
	c.Renderer.budget.volatile++
	if plugin.Undefined == Strict || plugin.Undefined == Unchecked || c.secret {
		err = c.follow(Strict, nil, value.Tuple(items), err)
	} else if err != nil {
		err = c.follow(plugin.Undefined, nil, nil, err)
	}
	if err != nil && !IsUndefined(err) && !isPlaced(err) {
		err = c.site.fail(fmt.Errorf("the lookup '%s' failed: %w", c.Name, err))
	}
	return items, err
}

func callLookup(c *Call, wantList bool) (Value, error) {
	inner, onError, asked := &Call{Renderer: c.Renderer, site: c.site}, "strict", false
	if err := c.Unpack("the lookup's name", &inner.Name, "*", &inner.Args, "wantlist?", &asked, "errors?", &onError, "**", &inner.Kwargs); err != nil {
		return nil, err
	}
	env := c.Renderer.env
	plugin, err := find(env, LookupKind, env.plugins.Lookup, inner.Name)
	if err != nil {
		return nil, c.site.fail(err)
	}
	if err := c.Renderer.budget.refuseQuoted(inner.Args); err != nil {
		return nil, err
	}
	wantList = wantList || asked
	items, err := inner.lookup(plugin)
	if err != nil {
		if IsUndefined(err) || onError != "ignore" && onError != "warn" {
			return nil, err
		}
		if onError == "warn" {
			c.Warn("%v", err)
		}
		if items = nil; !wantList {
			return nil, nil
		}
	}
	if wantList {
		return value.NewList(slices.Clone(items)...), nil
	}
	return lookupResult(items), nil
}

// lookupResult joins strings with commas, and leaves anything else as it is.
func lookupResult(items []Value) Value {
	if len(items) == 1 {
		return items[0]
	}
	texts := make([]string, 0, len(items))
	for _, item := range items {
		if text, ok := value.Unmarked(item).(string); ok {
			texts = append(texts, text)
		}
	}
	if len(items) == 0 || len(texts) < len(items) {
		return value.NewList(slices.Clone(items)...)
	}
	return strings.Join(texts, ",")
}

// dictFrom reads the arguments of dict(), namespace() and dict.update().
func dictFrom(c *Call) (*value.Dict, error) {
	if len(c.Args) > 1 {
		return nil, c.tooMany(len(c.Args) - 1)
	}
	dict := value.NewDict(c.Kwargs.Len())
	for _, source := range c.Args {
		if other, ok := AsDict(source); ok {
			other.ReadAll()
			dict = other.Clone()
		} else if err := addPairs(dict, source); err != nil {
			return nil, err
		}
	}
	dict.Update(c.Kwargs)
	return dict, c.Renderer.budget.spend(dict.Len())
}

func addPairs(dict *value.Dict, source Value) error {
	pairs, err := Iterate(source)
	for i, item := range pairs {
		pair, err := Iterate(item)
		if err != nil {
			return err
		}
		if len(pair) != 2 {
			return fmt.Errorf("item %d must be a key and a value, but has the length %d", i, len(pair))
		}
		if err := hashable(pair[0]); err != nil {
			return err
		}
		dict.Set(pair[0], pair[1])
	}
	return err
}

type namespace struct {
	attributes *value.Dict
	printing   bool // It may hold itself.
}

func newNamespace(c *Call) (Value, error) {
	attributes, err := dictFrom(c)
	return &namespace{attributes: attributes}, err
}

func (n *namespace) TypeName() string               { return "Namespace" }
func (n *namespace) Attr(name string) (Value, bool) { return n.attributes.Get(name) }

func (n *namespace) String() string {
	if n.printing {
		return "<Namespace {...}>"
	}
	n.printing = true
	defer func() { n.printing = false }()
	return "<Namespace " + value.Repr(n.attributes) + ">"
}

type cycler struct {
	items []Value
	at    int
}

func newCycler(c *Call) (Value, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("needs items to cycle through")
	}
	cy := &cycler{}
	return cy, c.Unpack("*", &cy.items)
}

func (cy *cycler) TypeName() string { return "Cycler" }
func (cy *cycler) String() string   { return "<Cycler>" }

func (cy *cycler) Attr(name string) (Value, bool) {
	switch name {
	case "current":
		return cy.items[cy.at], true
	case "next":
		return &function{name, func(c *Call) (Value, error) {
			item := cy.items[cy.at]
			cy.at = (cy.at + 1) % len(cy.items)
			return item, c.Unpack()
		}, Shallow}, true
	case "reset":
		return &function{name, func(c *Call) (Value, error) {
			cy.at = 0
			return nil, c.Unpack()
		}, Shallow}, true
	}
	return nil, false
}

func newJoiner(c *Call) (Value, error) {
	var separator, next Value = ", ", ""
	err := c.Unpack("sep?", &separator)
	return &function{"joiner", func(c *Call) (result Value, err error) {
		result, next = next, separator
		return result, c.Unpack()
	}, Shallow}, err
}

// lipsum makes paragraphs of filler text.
func lipsum(c *Call) (Value, error) {
	count, html, fewest, most := 5, true, 20, 100
	if err := c.Unpack("n?", &count, "html?", &html, "min?", &fewest, "max?", &most); err != nil {
		return nil, err
	}
	if count < 0 || fewest < 1 || most <= fewest || count > MaxItems/most {
		return nil, errors.New("needs 0 < min < max, and at most 4,194,304 words in all")
	}
	c.Unrepeatable()
	words := strings.Fields("lorem ipsum dolor sit amet consectetur adipiscing elit sed eiusmod tempor labore magna aliqua")
	paragraphs := make([]string, count)
	for i := range paragraphs {
		picked := make([]string, fewest+rand.IntN(most-fewest))
		for j := range picked {
			picked[j] = words[rand.IntN(len(words))]
		}
		paragraphs[i] = capitalize(strings.Join(picked, " ")) + "."
	}
	if html {
		c.Renderer.budget.marked = true
		return value.Markup("<p>" + strings.Join(paragraphs, "</p>\n<p>") + "</p>"), nil
	}
	return strings.Join(paragraphs, "\n\n"), nil
}
