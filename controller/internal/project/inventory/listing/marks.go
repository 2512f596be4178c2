package listing

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

// ForJSON marks vaulted values, and text that only looks like a template, so
// that each means the same when the JSON is read back.
func ForJSON(v value.Value) value.Value {
	return rewrite(v, func(v value.Value) value.Value {
		if vaulted, ok := v.(*yaml.Vaulted); ok {
			return value.DictOf(yaml.VaultKey, vaulted.Ciphertext)
		} else if text, ok := v.(string); ok && value.HasJinja(text) {
			return value.DictOf(yaml.UnsafeKey, text)
		}
		return v
	})
}

// ForYAML readies vaulted values for yaml.Dump, which writes them as !vault.
func ForYAML(v value.Value) value.Value {
	return rewrite(v, func(v value.Value) value.Value {
		if vaulted, ok := v.(*yaml.Vaulted); ok {
			return yaml.MarkVaulted(vaulted.Ciphertext, vaulted.Ciphertext)
		}
		return v
	})
}

func forText(v value.Value) value.Value {
	return rewrite(v, func(v value.Value) value.Value {
		switch v := v.(type) {
		case *yaml.Vaulted:
			return "(vaulted)"
		case *value.Template:
			return v.Source
		}
		return v
	})
}

func rewrite(v value.Value, leaf func(value.Value) value.Value) value.Value {
	switch v := v.(type) {
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items() {
			list.Append(rewrite(item, leaf))
		}
		return list
	case *value.Dict:
		dict := value.NewDict(v.Len())
		for key, item := range v.All() {
			dict.Set(key, rewrite(item, leaf))
		}
		return dict
	}
	return leaf(v)
}
