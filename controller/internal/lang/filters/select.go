package filters

import (
	"errors"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
)

func selectFilters() filterTable {
	return filterTable{
		"map":        shallow(withInput(itemsOrNone, mapFilter)),
		"select":     selector(true, false),
		"reject":     selector(false, false),
		"selectattr": selector(true, true),
		"rejectattr": selector(false, true),
		"attr":       shallow(attr),
		"extract":    shallow(extract),
	}
}

// attributePath leads into an item, as "address.0.ip" does. An empty one gives the item itself.
type attributePath struct {
	keys []Value
	// written is what the keys were cut from, which may be a secret.
	written  Value
	renderer *jinja.Renderer
}

func parseAttribute(c *jinja.Call, attribute Value) attributePath {
	return attributePath{attributeKeys(attribute), attribute, c.Renderer}
}

func attributeKeys(attribute Value) []Value {
	text, ok := value.Unmarked(attribute).(string)
	switch {
	case attribute == nil:
		return nil
	case !ok:
		return []Value{attribute}
	}
	var path []Value
	for part := range strings.SplitSeq(text, ".") {
		if index, err := strconv.ParseUint(part, 10, 31); err == nil {
			path = append(path, int(index))
		} else {
			path = append(path, part)
		}
	}
	return path
}

// of follows the path. The result may be undefined.
func (p attributePath) of(item Value) Value {
	for _, key := range p.keys {
		item = jinja.GetItem(item, key)
	}
	return p.renderer.HideName(item, p.written)
}

// or is of, with a fallback for what is missing, unless that is none.
func (p attributePath) or(item, fallback Value) Value {
	found := p.of(item)
	if missing, ok := found.(*value.Undefined); ok && !missing.Broken && fallback != nil {
		return fallback
	}
	return found
}

// ofEach follows the path in each item, where it must be defined.
func (p attributePath) ofEach(items []Value) ([]Value, error) {
	return mapItems(items, func(item Value) (Value, error) {
		found := p.of(item)
		return found, jinja.Defined(found)
	})
}

// itemsOrNone reads none, and anything else that is false, as empty.
func itemsOrNone(in Value) ([]Value, error) {
	if !value.Truth(in) {
		return nil, nil
	}
	return jinja.Iterate(in)
}

// pluginName splits arguments into the name of a filter or test, and its own arguments.
func pluginName(args []Value) (string, []Value, error) {
	if len(args) == 0 {
		return "", nil, errors.New("it needs the name of a filter, or attribute=")
	}
	name, ok := value.Unmarked(args[0]).(string)
	if !ok {
		return "", nil, mustBe("the name of a filter or test", "a string", args[0])
	}
	return name, args[1:], nil
}

func mapFilter(c *jinja.Call, items []Value) (Value, error) {
	if len(items) == 0 {
		return value.NewList(), nil
	}
	if len(c.Args) == 0 && c.Kwargs.Has("attribute") {
		var attribute, fallback Value
		if err := c.Unpack("attribute", &attribute, "default?", &fallback); err != nil {
			return nil, err
		}
		path := parseAttribute(c, attribute)
		return listed(mapItems(items, func(item Value) (Value, error) { return path.or(item, fallback), nil }))
	}
	name, args, err := pluginName(c.Args)
	if err != nil {
		return nil, err
	}
	filter, err := c.Filter(name, args, c.Kwargs)
	if err != nil {
		return nil, err
	}
	return listed(mapItems(items, filter))
}

// selector makes a filter that keeps the items for which a test gives want.
func selector(want, byAttribute bool) jinja.Filter {
	return shallow(withInput(itemsOrNone, func(c *jinja.Call, items []Value) (Value, error) {
		if len(items) == 0 {
			return value.NewList(), nil
		}
		args := c.Args
		path := parseAttribute(c, nil)
		if byAttribute {
			if len(args) == 0 {
				return nil, errors.New("it needs the name of an attribute")
			}
			path, args = parseAttribute(c, args[0]), args[1:]
		}
		test, err := boundTest(c, args)
		if err != nil {
			return nil, err
		}
		var kept []Value
		for _, item := range items {
			got, err := test(path.of(item))
			if err != nil {
				return nil, err
			}
			if got == want {
				kept = append(kept, item)
			}
		}
		return listed(kept, nil)
	}))
}

func boundTest(c *jinja.Call, args []Value) (func(Value) (bool, error), error) {
	if len(args) == 0 {
		return jinja.Truth, nil
	}
	name, args, err := pluginName(args)
	if err != nil {
		return nil, err
	}
	test, err := c.Test(name, args, c.Kwargs)
	if err == nil && config.ShortName(name) == "in" && len(args) == 1 && c.Kwargs.Len() == 0 {
		return indexedMembership(args[0], test), nil
	}
	return test, err
}

// indexedMembership spares select('in', list) a scan of the list for each item.
func indexedMembership(container Value, scan func(Value) (bool, error)) func(Value) (bool, error) {
	items, isList := value.Sequence(container)
	members, err := newSet(items)
	if !isList {
		return scan
	}
	return func(item Value) (bool, error) {
		if err != nil {
			return false, err
		}
		key, err := identity(item)
		if err != nil {
			return scan(item)
		}
		return members.has[key], nil
	}
}

// attr finds attributes only, never the keys of a dict.
func attr(c *jinja.Call, in Value) (Value, error) {
	var name string
	if err := c.Unpack("name", &name); err != nil {
		return nil, err
	}
	if found, ok := jinja.Attribute(in, name); ok {
		return found, nil
	}
	return c.Undefined("object of type '%s' has no attribute '%s'", value.TypeName(in), name), nil
}

func extract(c *jinja.Call, key Value) (Value, error) {
	var container, more Value
	if err := c.Unpack("container", &container, "morekeys?", &more); err != nil {
		return nil, err
	}
	found := c.GetItem(container, key)
	if keys, ok := more.(*value.List); ok {
		return attributePath{keys.Items(), keys, c.Renderer}.of(found), nil
	}
	if more != nil {
		return c.GetItem(found, more), nil
	}
	return found, nil
}
