package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func isMutator(name string) bool {
	switch name {
	case "append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse", "update", "setdefault", "popitem":
		return true
	}
	return false
}

func listMethod(name string) func(c *Call, l *value.List) (Value, error) {
	switch name {
	case "copy":
		return func(c *Call, l *value.List) (Value, error) { return l.Clone(), c.Unpack() }
	case "index":
		return func(c *Call, l *value.List) (Value, error) { return sequenceIndex(c, l.Items()) }
	case "count":
		return func(c *Call, l *value.List) (Value, error) { return sequenceCount(c, l.Items()) }
	case "append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse":
		return func(c *Call, l *value.List) (Value, error) {
			if err := c.mayChange(l); err != nil {
				return nil, err
			}
			return changeList(c, l, name)
		}
	}
	return nil
}

// mayChange refuses to change a container that others share.
func (c *Call) mayChange(container Value) error {
	if value.IsFrozen(container) {
		return errors.New("this value is shared, and can't be changed in place: change a copy()")
	}
	return nil
}

// mayHold refuses to put a container inside itself.
func (c *Call) mayHold(container Value, items ...Value) error {
	for _, item := range items {
		if holds, err := c.Renderer.budget.holds(item, container); err != nil {
			return err
		} else if holds {
			return errors.New("a list or dict can't hold itself")
		}
	}
	return nil
}

func (b *budget) holds(v, container Value) (bool, error) {
	var err error
	found := value.Reaches(v, container, func() bool {
		err = b.spend(1)
		return err == nil
	})
	return found, err
}

func changeList(c *Call, l *value.List, name string) (Value, error) {
	var item Value
	switch name {
	case "append":
		if err := c.Unpack("object", &item); err != nil {
			return nil, err
		}
		return nil, c.insert(l, l.Len(), item)
	case "extend":
		var items []Value
		if err := c.Unpack("iterable", &items); err != nil {
			return nil, err
		}
		return nil, c.insert(l, l.Len(), items...)
	case "insert":
		var at int
		if err := c.Unpack("index", &at, "object", &item); err != nil {
			return nil, err
		}
		before, _ := indexes(l.Len(), [3]Value{nil, at, nil})
		return nil, c.insert(l, before.Stop, item)
	case "remove":
		if err := c.Unpack("value", &item); err != nil {
			return nil, err
		}
		at, err := indexOf(l.Items(), item)
		if at < 0 {
			return nil, cmp.Or(err, errors.New("the value is not in the list"))
		}
		l.Remove(at)
		return nil, nil
	case "pop":
		return popItem(c, l)
	case "sort":
		return nil, sortList(c, l)
	case "reverse":
		items := slices.Clone(l.Unread())
		slices.Reverse(items)
		l.Replace(items)
	default:
		l.Replace(nil)
	}
	return nil, c.Unpack()
}

func (c *Call) insert(l *value.List, at int, items ...Value) error {
	if l.Len()+len(items) > MaxItems {
		return errHugeList
	}
	if err := c.mayHold(l, items...); err != nil {
		return err
	}
	if at == l.Len() {
		l.Append(items...)
		return c.Renderer.budget.spend(len(items))
	}
	before := l.Unread()
	l.Replace(slices.Concat(before[:at], items, before[at:]))
	return c.Renderer.budget.spendOn(l)
}

func popItem(c *Call, l *value.List) (Value, error) {
	at := -1
	if err := c.Unpack("index?", &at); err != nil {
		return nil, err
	}
	if at < 0 {
		at += l.Len()
	}
	if at < 0 || at >= l.Len() {
		return nil, fmt.Errorf("the index is out of range for a list of %d items", l.Len())
	}
	return l.Remove(at), nil
}

func sortList(c *Call, l *value.List) (err error) {
	descending := false
	if err := c.Unpack("*", nil, "reverse?", &descending); err != nil {
		return err
	}
	l.Replace(slices.SortedStableFunc(slices.Values(l.Items()), func(a, b Value) int {
		if descending {
			a, b = b, a
		}
		order, failure := Compare(a, b)
		err = cmp.Or(err, failure)
		return order
	}))
	return cmp.Or(err, c.Renderer.budget.spend(l.Len()))
}

func sequenceIndex(c *Call, items []Value) (Value, error) {
	var item Value
	var bounds [3]Value
	if err := c.Unpack("value", &item, "start?", &bounds[0], "stop?", &bounds[1]); err != nil {
		return nil, err
	}
	within, err := indexes(len(items), bounds)
	if err != nil {
		return nil, err
	}
	at, err := indexOf(items[within.Start:max(within.Start, within.Stop)], item)
	if at < 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s is not in list", value.Repr(item)))
	}
	return within.Start + at, nil
}

func sequenceCount(c *Call, items []Value) (Value, error) {
	var item Value
	if err := c.Unpack("value", &item); err != nil {
		return nil, err
	}
	count := 0
	for _, candidate := range items {
		if same, err := Equal(item, candidate); err != nil {
			return nil, err
		} else if same {
			count++
		}
	}
	return count, nil
}

func dictMethod(name string) func(c *Call, m value.Mapping) (Value, error) {
	switch name {
	case "get":
		return dictGet
	case "keys":
		return func(c *Call, m value.Mapping) (Value, error) {
			return value.NewList(slices.Clone(m.Keys())...), c.Unpack()
		}
	case "values":
		return func(c *Call, m value.Mapping) (Value, error) {
			return listEntries(c, m, func(_, v Value) Value { return v })
		}
	case "items":
		return func(c *Call, m value.Mapping) (Value, error) {
			return listEntries(c, m, func(key, v Value) Value { return value.Tuple{key, v} })
		}
	case "copy":
		return func(c *Call, m value.Mapping) (Value, error) {
			dict, _ := AsDict(m)
			return dict.Clone(), cmp.Or(c.Unpack(), c.Renderer.budget.spend(dict.Len()))
		}
	case "fromkeys":
		return dictFromKeys
	case "update", "pop", "popitem", "setdefault", "clear":
		return func(c *Call, m value.Mapping) (Value, error) {
			if err := c.mayChange(m); err != nil {
				return nil, err
			}
			dict, _ := AsDict(m)
			return changeDict(c, dict, name)
		}
	}
	return nil
}

func listEntries(c *Call, m value.Mapping, as func(key, v Value) Value) (Value, error) {
	items := make([]Value, 0, m.Len())
	for key, v := range value.Items(m) {
		if err := Defined(v); err != nil && !isView(m) {
			return nil, err
		}
		items = append(items, as(key, v))
	}
	return value.NewList(items...), c.Unpack()
}

// keyAndDefault reads the arguments of get, pop and setdefault.
func keyAndDefault(c *Call) (key, fallback Value, err error) {
	if err = c.Unpack("key", &key, "default?", &fallback); err == nil {
		err = hashable(key)
	}
	return key, fallback, err
}

func dictGet(c *Call, m value.Mapping) (Value, error) {
	key, fallback, err := keyAndDefault(c)
	if err != nil {
		return nil, err
	}
	if v, ok := m.Lookup(value.Unmarked(key)); ok {
		return v, nil
	}
	return fallback, nil
}

func dictFromKeys(c *Call, _ value.Mapping) (Value, error) {
	var keys []Value
	var v Value
	err := c.Unpack("iterable", &keys, "value?", &v)
	dict := value.NewDict(len(keys))
	for _, key := range keys {
		if err := hashable(key); err != nil {
			return nil, err
		}
		dict.Set(key, v)
	}
	return dict, cmp.Or(err, c.Renderer.budget.spend(len(keys)))
}

func changeDict(c *Call, d *value.Dict, name string) (Value, error) {
	switch name {
	case "update":
		return nil, updateDict(c, d)
	case "clear":
		for _, key := range slices.Backward(d.Keys()) {
			d.Delete(key)
		}
		return nil, c.Unpack()
	case "popitem":
		if d.Len() == 0 {
			return nil, errors.New("the dict is empty")
		}
		key := d.LastKey()
		v, _ := d.Delete(key)
		return value.Tuple{key, v}, c.Unpack()
	}
	key, fallback, err := keyAndDefault(c)
	if err != nil {
		return nil, err
	}
	v, found := d.Lookup(key)
	switch {
	case name == "pop" && !found && len(c.Args) < 2:
		return nil, fmt.Errorf("there is no key %s", value.Repr(key))
	case name == "pop":
		d.Delete(key)
	case !found:
		if err := c.mayHold(d, fallback); err != nil {
			return nil, err
		}
		d.Set(key, fallback)
	}
	if !found {
		return fallback, nil
	}
	return v, nil
}

func updateDict(c *Call, d *value.Dict) error {
	other, err := dictFrom(c)
	if err != nil {
		return err
	}
	for key, v := range other.All() {
		if err := c.mayHold(d, v); err != nil {
			return err
		}
		d.Set(key, v)
	}
	return nil
}

// otherMethod finds the methods of tuples, numbers and dates.
func otherMethod(receiver Value, name string) func(c *Call) (Value, error) {
	switch v := receiver.(type) {
	case value.Date:
		return dateMethod(v, name)
	case value.Tuple:
		switch name {
		case "index":
			return func(c *Call) (Value, error) { return sequenceIndex(c, v) }
		case "count":
			return func(c *Call) (Value, error) { return sequenceCount(c, v) }
		}
	case float64:
		if name == "is_integer" {
			return gives(v == math.Trunc(v) && !math.IsInf(v, 0))
		}
	}
	if name == "bit_length" || name == "is_integer" {
		if n, ok := asBig(receiver); ok && name == "bit_length" {
			return gives(n.BitLen())
		} else if ok {
			return gives(true)
		}
	}
	return nil
}
