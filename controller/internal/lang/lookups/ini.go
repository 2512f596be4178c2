package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyini"
	"github.com/drover-project/drover/internal/py/pyre"
)

const propertiesSection = "java_properties"

// iniFile looks keys up as Python's configparser does. A key with no value holds nil.
type iniFile struct{ pyini.Options }

var errNoINIKey = errors.New("there is no key to look for; put it first, as in 'user file=db.ini'")

func (s *Set) ini(c *jinja.Call) ([]Value, error) {
	o := optionsOf(c, "file", "section", "type", "re", "default", "encoding",
		"case_sensitive", "allow_no_value", "allow_none", "interpolation")
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		key, section, firstSection := keyOf(term, o, errNoINIKey), o.text("section", "global"), ""
		if o.choice("type", "ini", "properties") == "properties" {
			section, firstSection = propertiesSection, propertiesSection
		}
		file := iniFile{pyini.Options{
			KeepCase: o.flag("case_sensitive", false), AllowNoValue: o.flag("allow_no_value", o.flag("allow_none", false)), FirstSection: firstSection,
		}}
		isPattern, interpolate := o.flag("re", false), o.flag("interpolation", true)
		text, path, err := s.read(c, o.text("file", "ansible.ini"), o.text("encoding", ""))
		if err = cmp.Or(o.err, err); err != nil {
			return nil, err
		}
		entries, err := file.section(text, path, section)
		if err != nil {
			return nil, err
		}
		found, err := file.find(entries, key, isPattern)
		for i := 0; err == nil && interpolate && i < len(found); i++ {
			if text, ok := found[i].(string); ok {
				found[i], err = file.interpolate(text, entries)
			}
		}
		if !isPattern && len(found) == 0 {
			found = []Value{cmp.Or(o.values.Value("default"), Value(""))}
		}
		return slices.DeleteFunc(spread(found), func(v Value) bool { return v == nil && !isPattern }), err
	})
}

func (f *iniFile) section(text, path, name string) (*value.Dict, error) {
	file, line, err := pyini.Parse([]byte(text), f.Options)
	if err != nil {
		fault := &diag.Error{Pos: diag.Pos{File: path, Line: line}, Err: err}
		switch {
		case errors.Is(err, pyini.ErrNoSection):
			fault.Hint = "for a file without sections, set type=properties"
		case errors.Is(err, pyini.ErrNoValue):
			fault.Hint = "for keys without values, set allow_no_value=true"
		case errors.Is(err, pyini.ErrRepeated):
			fault.Err = fmt.Errorf("an option is repeated: %w", err)
		}
		return nil, fault
	}
	if _, found := file[name]; !found && name != pyini.DefaultSection {
		return nil, fmt.Errorf("there is no section [%s] in %s", name, path)
	}
	entries := value.NewDict(len(file[name]))
	for _, entry := range file.Entries(name) {
		if entries.Set(entry.Key, entry.Value); entry.NoValue {
			entries.Set(entry.Key, nil)
		}
	}
	return entries, nil
}

func (f *iniFile) find(entries *value.Dict, key string, isPattern bool) (found []Value, err error) {
	if !isPattern {
		if v, ok := entries.Get(f.Key(key)); ok {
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
func (f *iniFile) interpolate(text string, entries *value.Dict) (string, error) {
	text, err := pyini.Interpolate(text, func(name string) (string, bool) {
		referred, known := entries.Value(f.Key(name)).(string)
		return referred, known
	})
	if errors.Is(err, pyini.ErrStrayPercent) {
		return "", fmt.Errorf("%w, or set interpolation=false", err)
	}
	return text, err
}
