package filters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func dictFilters() filterTable {
	return filterTable{
		"items":           shallow(withInput(asMapping, dictItems)),
		"dict2items":      shallow(withInput(asMapping, dictToItems)),
		"items2dict":      shallow(itemsToDict),
		"combine":         shallow(combine),
		"rekey_on_member": shallow(rekeyOnMember),
		"subelements":     shallow(withInput(recordCopies, subelements)),
	}
}

// pairs returns a tuple for each key and its value.
func pairs(m value.Mapping) ([]Value, error) {
	entries := make([]Value, 0, m.Len())
	for key, v := range value.Items(m) {
		if err := jinja.Defined(v); err != nil {
			return nil, err
		}
		entries = append(entries, value.Tuple{key, v})
	}
	return entries, nil
}

func dictItems(c *jinja.Call, m value.Mapping) (Value, error) {
	entries, err := pairs(m)
	return listed(entries, cmp.Or(err, c.Unpack()))
}

func fieldNames(c *jinja.Call) (keyName, valueName string, err error) {
	keyName, valueName = "key", "value"
	err = c.Unpack("key_name?", &keyName, "value_name?", &valueName)
	return keyName, valueName, err
}

func dictToItems(c *jinja.Call, m value.Mapping) (Value, error) {
	keyName, valueName, err := fieldNames(c)
	entries := make([]Value, 0, m.Len())
	for key, v := range value.Items(m) {
		entries, err = append(entries, value.DictOf(keyName, key, valueName, v)), cmp.Or(err, jinja.Defined(v))
	}
	return listed(entries, err)
}

// field returns a value that item must have.
func field(item, name Value) (Value, error) {
	m, ok := item.(value.Mapping)
	if !ok {
		return nil, mustBe("each item", "a dict", item)
	}
	v, ok := m.Lookup(name)
	if !ok {
		return nil, fmt.Errorf("the key %s was not found, and each item must have it", value.Repr(name))
	}
	return v, jinja.Defined(v)
}

// keyField is field for a value that is to become a key.
func keyField(item, name Value) (Value, error) {
	key, err := field(item, name)
	if err == nil && !value.Hashable(key) {
		err = mustBe("a key", "a string or a number", key)
	}
	return key, err
}

func itemsToDict(c *jinja.Call, in Value) (Value, error) {
	keyName, valueName, err := fieldNames(c)
	if err != nil {
		return nil, err
	}
	items, ok := value.Sequence(in)
	if !ok {
		return nil, mustBe("its input", "a list", in)
	}
	result := value.NewDict(len(items))
	for _, item := range items {
		key, keyErr := keyField(item, keyName)
		v, valueErr := field(item, valueName)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, err
		}
		result.Set(key, v)
	}
	return result, nil
}

// records returns the items of a list, or the values of a dict.
func records(in Value) ([]Value, error) {
	if m, ok := in.(value.Mapping); ok {
		var values []Value
		for _, v := range value.Items(m) {
			values = append(values, v)
		}
		return values, nil
	}
	items, ok := value.Sequence(in)
	if !ok {
		return nil, mustBe("its input", "a list or a dict", in)
	}
	return items, nil
}

// recordCopies is records for a copy of a list, which shares only the items that a template has read.
func recordCopies(in Value) ([]Value, error) {
	if list, ok := in.(*value.List); ok {
		in = list.Like(slices.Clone(list.Unread()))
	}
	return records(in)
}

func rekeyOnMember(c *jinja.Call, in Value) (Value, error) {
	items, err := records(in)
	if err != nil {
		return nil, err
	}
	var member Value
	duplicates := "error"
	if err := c.Unpack("key", &member, "duplicates?", &duplicates); err != nil {
		return nil, err
	}
	if !value.Hashable(member) {
		return nil, mustBe("the argument 'key'", "a string or a number", member)
	}
	result := value.NewDict(len(items))
	for _, item := range items {
		if _, isDict := item.(value.Mapping); !isDict {
			return nil, mustBe("each item", "a dict", item)
		}
		key, err := keyField(item, member)
		if err != nil {
			return nil, err
		}
		if _, taken := result.Lookup(key); taken && duplicates == "error" {
			return nil, fmt.Errorf("the key %s is not unique; duplicates='overwrite' keeps the last", value.Repr(key))
		}
		result.Set(key, item)
	}
	return result, oneOf("duplicates", duplicates, "error", "overwrite")
}

func subelements(c *jinja.Call, items []Value) (Value, error) {
	var accessor Value
	var skipMissing bool
	if err := c.Unpack("subelements", &accessor, "skip_missing?", &skipMissing); err != nil {
		return nil, err
	}
	path, ok := value.Sequence(accessor)
	if text, isText := value.Unmarked(accessor).(string); isText {
		path = value.ListOf(strings.Split(text, ".")).Items()
	} else if !ok || !value.Hashable(value.Tuple(path)) {
		return nil, mustBe("the argument 'subelements'", "a string or a list of keys", accessor)
	}
	var rows []Value
	for _, item := range items {
		children, err := childList(item, path, skipMissing)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			rows = append(rows, value.Tuple{item, child})
		}
	}
	return listed(rows, nil)
}

func childList(item Value, path []Value, skipMissing bool) ([]Value, error) {
	for _, key := range path {
		m, ok := item.(value.Mapping)
		if !ok {
			return nil, mustBe("what holds the key "+value.Repr(key), "a dict", item)
		}
		if item, ok = m.Lookup(key); !ok && skipMissing {
			return nil, nil
		} else if !ok {
			return nil, fmt.Errorf("an item has no key %s; skip_missing=true leaves such items out", value.Repr(key))
		}
	}
	children, ok := value.Sequence(item)
	if !ok {
		return nil, mustBe("the subelements of each item", "a list", item)
	}
	return children, nil
}
