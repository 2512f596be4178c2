package inventory

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// toml reads the TOML format, which is the YAML one with children as a list.
func (r reader) toml(text string) error {
	var document map[string]any
	meta, err := toml.Decode(text, &document)
	t := tomlTree{diag.Pos{File: r.path}, map[string]int{}}
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return diag.Errorf(diag.Pos{File: r.path, Line: syntax.Position.Line, Col: syntax.Position.Col}, "invalid TOML: %s", syntax.Message)
	} else if err != nil {
		return diag.At(t.pos, err)
	}
	for _, key := range meta.Keys() {
		for n := range key {
			if path := key[:n+1].String(); t.order[path] == 0 {
				t.order[path] = len(t.order) + 1
			}
		}
	}
	top := t.table(document, nil)
	for _, v := range top.All() {
		body, _ := v.(*value.Dict)
		r.keepSecret(value.Tuple{body.Value("vars"), body.Value("hosts")})
		if names, ok := value.Sequence(body.Value("children")); ok {
			children := value.NewDict(len(names))
			for _, name := range names {
				children.Set(value.Str(name), nil)
			}
			children.Pos = t.pos
			body.Set("children", children)
		}
	}
	return r.tree(top)
}

// tomlTree restores the order of keys, which decoding loses.
type tomlTree struct {
	pos   diag.Pos
	order map[string]int
}

func (t tomlTree) table(table map[string]any, path toml.Key) *value.Dict {
	path = slices.Clip(path)
	rank := make(map[string]int, len(table))
	for key := range table {
		rank[key] = t.order[append(path, key).String()]
	}
	dict := value.NewDict(len(table))
	dict.Pos = t.pos
	for _, key := range slices.SortedFunc(maps.Keys(table), func(a, b string) int { return rank[a] - rank[b] }) {
		dict.Set(key, t.convert(table[key], append(path, key)))
	}
	return dict
}

func (t tomlTree) convert(v any, path toml.Key) value.Value {
	list := value.NewList()
	switch v := v.(type) {
	case map[string]any:
		return t.table(v, path)
	case []map[string]any:
		for _, item := range v {
			list.Append(t.table(item, path))
		}
	case []any:
		for _, item := range v {
			list.Append(t.convert(item, path))
		}
	case string:
		return value.Authored(v, t.pos)
	case int64:
		return int(v)
	case time.Time:
		// The library tells TOML's kinds of time apart by the zone's name.
		zone := v.Location().String()
		if zone == "time-local" {
			return v.Format(time.TimeOnly)
		}
		return value.Date{Time: v, HasTime: zone != "date-local", HasZone: zone != "date-local" && zone != "datetime-local"}
	default:
		return v
	}
	return list
}
