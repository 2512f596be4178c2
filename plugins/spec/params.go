package spec

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Path is a string in which ~ and $VARIABLES are expanded on the host.
type Path string

// Decoder is a field type that reads its own value, which is never nil.
type Decoder interface {
	DecodeArg(value any) error
}

// Param describes one parameter of a module.
type Param struct {
	Name    string
	Aliases []string
	// Type is Ansible's name for it: str, path, bool, int, float, list, dict or raw.
	Type     string
	Required bool
	// Secret keeps the value out of results and errors.
	Secret  bool
	Default string
	Choices []string
	Doc     string

	field []int
}

var paramCache sync.Map // reflect.Type to []Param

// Params lists the parameters of a struct of arguments. Callers must not change it.
func Params(args any) []Param { return paramsOf(reflect.TypeOf(args)) }

func paramsOf(args reflect.Type) []Param {
	if cached, ok := paramCache.Load(args); ok {
		return cached.([]Param)
	}
	var params []Param
	for _, field := range reflect.VisibleFields(args) {
		tag := splitTag(field, "arg")
		if tag == nil {
			continue
		}
		params = append(params, Param{
			Name:     tag[0],
			Aliases:  splitTag(field, "alias"),
			Type:     typeName(field.Type),
			Required: slices.Contains(tag[1:], "required"),
			Secret:   slices.Contains(tag[1:], "secret"),
			Default:  field.Tag.Get("default"),
			Choices:  splitTag(field, "choices"),
			Doc:      field.Tag.Get("doc"),
			field:    field.Index,
		})
	}
	paramCache.Store(args, params)
	return params
}

func splitTag(field reflect.StructField, key string) []string {
	if tag := field.Tag.Get(key); tag != "" {
		return strings.Split(tag, ",")
	}
	return nil
}

func findParam(params []Param, name string) int {
	for i := range params {
		if params[i].Name == name || slices.Contains(params[i].Aliases, name) {
			return i
		}
	}
	return -1
}

func typeName(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[Decoder]()):
		return "raw"
	case t == reflect.TypeFor[Path]():
		return "path"
	case t == reflect.TypeFor[Values]():
		return "dict"
	}
	switch t.Kind() {
	case reflect.String:
		return "str"
	case reflect.Bool:
		return "bool"
	case reflect.Int, reflect.Int64:
		return "int"
	case reflect.Float64:
		return "float"
	case reflect.Slice:
		return "list"
	case reflect.Map, reflect.Struct:
		return "dict"
	default:
		return "raw"
	}
}
