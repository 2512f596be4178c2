package inventory

import (
	"errors"
	"strings"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// tree reads the YAML format: groups that hold hosts, vars and children.
func (r reader) tree(top *value.Dict) error {
	for name := range top.All() {
		if _, err := r.treeGroup(top, name); err != nil {
			return err
		}
	}
	return nil
}

// treeGroup gives nil for an entry that is no group.
func (r reader) treeGroup(parent *value.Dict, key value.Value) (*group, error) {
	pos, _ := parent.Where(key)
	v, _ := parent.Lookup(key)
	body, isMapping := v.(*value.Dict)
	if !isMapping && v != nil {
		r.warn(diag.Errorf(pos, "skipping %s: a group is a mapping with hosts, vars or children, not a %s", value.Str(key), value.TypeName(v)))
		return nil, nil
	}
	name, err := nameAt(key, "group", pos)
	if err != nil {
		return nil, err
	}
	g := r.addGroup(name)
	for section := range body.All() {
		if err := r.treeSection(g, body, section); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (r reader) treeSection(g *group, body *value.Dict, section value.Value) error {
	keyPos, pos := body.Where(section)
	if section != "hosts" && section != "vars" && section != "children" {
		r.warn(diag.Errorf(keyPos, "skipping %s in the group %s: a group holds only hosts, vars and children", value.Str(section), g.name))
		return nil
	}
	var entries *value.Dict
	switch v, _ := body.Lookup(section); v := v.(type) {
	case nil:
	case *value.Dict:
		entries = v
	case string:
		if strings.ContainsFunc(v, unicode.IsSpace) {
			return diag.Errorf(pos, "%s in the group %s must be a mapping, but is the text %+.40q", section, g.name, v).
				WithHint("write each entry as `name:` or `name: value`, with a plain space")
		}
		entries = value.DictOf(v, nil)
		entries.Pos = pos
	default:
		return diag.Errorf(pos, "%s in the group %s must be a mapping, not a %s", section, g.name, value.TypeName(v)).
			WithHint("write each entry as `name:`, with no dash before it")
	}
	if section == "vars" {
		return r.setGroupVars(g, entries)
	}
	for key, v := range entries.All() {
		pos, _ := entries.Where(key)
		var err error
		if section == "hosts" {
			err = r.treeHost(g, key, v, pos)
		} else if child, childErr := r.treeGroup(entries, key); child == nil {
			err = childErr
		} else {
			err = r.addChild(g, child)
		}
		if err != nil {
			return diag.At(pos, err)
		}
	}
	return nil
}

func (r reader) treeHost(g *group, key, v value.Value, pos diag.Pos) error {
	name, err := nameAt(key, "host", pos)
	if err != nil {
		return err
	}
	vars, isMapping := v.(*value.Dict)
	if !isMapping && value.Truth(v) {
		return diag.Errorf(pos, "the variables of the host %s must be a mapping, not a %s", name, value.TypeName(v)).
			WithHint("put each on a line of its own below the host, as `name: value`")
	}
	return r.addRange(g, name, vars)
}

func nameAt(v value.Value, kind string, pos diag.Pos) (string, error) {
	switch name := v.(type) {
	case *value.Template:
		return name.Source, nil
	case string:
		if name == "" {
			return "", diag.At(pos, errors.New("a "+kind+"'s name can't be empty"))
		}
		return name, nil
	}
	return "", diag.Errorf(pos, "the %s name %s is read as %s, not as text", kind, value.Repr(v), value.TypeName(v)).
		WithHint("put it in quotes")
}
