package filters

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyjson"
)

func setFilters() filterTable {
	return filterTable{
		"unique":               onItems(unique),
		"union":                setOperation(func(_, _ bool) bool { return true }, pySet.union),
		"intersect":            setOperation(func(inA, inB bool) bool { return inA && inB }, pySet.intersection),
		"difference":           setOperation(func(_, inB bool) bool { return !inB }, pySet.difference),
		"symmetric_difference": setOperation(func(inA, inB bool) bool { return inA != inB }, pySet.symmetricDifference),
	}
}

// compound is the identity of a value that Go can't compare.
type compound string

// identity returns a map key that two values share just when they are equal.
func identity(v Value) (Value, error) {
	switch v.(type) {
	case string, int, nil:
		return v, nil
	case bool, float64, value.Markup:
		return value.HashKey(v), nil
	}
	text, err := appendIdentity(make([]byte, 0, 256), v, 0)
	return compound(text), err
}

func appendIdentity(dst []byte, v Value, depth int) (_ []byte, err error) {
	if depth > pyjson.MaxDepth {
		return nil, errors.New("an item holds itself, or is nested too deeply")
	}
	switch v := value.Unmarked(v).(type) {
	case string:
		return append(append(strconv.AppendInt(dst, int64(len(v)), 10), '"'), v...), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case bool, float64:
		return append(dst, value.Repr(value.HashKey(v))...), nil
	case *value.List, value.Tuple:
		items, _ := value.Sequence(v)
		dst = strconv.AppendBool(dst, is[value.Tuple](v))
		for i := 0; err == nil && i < len(items); i++ {
			dst, err = appendIdentity(append(dst, ','), items[i], depth+1)
		}
		return append(dst, ']'), err
	case value.Mapping:
		return appendMappingIdentity(dst, v, depth)
	}
	return append(dst, value.Repr(v)...), jinja.Defined(v)
}

// appendMappingIdentity writes the entries past the end of dst, and then moves them into place in order.
func appendMappingIdentity(dst []byte, m value.Mapping, depth int) (_ []byte, err error) {
	start, entries := len(dst), make([][]byte, 0, 8)
	dict, _ := jinja.AsDict(m)
	for key, item := range dict.All() {
		from := len(dst)
		if dst, err = appendIdentity(append(dst, ','), key, depth+1); err == nil {
			dst, err = appendIdentity(append(dst, ':'), item, depth+1)
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, dst[from:])
	}
	slices.SortFunc(entries, bytes.Compare)
	end := len(dst)
	dst = append(dst, '{')
	for _, entry := range entries {
		dst = append(dst, entry...)
	}
	return append(append(dst[:start], dst[end:]...), '}'), nil
}

// set is the distinct items of a list, in the order in which they first occur.
type set struct {
	members []keyed
	has     map[Value]bool
}

func newSet(items []Value) (set, error) {
	s := set{has: make(map[Value]bool, len(items))}
	for _, item := range items {
		if err := s.add(item, item); err != nil {
			return set{}, err
		}
	}
	return s, nil
}

// add adds item, unless one that is known by an equal value is there.
func (s *set) add(knownBy, item Value) error {
	key, err := identity(knownBy)
	if err == nil && !s.has[key] {
		s.has[key] = true
		s.members = append(s.members, keyed{key: key, item: item})
	}
	return err
}

func setOf(in Value) (set, error) {
	items, err := jinja.Iterate(in)
	if err != nil {
		return set{}, err
	}
	return newSet(items)
}

func unique(c *jinja.Call, items []Value) (Value, error) {
	var caseSensitive bool
	var attribute Value
	if err := c.Unpack("case_sensitive?", &caseSensitive, "attribute?", &attribute); err != nil {
		return nil, err
	}
	// Under Ansible, case matters in a list that also holds lists or dicts.
	if attribute == nil && !value.Hashable(value.Tuple(items)) {
		if !caseSensitive && (len(c.Args) > 0 || c.Kwargs.Value("case_sensitive") != nil) {
			return nil, errors.New("it can't ignore case among lists or dicts, and cannot fall back on heeding it; name an attribute, or leave out case_sensitive")
		}
		caseSensitive = true
	}
	all, err := withKeys(items, caseSensitive, parseAttribute(c, attribute).of)
	seen := set{has: make(map[Value]bool, len(all))}
	for i := 0; err == nil && i < len(all); i++ {
		err = seen.add(all[i].key, all[i].item)
	}
	kept := make([]Value, len(seen.members))
	for i, member := range seen.members {
		kept[i] = member.item
	}
	return listed(kept, err)
}

// setOperation makes a filter that keeps an item by which of two lists hold it.
// Items stay in the order of the lists, where Ansible's changes from run to run.
// Numbers have a fixed order there, which inPython gives.
func setOperation(keep func(inA, inB bool) bool, inPython func(a, b pySet) pySet) jinja.Filter {
	return shallow(withInput(setOf, func(c *jinja.Call, a set) (Value, error) {
		var other []Value
		if err := c.Unpack("b", &other); err != nil {
			return nil, err
		}
		b, err := newSet(other)
		if err != nil {
			return nil, err
		}
		var kept []Value
		for _, member := range a.members {
			if keep(true, b.has[member.key]) {
				kept = append(kept, member.item)
			}
		}
		for _, member := range b.members {
			if keep(false, true) && !a.has[member.key] {
				kept = append(kept, member.item)
			}
		}
		if slices.ContainsFunc(kept, hasNoFixedHash) {
			return listed(kept, nil)
		}
		x, xOK := newPySet(a)
		y, yOK := newPySet(b)
		if xOK && yOK && len(kept) > 0 {
			kept = kept[:0]
			for _, member := range inPython(x, y).items() {
				kept = append(kept, member.item)
			}
		}
		return listed(kept, nil)
	}))
}

func hasNoFixedHash(v Value) bool {
	if is[string](v) {
		return true
	}
	_, fixed := pyHash(v)
	return !fixed
}
