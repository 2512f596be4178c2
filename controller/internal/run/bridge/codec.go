package bridge

import (
	"fmt"
	"math/big"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// tagKey marks the objects that stand for what JSON lacks: {"$": tag, "v": content}.
// A dict that has that key itself, or any that is not a string, travels as pairs.
const tagKey = "$"

// codec carries values to and from Python with their types and order.
type codec struct {
	// resolver, if set, binds values such as hostvars.
	resolver value.Resolver
	// lazy lends mappings such as hostvars, for Python to read by key, in place of copying them.
	lazy bool
	lent []value.Mapping
	// authored lets Python return templates, as an inventory plugin does from the user's own file.
	authored bool
}

func tagged(tag string, v value.Value) value.Value { return value.DictOf(tagKey, tag, "v", v) }

func (c *codec) marshal(message *value.Dict) ([]byte, error) {
	encoded, err := c.encode(message, 0)
	if err != nil {
		return nil, err
	}
	line, err := value.ToJSON(encoded)
	return append(line, '\n'), err
}

func (c *codec) encode(v value.Value, depth int) (value.Value, error) {
	if depth > pyjson.MaxDepth/4 { // A tag adds up to three levels.
		return nil, fmt.Errorf("the value holds itself, or is nested deeper than the limit of %d levels", pyjson.MaxDepth/4)
	}
	switch v := value.AsString(v).(type) {
	case nil, bool, int, *big.Int, float64:
		return v, nil
	case string:
		if ciphertext, vaulted := yaml.Ciphertext(v); vaulted { // Some plugins hide such values.
			return tagged("vaulted", value.Tuple{v, ciphertext}), nil
		}
		return v, nil
	case *value.Template:
		return tagged("template", v.Source), nil
	case value.Date:
		return tagged("date", v.ISO()), nil
	case jinja.Timedelta:
		return tagged("timedelta", int(v)), nil
	case *value.Undefined:
		if c.lazy {
			return tagged("unset", v.Err.Error()), nil
		}
		if v.Broken {
			return nil, v.Err
		}
		return tagged("undefined", v.Err.Error()), nil
	case value.Omit:
		return tagged("omit", nil), nil
	case value.Deferred:
		forced, err := v.Force()
		if err != nil {
			forced = &value.Undefined{Err: err}
		}
		return c.encode(forced, depth+1)
	case value.Bindable:
		if c.resolver != nil {
			return c.encode(v.Bind(c.resolver), depth+1)
		}
	case value.Mapping:
		if _, plain := v.(*value.Dict); !plain && c.lazy {
			c.lent = append(c.lent, v)
			return tagged("mapping", len(c.lent)), nil
		}
		return c.encodeMapping(v, depth)
	case value.Tuple:
		items, err := c.encodeItems(v, depth)
		return tagged("tuple", items), err
	}
	items, err := jinja.Iterate(v)
	if err != nil {
		return nil, fmt.Errorf("a value of type %s can't be passed to Python", value.TypeName(v))
	}
	return c.encodeItems(items, depth)
}

func (c *codec) encodeItems(items []value.Value, depth int) (_ value.Tuple, err error) {
	encoded := make(value.Tuple, len(items))
	for i, item := range items {
		if encoded[i], err = c.encode(item, depth+1); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func (c *codec) encodeMapping(m value.Mapping, depth int) (value.Value, error) {
	pairs, plain := make([]value.Value, 0, 2*m.Len()), true
	for key, item := range value.Items(m) {
		key = value.AsString(key)
		name, isText := key.(string)
		pairs, plain = append(pairs, key, item), plain && isText && name != tagKey
	}
	encoded, err := c.encodeItems(pairs, depth)
	if plain {
		return value.DictOf(encoded...), err
	}
	return tagged("dict", encoded), err
}

func (c *codec) unmarshal(line []byte) (*value.Dict, error) {
	parsed, err := pyjson.Parse(line, c)
	if err != nil {
		return nil, fmt.Errorf("its result can't be read: %w", err)
	}
	message, _ := parsed.(*value.Dict)
	return message, nil
}

// Array implements pyjson.Builder.
func (*codec) Array(items []any) any { return value.ListOf(items) }

// Object implements pyjson.Builder.
func (c *codec) Object(pairs []any) any {
	if len(pairs) != 4 || pairs[0] != tagKey {
		return value.DictOf(pairs...)
	}
	items, _ := value.Sequence(pairs[3])
	text, _ := pairs[3].(string)
	switch pairs[1] {
	case "tuple":
		return value.Tuple(items)
	case "dict":
		dict := value.NewDict(len(items) / 2)
		for i := 0; i+1 < len(items); i += 2 {
			if !value.Hashable(items[i]) {
				items[i] = value.Str(items[i])
			}
			dict.Set(items[i], items[i+1])
		}
		return dict
	case "deprecated":
		if len(items) == 2 {
			return withNotices(items[0], items[1])
		}
	case "vaulted":
		if len(items) == 2 {
			return yaml.MarkVaulted(value.Str(items[0]), value.Str(items[1]))
		}
	case "date":
		return parseDate(text)
	case "timedelta":
		microseconds, _ := pairs[3].(int)
		return jinja.Timedelta(microseconds)
	case "omit":
		return value.Omit{}
	case "undefined":
		return &value.Undefined{Err: &Error{message: text, cause: jinja.ErrUndefined}}
	case "template":
		if c.authored {
			return value.Authored(text, diag.Pos{})
		}
	}
	return text
}

// withNotices deprecates the keys of a dict that notices has.
func withNotices(v, notices value.Value) value.Value {
	dict, isDict := v.(*value.Dict)
	if byKey, _ := notices.(*value.Dict); isDict {
		for key, notice := range byKey.All() {
			if notice, ok := notice.(*value.Dict); ok {
				dict.Deprecate(key, notice)
			}
		}
	}
	return v
}

func parseDate(text string) value.Value {
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return value.Date{Time: t, HasTime: true, HasZone: true}
	}
	if t, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
		return value.Date{Time: t, HasTime: true}
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return value.Date{Time: t}
	}
	return text
}
