package filters

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/charset"
)

func dataFilters() filterTable {
	return filterTable{
		"to_json":       strict(toJSON),
		"to_nice_json":  strict(toNiceJSON),
		"tojson":        seesMarks(strict(toHTMLSafeJSON)),
		"from_json":     onStringOrBytes(fromJSON),
		"to_yaml":       yamlWriter(yaml.DumpOptions{Layout: yaml.DumpFlowLeaves}),
		"to_nice_yaml":  yamlWriter(yaml.DumpOptions{Indent: 4}),
		"from_yaml":     shallow(fromYAML),
		"from_yaml_all": shallow(fromYAMLAll),
		"b64encode":     onText(base64Encode),
		"b64decode":     onText(base64Decode),
	}
}

// jsonWriter is the options of Python's json.dumps.
type jsonWriter struct {
	value.JSON
	indent     Value
	separators []Value
	allowNaN   bool
}

// unpack reads the keywords. The first two may be given by position too.
func (w *jsonWriter) unpack(c *jinja.Call) error {
	w.ASCII, w.allowNaN = true, true
	// These change nothing under Ansible either: strings are always written as plain text.
	var moot bool
	profile := "tagless"
	err := c.Unpack("indent?", &w.indent, "sort_keys?", &w.SortKeys, "*", nil, "separators?", &w.separators,
		"ensure_ascii?", &w.ASCII, "allow_nan?", &w.allowNaN,
		"skipkeys?", &moot, "check_circular?", &moot, "vault_to_text?", &moot, "preprocess_unsafe?", &moot,
		"profile?", &profile)
	if err != nil {
		return err
	}
	// The other profiles write the marks of Ansible's strings, which Drover's don't carry.
	return oneOf("profile", profile, "tagless", "fallback_to_str")
}

func (w *jsonWriter) write(in Value) (string, error) {
	var err error
	if w.Pretty = w.indent != nil; w.Pretty {
		if w.Indent, err = margin("indent", w.indent); err != nil {
			return "", err
		}
	}
	if w.separators != nil {
		if len(w.separators) != 2 {
			return "", errors.New("the argument 'separators' must be a pair, such as (',', ':')")
		}
		w.ItemSeparator, w.KeySeparator = value.Str(w.separators[0]), value.Str(w.separators[1])
	}
	text, err := w.Append(nil, in)
	if err == nil && !w.allowNaN && !json.Valid(text) {
		err = errors.New("JSON has no NaN or Infinity, and allow_nan is off")
	}
	return string(text), err
}

func toJSON(c *jinja.Call, in Value) (Value, error) {
	if len(c.Args) > 0 {
		return nil, errors.New("it takes only keyword arguments, such as indent=2")
	}
	var w jsonWriter
	if err := w.unpack(c); err != nil {
		return nil, err
	}
	return w.write(in)
}

func toNiceJSON(c *jinja.Call, in Value) (Value, error) {
	w := jsonWriter{JSON: value.JSON{SortKeys: true}, indent: 4}
	if err := w.unpack(c); err != nil {
		return nil, err
	}
	if w.separators != nil {
		c.Warn("the filter 'to_nice_json' has fixed separators; use to_json to choose them")
	}
	w.separators = []Value{",", ": "}
	return w.write(in)
}

func toHTMLSafeJSON(c *jinja.Call, in Value) (Value, error) {
	w := jsonWriter{JSON: value.JSON{SortKeys: true, ASCII: true}, allowNaN: true}
	if err := c.Unpack("indent?", &w.indent); err != nil {
		return nil, err
	}
	text, err := w.write(in)
	text = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`).Replace(text)
	return value.Markup(text), err
}

func fromJSON(c *jinja.Call, text string) (Value, error) {
	profile := "tagless"
	if err := c.Unpack("profile?", &profile); err != nil {
		return nil, err
	}
	if err := oneOf("profile", profile, "tagless", "fallback_to_str", "legacy", "inventory_legacy"); err != nil {
		return nil, err
	}
	v, err := value.FromJSON([]byte(text))
	if err != nil || !strings.HasSuffix(profile, "legacy") {
		return v, err
	}
	return unwrapped(v)
}

// unwrapped takes the text out of the mark that ansible-inventory puts around an unsafe string.
func unwrapped(v Value) (Value, error) {
	switch v := v.(type) {
	case *value.List:
		return listed(mapItems(v.Items(), unwrapped))
	case *value.Dict:
		if v.Has(yaml.VaultKey) {
			return nil, errors.New("it does not open __ansible_vault; leave out the profile, and use the filter unvault")
		}
		if text, ok := v.Get(yaml.UnsafeKey); ok {
			return text, nil
		}
		return v.Mapped(unwrapped)
	}
	return v, nil
}

func yamlWriter(defaults yaml.DumpOptions) jinja.Filter {
	defaults.SortKeys = true
	return strict(func(c *jinja.Call, in Value) (Value, error) {
		o := defaults
		var style string
		var flow Value
		var version []Value
		encoding := "utf-8"
		if err := c.Unpack("indent?", &o.Indent, "*", nil, "width?", &o.Width, "sort_keys?", &o.SortKeys,
			"default_flow_style?", &flow, "default_style?", &style, "canonical?", &o.Canonical,
			"explicit_start?", &o.ExplicitStart, "explicit_end?", &o.ExplicitEnd,
			"line_break?", &o.LineBreak, "version?", &version, "encoding?", &encoding); err != nil {
			return nil, err
		}
		switch {
		case value.Truth(flow):
			o.Layout = yaml.DumpFlow
		case flow != nil:
			o.Layout = yaml.DumpBlock
		case c.Kwargs.Has("default_flow_style"):
			o.Layout = yaml.DumpFlowLeaves
		}
		if len(style) == 1 && strings.ContainsAny(style, `'"|>`) {
			o.Style = style[0]
		} else if style != "" {
			return nil, oneOf("default_style", style, `'`, `"`, "|", ">")
		}
		if len(version) == 2 {
			o.Version = value.Str(version[0]) + "." + value.Str(version[1])
		}
		if err := oneOf("encoding", strings.ToLower(encoding), "utf-8", "utf8"); err != nil {
			return nil, err
		}
		return yaml.Dump(in, o)
	})
}

func fromYAML(c *jinja.Call, in Value) (Value, error) {
	text, ok := value.Decoded(in).(string)
	if err := c.Unpack(); err != nil || !ok {
		return in, err
	}
	v, err := yaml.ParseData([]byte(text))
	return unshared(c, text, v, err)
}

func fromYAMLAll(c *jinja.Call, in Value) (Value, error) {
	if in == nil {
		in = ""
	}
	text, ok := value.Decoded(in).(string)
	if err := c.Unpack(); err != nil || !ok {
		return in, err
	}
	documents, err := yaml.ParseAllData([]byte(text))
	return unshared(c, text, value.NewList(documents...), err)
}

// unshared gives each alias in the YAML text a copy of its own.
func unshared(c *jinja.Call, text string, loaded Value, err error) (Value, error) {
	if err != nil || !strings.Contains(text, "*") {
		return loaded, err
	}
	return c.Renderer.Resolve(loaded)
}

func base64Options(c *jinja.Call) (chars charset.Charset, urlSafe bool, err error) {
	var name string
	if err = c.Unpack("encoding?", &name, "urlsafe?", &urlSafe); err == nil && name != "" {
		chars, err = charset.Find(name)
	}
	return chars, urlSafe, err
}

func base64Encode(c *jinja.Call, s string) (Value, error) {
	chars, urlSafe, err := base64Options(c)
	if err != nil {
		return nil, err
	}
	data, err := chars.Encode(s)
	if urlSafe {
		return base64.URLEncoding.EncodeToString(data), err
	}
	return base64.StdEncoding.EncodeToString(data), err
}

// base64Decode is as forgiving as Python: it skips foreign characters, and stops after the padding.
func base64Decode(c *jinja.Call, s string) (Value, error) {
	chars, urlSafe, err := base64Options(c)
	if err != nil {
		return nil, err
	}
	if urlSafe {
		s = strings.NewReplacer("-", "+", "_", "/").Replace(s)
	}
	data, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		if data, err = base64.StdEncoding.DecodeString(base64Essence(s)); err != nil {
			return nil, errors.New("its input is not base64: the padding is wrong, or the end is missing")
		}
	}
	return chars.Decode(data)
}

func base64Essence(s string) string {
	kept, padding := make([]byte, 0, len(s)), 0
	for _, b := range []byte(s) {
		switch {
		case isAlphanumeric(b) || b == '+' || b == '/':
			kept, padding = append(kept, b), 0
		case b == '=' && len(kept)%4 >= 2:
			if padding++; (len(kept)+padding)%4 == 0 {
				return string(kept) + "=="[:padding]
			}
		}
	}
	return string(kept)
}

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
