package filters

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// merger says what happens where two dicts have the same key.
type merger struct {
	recursive bool
	lists     string
}

func combine(c *jinja.Call, in Value) (Value, error) {
	m := merger{lists: "replace"}
	var others []Value
	if err := c.Unpack("*", &others, "recursive?", &m.recursive, "list_merge?", &m.lists); err != nil {
		return nil, err
	}
	var layers []Value
	for _, term := range append([]Value{in}, others...) {
		if items, ok := value.Sequence(term); ok {
			layers = append(layers, items...)
		} else {
			layers = append(layers, term)
		}
	}
	layers = slices.DeleteFunc(layers, isNullWord)
	switch len(layers) {
	case 0:
		return value.NewDict(0), nil
	case 1:
		return layers[0], nil
	}
	if err := oneOf("list_merge", m.lists, "replace", "keep", "append", "prepend", "append_rp", "prepend_rp"); err != nil {
		return nil, err
	}
	dicts, err := mapItems(layers, func(layer Value) (*value.Dict, error) {
		if dict, ok := jinja.AsDict(layer); ok {
			return dict, nil
		}
		return nil, mustBe("all that it combines", "dicts", layer)
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(dicts[1:], func(d *value.Dict) bool { return d.Len() > 0 }) {
		dicts[0].ReadAll()
		return dicts[0], nil
	}
	if len(dicts) == 2 && m.replacesWhole(dicts[0], dicts[1]) {
		if result, ok := dicts[0].Extended(dicts[1]); ok {
			return result, nil
		}
	}
	if !m.recursive && m.lists == "replace" {
		return overlay(dicts...), nil
	}
	// Each dict goes under the merge of all that follow it.
	result := dicts[len(dicts)-1]
	for i := len(dicts) - 2; i >= 0 && err == nil; i-- {
		result, err = m.dicts(dicts[i], result, 0)
	}
	return result, err
}

// replacesWhole reports whether no value of high has to be merged with one of low.
func (m merger) replacesWhole(low, high *value.Dict) bool {
	return !m.recursive && m.lists == "replace" || !slices.ContainsFunc(high.Keys(), func(key Value) bool {
		_, inBoth := low.Lookup(key)
		return inBoth
	})
}

// overlay is the plain merge, in one pass however many dicts there are.
func overlay(dicts ...*value.Dict) *value.Dict {
	result := value.NewDict(dicts[0].Len())
	for _, dict := range dicts {
		for key, v := range dict.All() {
			result.Set(key, v)
		}
	}
	return result
}

func (m merger) dicts(low, high *value.Dict, depth int) (*value.Dict, error) {
	if depth > pyjson.MaxDepth {
		return nil, errors.New("a dict holds itself, or is nested too deeply")
	}
	if m.recursive && low.Extensible() && m.replacesWhole(low, high) {
		if result, ok := low.Extended(high); ok {
			return result, nil
		}
	}
	// A dict that is merged with its equal keeps its lists as they are.
	if same, _ := jinja.Equal(low, high); same {
		low = nil
	}
	result := overlay(low)
	for key, above := range high.All() {
		below, _ := result.Lookup(key)
		v, err := m.values(below, above, depth)
		if err != nil {
			return nil, err
		}
		result.Set(key, v)
	}
	return result, nil
}

func (m merger) values(low, high Value, depth int) (Value, error) {
	if x, ok := jinja.AsDict(low); ok && m.recursive {
		if y, ok := jinja.AsDict(high); ok {
			return m.dicts(x, y, depth+1)
		}
	}
	x, lowIsList := low.(*value.List)
	y, highIsList := high.(*value.List)
	switch {
	case !lowIsList || !highIsList || m.lists == "replace":
		return high, nil
	case m.lists == "keep":
		return low, nil
	}
	older := x.Items()
	if strings.HasSuffix(m.lists, "_rp") {
		present, err := newSet(y.Items())
		if err != nil {
			return nil, err
		}
		older = slices.DeleteFunc(slices.Clone(older), func(item Value) bool {
			key, err := identity(item)
			return err == nil && present.has[key]
		})
	}
	if strings.HasPrefix(m.lists, "prepend") {
		return listed(slices.Concat(y.Items(), older), nil)
	}
	return listed(slices.Concat(older, y.Items()), nil)
}
