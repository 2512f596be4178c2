package spec

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/py/pyjson"
)

// Values is a small dictionary that keeps its order.
//
// Parsed values are nil, bool, int, *big.Int, float64, string, []any and Values.
// Those to be written may also be any other number, []byte (as text), slice,
// pointer, map with string keys (sorted), struct with json tags, or JSON.
type Values []Pair

// Pair is one entry of Values.
type Pair struct {
	Key   string
	Value any
}

// JSON is a value that is already encoded.
type JSON []byte

// NewValues makes Values of keys and values in turn.
func NewValues(pairs ...any) Values {
	values := make(Values, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		values = append(values, Pair{pairs[i].(string), pairs[i+1]})
	}
	return values
}

// Get returns the value of key, or nil.
func (v Values) Get(key string) any {
	if i := v.index(key); i >= 0 {
		return v[i].Value
	}
	return nil
}

// Has reports whether key is present.
func (v Values) Has(key string) bool { return v.index(key) >= 0 }

// Set replaces the value of key, or adds it at the end.
func (v *Values) Set(key string, value any) {
	if i := v.index(key); i >= 0 {
		(*v)[i].Value = value
		return
	}
	*v = append(*v, Pair{key, value})
}

// Update sets every entry of other.
func (v *Values) Update(other Values) {
	for _, pair := range other {
		v.Set(pair.Key, pair.Value)
	}
}

func (v Values) index(key string) int {
	return slices.IndexFunc(v, func(pair Pair) bool { return pair.Key == key })
}

type builder struct{}

func (builder) Object(pairs []any) any { return NewValues(pairs...) }
func (builder) Array(items []any) any  { return append([]any{}, items...) }

// ParseJSON reads any JSON value, keeping the order of keys.
func ParseJSON(data []byte) (any, error) { return pyjson.Parse(data, builder{}) }

// ParseValues reads a JSON object. No data is an empty one.
func ParseValues(data []byte) (Values, error) {
	if len(data) == 0 {
		return nil, nil
	}
	parsed, err := ParseJSON(data)
	if err != nil {
		return nil, err
	}
	values, ok := parsed.(Values)
	if !ok {
		return nil, errors.New("the JSON is not an object")
	}
	return values, nil
}

// AppendJSON appends value to dst. It panics on a type that Values can't hold.
func AppendJSON(dst []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return pyjson.AppendString(dst, value)
	case []byte:
		return pyjson.AppendString(dst, string(value))
	case JSON:
		return append(dst, value...)
	case *big.Int:
		return value.Append(dst, 10)
	case Values:
		dst = append(dst, '{')
		for i, pair := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(append(pyjson.AppendString(dst, pair.Key), ':'), pair.Value)
		}
		return append(dst, '}')
	default:
		return appendReflected(dst, reflect.ValueOf(value))
	}
}

func appendReflected(dst []byte, value reflect.Value) []byte {
	switch kind := value.Kind(); {
	case kind == reflect.Bool:
		return strconv.AppendBool(dst, value.Bool())
	case kind == reflect.String:
		return pyjson.AppendString(dst, value.String())
	case value.CanInt():
		return strconv.AppendInt(dst, value.Int(), 10)
	case value.CanUint():
		return strconv.AppendUint(dst, value.Uint(), 10)
	case value.CanFloat():
		return pyjson.AppendFloat(dst, value.Float())
	case kind == reflect.Pointer && value.IsNil():
		return AppendJSON(dst, nil)
	case kind == reflect.Pointer:
		return AppendJSON(dst, value.Elem().Interface())
	case kind == reflect.Slice || kind == reflect.Array:
		dst = append(dst, '[')
		for i := range value.Len() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(dst, value.Index(i).Interface())
		}
		return append(dst, ']')
	case kind == reflect.Map && value.Type().Key().Kind() == reflect.String:
		values := make(Values, 0, value.Len())
		for key, item := range value.Seq2() {
			values = append(values, Pair{key.String(), item.Interface()})
		}
		slices.SortFunc(values, func(a, b Pair) int { return strings.Compare(a.Key, b.Key) })
		return AppendJSON(dst, values)
	case kind == reflect.Struct:
		return AppendJSON(dst, taggedFields(value))
	}
	panic(fmt.Sprintf("a result can't hold a %s", value.Type()))
}

func taggedFields(value reflect.Value) Values {
	var values Values
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if item := value.FieldByIndex(field.Index); option == "" || !item.IsZero() {
			values = append(values, Pair{name, item.Interface()})
		}
	}
	return values
}
