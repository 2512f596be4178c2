package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/jinja"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/internal/pyre"
)

const (
	defaultSection    = "DEFAULT"
	propertiesSection = "java_properties"
	// maxReferences is how deep %(name)s may lead, as in Python.
	maxReferences = 10
)

// iniFile is a file as Python's configparser reads it. A key with no value holds nil.
type iniFile struct {
	caseSensitive, allowNoValue bool
	sections                    map[string]*value.Dict
}

func (s *Set) ini(c *jinja.Call) ([]Value, error) {
	o := optionsOf(c, "file", "section", "type", "re", "default", "encoding",
		"case_sensitive", "allow_no_value", "allow_none", "interpolation")
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		key, section, firstSection := keyOf(term, o), o.text("section", "global"), ""
		if o.choice("type", "ini", "properties") == "properties" {
			section, firstSection = propertiesSection, propertiesSection
		}
		file := iniFile{caseSensitive: o.flag("case_sensitive", false), allowNoValue: o.flag("allow_no_value", o.flag("allow_none", false))}
		isPattern, interpolate := o.flag("re", false), o.flag("interpolation", true)
		text, path, err := s.read(c, o.text("file", "ansible.ini"), o.text("encoding", ""))
		if err = cmp.Or(o.err, err); err != nil {
			return nil, err
		}
		if err := file.parse(text, path, firstSection); err != nil {
			return nil, err
		}
		if file.sections[section] == nil {
			return nil, fmt.Errorf("%s has no section [%s]", path, section)
		}
		entries := file.sections[defaultSection].Clone()
		entries.Update(file.sections[section])
		found, err := file.find(entries, key, isPattern)
		for i := 0; err == nil && interpolate && i < len(found); i++ {
			if text, ok := found[i].(string); ok {
				found[i], err = file.interpolate(text, entries, 0)
			}
		}
		if !isPattern && len(found) == 0 {
			found = []Value{cmp.Or(o.values.Value("default"), Value(""))}
		}
		return slices.DeleteFunc(spread(found), func(v Value) bool { return v == nil && !isPattern }), err
	})
}

func (f *iniFile) name(key string) string {
	if key = strings.TrimSpace(key); f.caseSensitive {
		return key
	}
	return strings.ToLower(key)
}

// parse reads text, which starts in the given section if that is not empty.
func (f *iniFile) parse(text, path, first string) error {
	f.sections = map[string]*value.Dict{defaultSection: value.NewDict(0)}
	if first != "" {
		f.sections[first] = value.NewDict(0)
	}
	section, lines := f.sections[first], strings.Split(strings.TrimPrefix(text, byteOrderMark), "\n")
	for i := 0; i < len(lines); i++ {
		line, pos := strings.TrimSpace(lines[i]), value.Pos{File: path, Line: i + 1}
		switch end, separator := strings.LastIndexByte(line, ']'), strings.IndexAny(line, "=:"); {
		case line == "" || isComment(line):
		case line[0] == '[' && end > 1:
			name := line[1:end]
			if f.sections[name] != nil && name != defaultSection {
				return value.Errorf(pos, "the section [%s] is there twice", name)
			}
			section = cmp.Or(f.sections[name], value.NewDict(0))
			f.sections[name] = section
		case section == nil:
			return value.Errorf(pos, "this line is in no section").WithHint("for a file without sections, set type=properties")
		case separator == 0 || separator < 0 && !f.allowNoValue:
			return value.Errorf(pos, "this line is not `key = value`").WithHint("for keys without values, set allow_no_value=true")
		case separator < 0:
			section.Set(f.name(line), nil)
		case section.Has(f.name(line[:separator])):
			return value.Errorf(pos, "the key '%s' is in its section twice", f.name(line[:separator]))
		default:
			more, taken := continuation(lines[i+1:], indentOf(lines[i]))
			section.Set(f.name(line[:separator]), strings.TrimSpace(line[separator+1:])+more)
			i += taken
		}
	}
	return nil
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// continuation returns the part of a value that is on further lines, indented deeper than its key.
func continuation(lines []string, indent int) (text string, taken int) {
	var more strings.Builder
	for _, raw := range lines {
		line := strings.TrimSpace(raw)
		if line != "" && !isComment(line) && indentOf(raw) <= indent {
			break
		}
		if taken++; !isComment(line) {
			more.WriteString("\n" + line)
		}
	}
	return strings.TrimRight(more.String(), "\n"), taken
}

func (f *iniFile) find(entries *value.Dict, key string, isPattern bool) (found []Value, err error) {
	if !isPattern {
		if v, ok := entries.Get(f.name(key)); ok {
			found = append(found, v)
		}
		return found, nil
	}
	re, err := pyre.Compile(key, 0)
	if err != nil {
		return nil, err
	}
	for name, v := range entries.All() {
		if m, err := re.Match(value.Str(name)); err != nil {
			return nil, err
		} else if m != nil {
			found = append(found, v)
		}
	}
	return found, nil
}

// interpolate replaces %(name)s and %%.
func (f *iniFile) interpolate(text string, entries *value.Dict, depth int) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		if out.WriteString(before); !found {
			return out.String(), nil
		}
		if rest, ok := strings.CutPrefix(after, "%"); ok {
			out.WriteByte('%')
			text = rest
			continue
		}
		name, rest, closed := strings.Cut(after, ")s")
		name, opened := strings.CutPrefix(name, "(")
		referred, known := entries.Value(f.name(name)).(string)
		if !opened || !closed || !known {
			return "", errors.New("a % in the value starts no %(key)s of its section; write %%, or set interpolation=false")
		}
		if depth >= maxReferences || out.Len() > maxMade {
			return "", fmt.Errorf("the references to %%(%s)s go too deep", name)
		}
		referred, err := f.interpolate(referred, entries, depth+1)
		if err != nil {
			return "", err
		}
		out.WriteString(referred)
		text = rest
	}
}
