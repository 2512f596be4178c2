package listing

import (
	"bytes"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/diag"
)

// Tables gives a TOML inventory. A host is described in the first group that has it.
func (l Lister) Tables() (*value.Dict, error) {
	w, _ := l.newWalk()
	tables := value.NewDict(0)
	for name := range l.Inventory.Groups().All() {
		g, vars := w.group(value.Str(name))
		if g.Name == "all" {
			g.Children = nil
		}
		if table := withoutEmpty("children", value.ListOf(g.Children), "hosts", w.hosts(g), "vars", vars); table.Len() > 0 {
			tables.Set(name, table)
		}
	}
	return tables, w.err
}

// TOML writes a listing, or names the value that the format can't hold.
func TOML(document *value.Dict) ([]byte, error) {
	plain, err := forTOML(document, nil)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err = encoder.Encode(plain)
	return text.Bytes(), err
}

// tomlLiteral is written with no quotes.
type tomlLiteral string

func (l tomlLiteral) MarshalTOML() ([]byte, error) { return []byte(l), nil }

func forTOML(v value.Value, path toml.Key) (plain any, err error) {
	refuse := func(what string) error {
		return diag.Errorf(diag.Pos{}, "TOML can't hold %s, which is %s", path, what).WithHint("leave out --toml, for JSON")
	}
	switch v := v.(type) {
	case *value.Dict:
		table := make(map[string]any, v.Len())
		for key, item := range v.All() {
			if table[value.Str(key)], err = forTOML(item, append(slices.Clip(path), value.Str(key))); err != nil {
				return nil, err
			}
		}
		return table, nil
	case *value.List:
		items := make([]any, v.Len())
		for i, item := range v.Items() {
			if items[i], err = forTOML(item, path); err != nil {
				return nil, err
			}
		}
		return items, nil
	case *value.Template:
		return v.Source, nil
	case value.Date:
		return tomlLiteral(value.Str(v)), nil
	case *yaml.Vaulted:
		return nil, refuse("in a vault")
	case string:
		if value.HasJinja(v) {
			return nil, refuse("!unsafe, and would be read back as a template")
		}
		return v, nil
	case bool, int, float64:
		return v, nil
	}
	return nil, refuse(value.Str(v))
}
