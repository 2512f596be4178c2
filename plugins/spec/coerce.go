package spec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/py/pyjson"
)

// Text is an argument as a string parameter receives it, which is how Python prints it.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return repr(value)
}

func repr(value any) string {
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		if value {
			return "True"
		}
		return "False"
	case float64:
		return string(pyjson.AppendFloat(nil, value))
	case string:
		quoted := strconv.Quote(value)
		if strings.Contains(value, "'") && !strings.Contains(value, `"`) {
			return quoted
		}
		return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
	case []any:
		parts := make([]string, len(value))
		for i, item := range value {
			parts[i] = repr(item)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Values:
		parts := make([]string, len(value))
		for i, pair := range value {
			parts[i] = repr(pair.Key) + ": " + repr(pair.Value)
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}

// Bool reads an argument as a boolean parameter does.
func Bool(value any) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(Text(value))) {
	case "true", "yes", "on", "y", "t", "1", "1.0":
		return true, nil
	case "false", "no", "off", "n", "f", "0", "0.0":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", repr(value))
}

func toInt(value any) (int64, error) {
	if n, err := strconv.ParseInt(strings.TrimSpace(Text(value)), 10, 64); err == nil {
		return n, nil
	}
	if f, err := Float(value); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return int64(f), nil
	}
	return 0, fmt.Errorf("%s is not a whole number", repr(value))
}

// Float reads an argument as a parameter of type float does.
func Float(value any) (float64, error) {
	switch value {
	case true:
		return 1, nil
	case false:
		return 0, nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(Text(value)), 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a number", repr(value))
	}
	return f, nil
}

// List reads an argument as a list parameter does.
func List(value any) ([]any, error) {
	switch value := value.(type) {
	case []any:
		return value, nil
	case Values:
		return nil, errors.New("it is a dictionary")
	case string:
		var items []any
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, item)
		}
		return items, nil
	default:
		return []any{Text(value)}, nil
	}
}

// toDict takes a dictionary, its JSON text, or key=value pairs.
func toDict(value any) (Values, error) {
	if dict, ok := value.(Values); ok {
		return dict, nil
	}
	text, _ := value.(string)
	if strings.HasPrefix(text, "{") {
		return ParseValues([]byte(text))
	}
	if !strings.Contains(text, "=") {
		return nil, fmt.Errorf("%s is not a dictionary", repr(value))
	}
	var dict Values
	for _, field := range splitPairs(text) {
		key, item, ok := strings.Cut(field, "=")
		if !ok {
			return nil, fmt.Errorf("%s is not key=value", repr(field))
		}
		dict.Set(key, item)
	}
	return dict, nil
}

// Convertible reports whether an argument can be read as the type that an argument spec calls kind.
func Convertible(value any, kind string) bool {
	var err error
	switch kind {
	case "bool":
		_, err = Bool(value)
	case "int":
		if _, isBig := value.(*big.Int); !isBig {
			_, err = toInt(value)
		}
	case "float":
		_, err = Float(value)
	case "bytes", "bits":
		_, err = Float(strings.TrimRight(Text(value), " bBkKmMgGtTpPeEzZyY"))
	case "list":
		_, err = List(value)
		return err == nil && value != nil
	case "dict":
		_, err = toDict(value)
	case "json", "jsonarg":
		switch value.(type) {
		case string, []any, Values:
		default:
			return false
		}
	}
	return err == nil
}

// splitPairs cuts text at commas and spaces that are neither quoted nor escaped.
func splitPairs(text string) []string {
	var fields []string
	var field []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			field = append(field, text[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 || c != ',' && c != ' ':
			field = append(field, c)
		case len(field) > 0:
			fields, field = append(fields, string(field)), field[:0]
		}
	}
	if len(field) > 0 {
		fields = append(fields, string(field))
	}
	return fields
}
