package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Attributes is an object that has attributes.
type Attributes interface {
	Attr(name string) (Value, bool)
}

// Iterable is an object that a loop can walk. It is stored as a list.
type Iterable interface {
	Items() []Value
}

// Truth is Python's bool(v).
func Truth(v Value) (bool, error) { return value.Truth(v), Defined(v) }

// Text is Python's str(v). It fails if v is, or holds, an undefined value.
func Text(v Value) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case value.Markup:
		return string(v), nil
	case value.Omit:
		return "<<Omit>>", nil
	}
	if err := printable(v); err != nil {
		return "", err
	}
	text := value.Str(v)
	if len(text) > MaxText {
		return "", errHugeText
	}
	return text, nil
}

// printable fails if v holds an undefined value or too much, even in a mapping such as hostvars.
func printable(v Value) error {
	visited := 0

	visit := func(v Value) error {
		if visited++; visited > MaxItems {
			return errHugeText
		}
		if isView(v) {
			dict, _ := AsDict(v)
			return (*budget)(nil).definedThroughout(dict, 0)
		}
		return Defined(v)
	}
	return (*budget)(nil).walk(v, 0, visit)
}

// IsSpace is Python's str.isspace for one character.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// AsInt reads an int or a bool.
func AsInt(v Value) (int, bool) {
	if yes, ok := v.(bool); ok {
		if yes {
			return 1, true
		}
		return 0, true
	}
	n, ok := v.(int)
	return n, ok
}

// AsFloat reads any number or a bool.
func AsFloat(v Value) (float64, bool) {
	switch v := v.(type) {
	case float64:
		return v, true
	case *big.Int:
		f, _ := v.Float64()
		return f, true
	}
	n, ok := AsInt(v)
	return float64(n), ok
}

// AsDict returns a Dict itself, and reads any other mapping into a new one.
func AsDict(v Value) (*value.Dict, bool) {
	switch v := v.(type) {
	case *value.Dict:
		return v, true
	case value.Mapping:
		dict := value.NewDict(0)
		for key, item := range value.Items(v) {
			dict.Set(key, item)
		}
		return dict, true
	}
	return nil, false
}

func hashable(key Value) error {
	if err := printable(key); err != nil || value.Hashable(key) {
		return err
	}
	return fmt.Errorf("a value of type %s can't be a key", value.TypeName(key))
}

// Len is Python's len(v).
func Len(v Value) (int, error) {
	switch v := value.Unmarked(v).(type) {
	case string:
		return utf8.RuneCountInString(v), nil
	case value.Tuple:
		return len(v), nil
	case interface{ Len() int }:
		return v.Len(), nil
	case Iterable:
		return len(v.Items()), nil
	}
	return 0, cmp.Or(Defined(v), fmt.Errorf("object of type '%s' has no len()", value.TypeName(v)))
}

// Iterate returns what a loop over v would see. The caller must not change the slice.
func Iterate(v Value) ([]Value, error) {
	if data, ok := v.(value.Bytes); ok && len(data) > MaxItems {
		return nil, errHugeList
	}
	switch v := value.Unmarked(v).(type) {
	case Iterable:
		return v.Items(), nil
	case value.Tuple:
		return v, nil
	case value.Mapping:
		return v.Keys(), nil
	case Range:
		return v.List()
	case string:
		if len(v) > MaxItems {
			return nil, errHugeList
		}
		return value.ListOf(characters(v)).Items(), nil
	}
	return nil, cmp.Or(Defined(v), fmt.Errorf("'%s' object is not iterable", value.TypeName(v)))
}

// characters splits text, keeping bytes that are not UTF-8.
func characters(text string) []string { return strings.Split(text, "") }

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// GetAttr is v.name: an attribute or method, else an item, else an undefined value.
func GetAttr(v Value, name string) Value {
	if dict, ok := v.(*value.Dict); ok && dictMethod(name) == nil {
		if item, ok := dict.Get(name); ok {
			return item
		}
	}
	if attr, ok := Attribute(v, name); ok {
		return attr
	}
	if item, ok := item(v, name); ok {
		return item
	}
	return lacking(v, name)
}

// GetItem is v[key]: an item, else an attribute or method, else an undefined value.
func GetItem(v, key Value) Value {
	if item, ok := item(v, key); ok {
		return item
	}
	if name, ok := value.Unmarked(key).(string); ok {
		if attr, ok := Attribute(v, name); ok {
			return attr
		}
	}
	return lacking(v, key)
}

func lacking(owner, key Value) Value {
	switch {
	case Defined(owner) != nil:
		return owner
	case Defined(key) != nil:
		return key
	}
	return (&missing{name: key, owner: owner}).undefined()
}

// Attribute finds an attribute or method, and never an item.
func Attribute(v Value, name string) (Value, bool) {
	switch v := v.(type) {
	case Attributes:
		if attr, ok := v.Attr(name); ok {
			return attr, true
		}
	case value.Date:
		if attr, ok := dateAttribute(v, name); ok {
			return attr, true
		}
	case int, *big.Int, float64:
		if attr, ok := numberAttribute(v, name); ok {
			return attr, true
		}
	case value.Tuple:
		if v.IsGroup() && name == "grouper" {
			return v[0], true
		} else if v.IsGroup() && name == "list" {
			return v[1], true
		}
	}
	if hasMethod(v, name) {
		return &method{name, v}, true
	}
	return nil, false
}

func numberAttribute(n Value, name string) (Value, bool) {
	_, isFloat := n.(float64)
	switch {
	case name == "real", name == "numerator" && !isFloat:
		return n, true
	case name == "imag" && isFloat:
		return 0.0, true
	case name == "imag":
		return 0, true
	case name == "denominator" && !isFloat:
		return 1, true
	case slices.Contains([]string{"conjugate", "as_integer_ratio"}, name),
		isFloat && (name == "hex" || name == "fromhex"),
		!isFloat && slices.Contains([]string{"to_bytes", "from_bytes", "bit_count"}, name):
		return &function{name, func(*Call) (Value, error) { return nil, errors.New("this method is not supported") }, Shallow}, true
	}
	return nil, false
}

func item(v, key Value) (Value, bool) {
	key = value.Unmarked(key)
	if mapping, ok := v.(value.Mapping); ok {
		if !value.Hashable(key) {
			return nil, false
		}
		return mapping.Lookup(key)
	}
	i, ok := AsInt(key)
	if !ok {
		return nil, false
	}
	if text, ok := value.Unmarked(v).(string); ok {
		character, ok := (*budget)(nil).indexOf(text).at(i)
		return markLike(v, character), ok
	}
	length, err := Len(v)
	if i < 0 {
		i += length
	}
	if err != nil || i < 0 || i >= length {
		return nil, false
	}
	switch v := v.(type) {
	case *value.List:
		return v.At(i), true
	case Range:
		return v.At(i), true
	case value.Bytes:
		return int(v[i]), true
	}
	items, err := Iterate(v)
	if err != nil {
		return nil, false
	}
	return items[i], true
}

// indexes is the positions that a slice selects among length items.
func indexes(length int, bounds [3]Value) (Range, error) {
	r, lowest, highest := Range{0, length, 1}, 0, length
	for _, i := range [...]int{2, 0, 1} {
		n, ok := AsInt(bounds[i])
		switch {
		case bounds[i] == nil:
		case !ok:
			return r, fmt.Errorf("the bounds of a slice must be integers, not %s", value.TypeName(bounds[i]))
		case i == 2 && n == 0:
			return r, errors.New("the step of a slice must not be zero")
		case i == 2:
			if r.Step = min(max(n, -length-1), length+1); n < 0 {
				r.Start, r.Stop, lowest, highest = length-1, -1, -1, length-1
			}
		default:
			if n < 0 {
				n += length
			}
			*[...]*int{&r.Start, &r.Stop}[i] = min(max(n, lowest), highest)
		}
	}
	return r, nil
}

func pick[T any](items []T, r Range) []T {
	picked := make([]T, r.Len())
	for i := range picked {
		picked[i] = items[r.At(i)]
	}
	return picked
}

func (b *budget) slice(v Value, bounds [3]Value) (Value, error) {
	if text, ok := value.Unmarked(v).(string); ok {
		part, err := b.indexOf(text).slice(bounds)
		return markLike(v, part), err
	}
	length, _ := Len(v)
	r, err := indexes(length, bounds)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case *value.List:
		return v.Like(pick(v.Unread(), r)), nil
	case value.Bytes:
		return value.Bytes(pick([]byte(v), r)), nil
	case value.Tuple:
		return value.Tuple(pick(v, r)), nil
	case Range:
		return Range{v.At(r.Start), v.At(r.Stop), cmp.Or(v.Step*r.Step, 1)}, nil
	}
	return nil, fmt.Errorf("a value of type %s can't be sliced", value.TypeName(v))
}
