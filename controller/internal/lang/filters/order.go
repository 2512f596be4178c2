package filters

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func orderFilters() filterTable {
	return filterTable{
		"sort":     onItems(sortFilter),
		"dictsort": shallow(withInput(asMapping, dictSort)),
		"groupby":  onItems(groupBy),
		"min":      onItems(func(c *jinja.Call, items []Value) (Value, error) { return extreme(c, items, -1) }),
		"max":      onItems(func(c *jinja.Call, items []Value) (Value, error) { return extreme(c, items, 1) }),
	}
}

// keyed is an item with what it is compared by.
type keyed struct {
	key, item Value
	index     int
}

// withKeys pairs each item with its key, in lower case unless case matters.
func withKeys(items []Value, caseSensitive bool, keyOf func(Value) Value) ([]keyed, error) {
	all := make([]keyed, len(items))
	for i, item := range items {
		key := keyOf(item)
		if err := jinja.Defined(key); err != nil {
			return nil, err
		}
		all[i] = keyed{foldCase(key, caseSensitive), item, i}
	}
	return all, nil
}

func foldCase(v Value, caseSensitive bool) Value {
	if text, ok := value.Unmarked(v).(string); ok && !caseSensitive {
		if lower := jinja.Lower(text); lower != text && utf8.ValidString(text) {
			return lower
		}
	}
	return v
}

// sortKeyed keeps equal items in their order, in reverse too.
func sortKeyed(all []keyed, reverse bool) (failure error) {
	slices.SortFunc(all, func(a, b keyed) int {
		order, err := jinja.Compare(a.key, b.key)
		if err != nil && failure == nil {
			// Equal values need no order, even if their type has none.
			if same, _ := jinja.Equal(a.key, b.key); !same {
				failure = err
			}
		}
		if reverse {
			order = -order
		}
		return cmp.Or(order, a.index-b.index)
	})
	return failure
}

func sorted(items []Value, caseSensitive, reverse bool, keyOf func(Value) Value) (Value, error) {
	all, err := withKeys(items, caseSensitive, keyOf)
	if err != nil {
		return nil, err
	}
	err = sortKeyed(all, reverse)
	result := make([]Value, len(all))
	for i := range all {
		result[i] = all[i].item
	}
	return listed(result, err)
}

func sortFilter(c *jinja.Call, items []Value) (Value, error) {
	var reverse, caseSensitive bool
	var attribute Value
	if err := c.Unpack("reverse?", &reverse, "case_sensitive?", &caseSensitive, "attribute?", &attribute); err != nil {
		return nil, err
	}
	names, _ := value.Unmarked(attribute).(string)
	if !strings.Contains(names, ",") {
		return sorted(items, caseSensitive, reverse, parseAttribute(c, attribute).of)
	}
	var paths []attributePath
	for name := range strings.SplitSeq(names, ",") {
		paths = append(paths, attributePath{attributeKeys(name), attribute, c.Renderer})
	}
	return sorted(items, caseSensitive, reverse, func(item Value) Value {
		key := make(value.Tuple, len(paths))
		for i, path := range paths {
			key[i] = foldCase(path.of(item), caseSensitive)
		}
		return key
	})
}

func dictSort(c *jinja.Call, m value.Mapping) (Value, error) {
	var caseSensitive, reverse bool
	by := "key"
	if err := c.Unpack("case_sensitive?", &caseSensitive, "by?", &by, "reverse?", &reverse); err != nil {
		return nil, err
	}
	entries, err := pairs(m)
	if err = cmp.Or(err, oneOf("by", by, "key", "value")); err != nil {
		return nil, err
	}
	path := parseAttribute(c, 0)
	if by == "value" {
		path = parseAttribute(c, 1)
	}
	return sorted(entries, caseSensitive, reverse, path.of)
}

func groupBy(c *jinja.Call, items []Value) (Value, error) {
	var attribute, fallback Value
	var caseSensitive bool
	if err := c.Unpack("attribute", &attribute, "default?", &fallback, "case_sensitive?", &caseSensitive); err != nil {
		return nil, err
	}
	path := parseAttribute(c, attribute)
	all, err := withKeys(items, caseSensitive, func(item Value) Value { return path.or(item, fallback) })
	if err = cmp.Or(err, sortKeyed(all, false)); err != nil {
		return nil, err
	}
	var groups []Value
	var members *value.List
	for i, entry := range all {
		if same, _ := jinja.Equal(entry.key, all[max(i-1, 0)].key); i == 0 || !same {
			members = value.NewList()
			groups = append(groups, value.Group(path.or(entry.item, fallback), members))
		}
		members.Append(entry.item)
	}
	return listed(groups, nil)
}

// extreme is the first of the least items for direction -1, or of the greatest for 1.
func extreme(c *jinja.Call, items []Value, direction int) (Value, error) {
	var caseSensitive bool
	var attribute Value
	if err := c.Unpack("case_sensitive?", &caseSensitive, "attribute?", &attribute); err != nil {
		return nil, err
	}
	all, err := withKeys(items, caseSensitive, parseAttribute(c, attribute).of)
	if len(all) == 0 {
		return c.Undefined("no %s item, as the sequence is empty", c.Name), err
	}
	best := all[0]
	for _, entry := range all[1:] {
		order, err := jinja.Compare(entry.key, best.key)
		if err != nil {
			return nil, err
		}
		if order*direction > 0 {
			best = entry
		}
	}
	return best.item, nil
}
