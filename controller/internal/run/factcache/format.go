package factcache

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

// A file is {"__payload__": TEXT}, where TEXT is the facts as JSON. In there, an
// object with __ansible_type stands for a date, or for a value with tags.

func encode(facts *value.Dict) ([]byte, error) {
	payload, err := value.JSON{ASCII: true}.Append(nil, rewrite(facts, wrap))
	if err != nil {
		return nil, err
	}
	return value.JSON{}.Append(nil, value.DictOf(payloadKey, string(payload)))
}

func decode(data []byte) (*value.Dict, error) {
	outer, err := object(data)
	if err != nil {
		return nil, err
	}
	payload, _ := outer.Value(payloadKey).(string)
	tagged, err := object([]byte(payload))
	if err != nil {
		return nil, err
	}
	facts, _ := rewrite(tagged, unwrap).(*value.Dict)
	return facts, nil
}

func object(data []byte) (*value.Dict, error) {
	v, err := value.FromJSON(data)
	dict, ok := v.(*value.Dict)
	if err == nil && !ok {
		err = errors.New("it holds no JSON object")
	}
	return dict, err
}

// rewrite copies v, passing each value through change, innermost first.
func rewrite(v value.Value, change func(value.Value) value.Value) value.Value {
	if items, ok := value.Sequence(v); ok {
		items = slices.Clone(items)
		for i, item := range items {
			items[i] = rewrite(item, change)
		}
		return value.NewList(items...)
	}
	if dict, ok := v.(*value.Dict); ok {
		copied := value.NewDict(dict.Len())
		for key, item := range dict.All() {
			copied.Set(key, rewrite(item, change))
		}
		v = copied
	}
	return change(v)
}

func wrap(v value.Value) value.Value {
	switch v := v.(type) {
	case *value.Dict:
		// With this key, a host could mark its text as a template for Ansible to run.
		v.Delete(typeKey)
	case value.Date:
		if v.HasTime {
			return value.DictOf("iso8601", v.ISO(), "fold", 0, typeKey, "AnsibleSerializableDateTime")
		}
		return value.DictOf("iso8601", v.ISO(), typeKey, "AnsibleSerializableDate")
	}
	return v
}

func unwrap(v value.Value) value.Value {
	dict, _ := v.(*value.Dict)
	switch kind, _ := dict.Value(typeKey).(string); {
	case strings.HasPrefix(kind, "_AnsibleTagged"):
		return dict.Value("value")
	case strings.HasPrefix(kind, "AnsibleSerializable"):
		text, _ := dict.Value("iso8601").(string)
		if date, err := yaml.ParseData([]byte("!!timestamp " + text)); err == nil {
			return date
		}
		return text
	}
	return v
}
