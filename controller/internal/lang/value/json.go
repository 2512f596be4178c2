package value

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/drover-project/drover/internal/py/pyjson"
)

const maxJSON = 512 << 20

// FromJSON reads data as plain values. No string becomes a template.
func FromJSON(data []byte) (Value, error) { return pyjson.Parse(data, jsonBuilder{}) }

type jsonBuilder struct{}

func (jsonBuilder) Object(pairs []any) any { return DictOf(pairs...) }

func (jsonBuilder) Array(items []any) any { return &List{items: slices.Clone(items)} }

// JSON is a way to write JSON. Its zero value writes what Python's json.dumps
// does with ensure_ascii off.
type JSON struct {
	// Pretty puts each item on a line of its own, indented by Indent.
	Pretty   bool
	Indent   string
	SortKeys bool
	ASCII    bool
	// ItemSeparator and KeySeparator replace the defaults, if set.
	ItemSeparator, KeySeparator string
}

// ToJSON writes v compactly and in order, as it travels to hosts and in events.
func ToJSON(v Value) ([]byte, error) {
	return JSON{ItemSeparator: ",", KeySeparator: ":"}.Append(nil, v)
}

// Append writes v. A template gives its source; an *Undefined is its error.
func (j JSON) Append(dst []byte, v Value) ([]byte, error) {
	if j.Pretty {
		j.ItemSeparator = cmp.Or(j.ItemSeparator, ",")
	}
	j.ItemSeparator, j.KeySeparator = cmp.Or(j.ItemSeparator, ", "), cmp.Or(j.KeySeparator, ": ")
	return j.value(dst, v, 0)
}

func (j *JSON) value(dst []byte, v Value, depth int) ([]byte, error) {
	if depth > pyjson.MaxDepth {
		return nil, fmt.Errorf("the value holds itself, or is nested deeper than the limit of %d levels", pyjson.MaxDepth)
	}
	if len(dst) > maxJSON {
		return nil, errors.New("the JSON would be longer than the limit of 512 MiB")
	}
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return fmt.Append(dst, v), nil
	case int, *big.Int:
		return appendRepr(dst, v, 0), nil
	case float64:
		return pyjson.AppendFloat(dst, v), nil
	case string:
		return j.text(dst, v), nil
	case Markup:
		return j.text(dst, string(v)), nil
	case Bytes:
		return j.text(dst, string(v)), nil
	case *Template:
		return j.text(dst, v.Source), nil
	case Date:
		return j.text(dst, v.ISO()), nil
	case *List:
		return j.array(dst, v.Items(), depth)
	case Tuple:
		return j.array(dst, v, depth)
	case Mapping:
		return j.object(dst, v, depth)
	case interface{ List() ([]Value, error) }:
		items, err := v.List()
		if err != nil {
			return nil, err
		}
		return j.array(dst, items, depth)
	case *Undefined:
		return nil, v.Err
	}
	return nil, fmt.Errorf("a value of type %s can't be written as JSON", TypeName(v))
}

func (j *JSON) text(dst []byte, s string) []byte {
	if j.ASCII {
		return pyjson.AppendASCII(dst, s)
	}
	return pyjson.AppendString(dst, s)
}

// before writes what precedes item i of a container.
func (j *JSON) before(dst []byte, i, depth int) []byte {
	if i > 0 {
		dst = append(dst, j.ItemSeparator...)
	}
	if j.Pretty {
		dst = append(dst, '\n')
		for range depth {
			dst = append(dst, j.Indent...)
		}
	}
	return dst
}

func (j *JSON) end(dst []byte, size, depth int, closer byte) []byte {
	if size > 0 {
		dst = j.before(dst, 0, depth)
	}
	return append(dst, closer)
}

func (j *JSON) array(dst []byte, items []Value, depth int) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if dst, err = j.value(j.before(dst, i, depth+1), item, depth+1); err != nil {
			return nil, err
		}
	}
	return j.end(dst, len(items), depth, ']'), nil
}

func (j *JSON) object(dst []byte, m Mapping, depth int) (_ []byte, err error) {
	keys := m.Keys()
	if j.SortKeys {
		slices.SortStableFunc(keys, func(a, b Value) int { return cmp.Compare(Str(a), Str(b)) })
	}
	dst = append(dst, '{')
	for i, key := range keys {
		if _, isTuple := key.(Tuple); isTuple {
			return nil, errors.New("a tuple can't be a key in JSON")
		}
		name := Str(key)
		if _, isBool := key.(bool); isBool || key == nil {
			word, _ := j.value(nil, key, 0)
			name = string(word)
		}
		item, _ := m.Lookup(key)
		dst = append(j.text(j.before(dst, i, depth+1), name), j.KeySeparator...)
		if dst, err = j.value(dst, item, depth+1); err != nil {
			return nil, err
		}
	}
	return j.end(dst, len(keys), depth, '}'), nil
}
