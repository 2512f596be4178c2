package filters

import (
	"errors"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func logicFilters() filterTable {
	return filterTable{
		"default":    lenient(orDefault),
		"d":          lenient(orDefault),
		"mandatory":  lenient(mandatory),
		"ternary":    lenient(ternary),
		"bool":       shallow(toBool),
		"type_debug": lenient(plain(typeDebug)),
	}
}

func isUndefined(v Value) bool {
	_, undefined := v.(*value.Undefined)
	return undefined
}

func orDefault(c *jinja.Call, in Value) (Value, error) {
	var fallback Value = ""
	var whenFalse bool
	if err := c.Unpack("default_value?", &fallback, "boolean?", &whenFalse); err != nil {
		return nil, err
	}
	if isUndefined(in) || whenFalse && !value.Truth(in) {
		return fallback, nil
	}
	return in, nil
}

func mandatory(c *jinja.Call, in Value) (Value, error) {
	var message Value
	if err := c.Unpack("msg?", &message); err != nil {
		return nil, err
	}
	missing := jinja.Defined(in)
	switch {
	case missing == nil:
		return in, nil
	case message != nil:
		return nil, errors.New(value.Str(message))
	}
	// The cause is not wrapped, so that a later `default` can't hide the failure.
	return nil, errors.New("a mandatory variable is not defined: " + missing.Error())
}

func ternary(c *jinja.Call, in Value) (Value, error) {
	var whenTrue, whenFalse, whenNone Value
	if err := c.Unpack("true_val", &whenTrue, "false_val", &whenFalse, "none_val?", &whenNone); err != nil {
		return nil, err
	}
	switch {
	case isUndefined(in):
		return in, nil
	case in == nil && whenNone != nil:
		return whenNone, nil
	case value.Truth(in):
		return whenTrue, nil
	}
	return whenFalse, nil
}

func toBool(c *jinja.Call, in Value) (Value, error) {
	switch in := in.(type) {
	case bool:
		return in, c.Unpack()
	case string:
		switch strings.ToLower(in) {
		case "yes", "on", "true", "1":
			return true, c.Unpack()
		}
		return false, c.Unpack()
	}
	number, _ := jinja.AsFloat(in)
	return number == 1, c.Unpack()
}

func typeDebug(in Value) string {
	switch in.(type) {
	case *value.Undefined:
		return "UndefinedMarker"
	case value.Omit:
		return "_OmitType"
	}
	return value.TypeName(in)
}
