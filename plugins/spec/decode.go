package spec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Decoding turns a task's arguments into a module's struct, with Ansible's coercions.
type Decoding struct {
	Module string
	// ExpandPath, if set, is applied to each Path.
	ExpandPath func(string) string
	// Secrets collects the values of secret parameters, for the caller to mask.
	Secrets []string
}

// Decode fills the struct that into points to. A null counts as not given, but for required text, which it makes empty.
func (d *Decoding) Decode(args Values, into any) error {
	return d.decodeStruct(args, reflect.ValueOf(into).Elem())
}

func (d *Decoding) decodeStruct(args Values, into reflect.Value) error {
	params := paramsOf(into.Type())
	given := make([]any, len(params))
	var unknown, missing []string
	for _, arg := range args {
		i := findParam(params, arg.Key)
		switch {
		case i < 0:
			unknown = append(unknown, arg.Key)
		case arg.Value == nil && given[i] == nil && params[i].Required && into.FieldByIndex(params[i].field).Kind() == reflect.String:
			given[i] = ""
		case arg.Value == nil:
		case given[i] == nil || arg.Key != params[i].Name: // As in Ansible, an alias wins.
			given[i] = arg.Value
		}
		if i >= 0 && params[i].Secret && arg.Value != nil {
			d.Secrets = append(d.Secrets, Text(arg.Value))
		}
	}
	if unknown != nil {
		return unsupported(d.Module, unknown, params)
	}
	for i, param := range params {
		value := given[i]
		if value == nil && param.Default != "" {
			value = param.Default
		}
		if value == nil {
			if param.Required {
				missing = append(missing, param.Name)
			}
			continue
		}
		if err := d.decodeParam(&params[i], value, into.FieldByIndex(param.field)); err != nil {
			return err
		}
	}
	if missing != nil {
		return fmt.Errorf("missing required arguments: %s", strings.Join(missing, ", "))
	}
	ruled, ok := reflect.TypeAssert[Ruled](into.Addr())
	if !ok {
		return nil
	}
	return ruled.Rules().check(
		func(name string) bool { return given[findParam(params, name)] != nil },
		func(name string) any {
			if field := reflect.Indirect(into.FieldByIndex(params[findParam(params, name)].field)); field.IsValid() {
				return field.Interface()
			}
			return nil
		})
}

func unsupported(module string, unknown []string, params []Param) error {
	var known []string
	for _, param := range params {
		if !strings.HasPrefix(param.Name, "_") {
			known = append(known, param.Name)
		}
	}
	slices.Sort(known)
	slices.Sort(unknown)
	return errors.New("Unsupported parameters for (" + module + ") module: " + strings.Join(unknown, ", ") +
		". Supported parameters include: " + strings.Join(known, ", ") + ".")
}

func (d *Decoding) decodeParam(param *Param, value any, field reflect.Value) error {
	if flag, ok := value.(bool); ok {
		// YAML reads a bare yes or no as a boolean, even where it names a choice.
		for _, choice := range param.Choices {
			if meaning, err := Bool(choice); err == nil && meaning == flag {
				value = choice
			}
		}
	}
	if err := d.convert(value, field); err != nil {
		return fmt.Errorf("argument '%s' is not a valid %s: %w", param.Name, param.Type, err)
	}
	if param.Choices == nil {
		return nil
	}
	field = reflect.Indirect(field)
	chosen := []reflect.Value{field}
	if field.Kind() == reflect.Slice {
		chosen = chosen[:0]
		for i := range field.Len() {
			chosen = append(chosen, field.Index(i))
		}
	}
	for _, item := range chosen {
		if text := fmt.Sprint(item.Interface()); !slices.Contains(param.Choices, text) {
			return fmt.Errorf("value of %s must be one of: %s, got: %s", param.Name, strings.Join(param.Choices, ", "), text)
		}
	}
	return nil
}

func (d *Decoding) convert(value any, into reflect.Value) (err error) {
	if value == nil {
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case Decoder:
		return target.DecodeArg(value)
	case *Path:
		text := Text(value)
		if d.ExpandPath != nil {
			text = d.ExpandPath(text)
		}
		*target = Path(text)
		return nil
	case *Values:
		*target, err = toDict(value)
		return err
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.convert(value, into.Elem())
	case reflect.Interface:
		into.Set(reflect.ValueOf(value))
	case reflect.String:
		into.SetString(Text(value))
	case reflect.Bool:
		flag, err := Bool(value)
		into.SetBool(flag)
		return err
	case reflect.Int, reflect.Int64:
		n, err := toInt(value)
		into.SetInt(n)
		return err
	case reflect.Float64:
		f, err := Float(value)
		into.SetFloat(f)
		return err
	case reflect.Slice:
		return d.convertList(value, into)
	case reflect.Map, reflect.Struct:
		return d.convertDict(value, into)
	default:
		return fmt.Errorf("the module declares it as %s, which can't be decoded", into.Type())
	}
	return nil
}

func (d *Decoding) convertList(value any, into reflect.Value) error {
	items, err := List(value)
	if err != nil {
		return err
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.convert(item, into.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (d *Decoding) convertDict(value any, into reflect.Value) error {
	dict, err := toDict(value)
	if err != nil {
		return err
	}
	if into.Kind() == reflect.Struct {
		return d.decodeStruct(dict, into)
	}
	into.Set(reflect.MakeMapWithSize(into.Type(), len(dict)))
	for _, pair := range dict {
		item := reflect.New(into.Type().Elem()).Elem()
		if err := d.convert(pair.Value, item); err != nil {
			return fmt.Errorf("key %s: %w", pair.Key, err)
		}
		into.SetMapIndex(reflect.ValueOf(pair.Key).Convert(into.Type().Key()), item)
	}
	return nil
}
