package filters

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyjson"
)

func sequenceFilters() filterTable {
	return filterTable{
		"length":  shallow(length),
		"count":   shallow(length),
		"list":    onItems(plain(newList)),
		"first":   shallow(func(c *jinja.Call, in Value) (Value, error) { return endItem(c, in, 0) }),
		"last":    keepsMark(shallow(func(c *jinja.Call, in Value) (Value, error) { return endItem(c, in, -1) })),
		"reverse": keepsMark(shallow(reverse)),
		"batch":   onItems(batch),
		"slice":   onItems(columns),
		"flatten": onItems(flatten),
		"sum":     onItems(sum),
	}
}

func newList(items []Value) *value.List { return value.NewList(slices.Clone(items)...) }

func length(c *jinja.Call, in Value) (Value, error) {
	if err := c.Unpack(); err != nil {
		return nil, err
	}
	return c.Len(in)
}

// endItem is the first item for index 0, and the last for -1. It resolves no other item of a list.
func endItem(c *jinja.Call, in Value, index int) (Value, error) {
	if err := c.Unpack(); err != nil {
		return nil, err
	}
	if list, ok := in.(*value.List); ok && list.Len() > 0 {
		return list.At((index + list.Len()) % list.Len()), nil
	}
	if text, ok := in.(string); ok && text != "" {
		return c.GetItem(in, index), nil
	}
	items, err := jinja.Iterate(in)
	if len(items) == 0 {
		return c.Undefined("no %s item, as the sequence is empty", c.Name), err
	}
	return items[(index+len(items))%len(items)], nil
}

func reverse(c *jinja.Call, in Value) (Value, error) {
	items, err := definedItems(in)
	if err = cmp.Or(err, c.Unpack()); err != nil {
		return nil, err
	}
	items = slices.Clone(items)
	slices.Reverse(items)
	if _, isText := in.(string); isText {
		characters, err := mapItems(items, asString)
		return strings.Join(characters, ""), err
	}
	return listed(items, nil)
}

func batch(c *jinja.Call, items []Value) (Value, error) {
	var size int
	var filler Value
	if err := c.Unpack("linecount", &size, "fill_with?", &filler); err != nil {
		return nil, err
	}
	if size < 1 {
		return nil, errors.New("a batch must have at least one item")
	}
	rows := value.NewList()
	for chunk := range slices.Chunk(items, size) {
		row := newList(chunk)
		if filler != nil {
			if err := withinLimit(size); err != nil {
				return nil, err
			}
			row.Append(slices.Repeat([]Value{filler}, size-len(chunk))...)
		}
		rows.Append(row)
	}
	return rows, nil
}

func columns(c *jinja.Call, items []Value) (Value, error) {
	var count int
	var filler Value
	if err := c.Unpack("slices", &count, "fill_with?", &filler); err != nil {
		return nil, err
	}
	if count < 1 || count > maxMade {
		return nil, fmt.Errorf("the number of slices must be from 1 to the limit of %d", maxMade)
	}
	size, longer := len(items)/count, len(items)%count
	all := make([]Value, count)
	for i := range all {
		column := newList(items[i*size+min(i, longer) : (i+1)*size+min(i+1, longer)])
		if filler != nil && i >= longer {
			column.Append(filler)
		}
		all[i] = column
	}
	return listed(all, nil)
}

func flatten(c *jinja.Call, items []Value) (Value, error) {
	var levels Value
	skipNulls := true
	if err := c.Unpack("levels?", &levels, "skip_nulls?", &skipNulls); err != nil {
		return nil, err
	}
	limit := math.MaxInt
	if levels != nil {
		var ok bool
		if limit, ok = jinja.AsInt(levels); !ok {
			return nil, mustBe("the argument 'levels'", "an integer", levels)
		}
	}
	flat := make([]Value, 0, len(items))
	var add func(items []Value, depth int) error
	add = func(items []Value, depth int) (err error) {
		if depth > pyjson.MaxDepth {
			return errors.New("the list holds itself, or is nested too deeply")
		}
		for i := 0; err == nil && i < len(items); i++ {
			item := items[i]
			if inner, ok := nestedItems(item); ok && depth < limit {
				err = cmp.Or(add(inner, depth+1), withinLimit(len(flat)))
			} else if !skipNulls || !isNullWord(item) {
				flat, err = append(flat, item), jinja.Defined(item)
			}
		}
		return err
	}
	err := add(items, 0)
	return listed(flat, err)
}

// isNullWord reports whether v is none, or a string that Ansible takes for it.
func isNullWord(v Value) bool {
	v = value.Unmarked(v)
	return v == nil || v == "None" || v == "null"
}

// nestedItems returns the items of a list, tuple or range.
func nestedItems(v Value) ([]Value, bool) {
	if _, ok := v.(jinja.Range); ok {
		items, err := jinja.Iterate(v)
		return items, err == nil
	}
	return value.Sequence(v)
}

func sum(c *jinja.Call, items []Value) (Value, error) {
	var attribute, total Value = nil, 0
	if err := c.Unpack("attribute?", &attribute, "start?", &total); err != nil {
		return nil, err
	}
	terms, err := parseAttribute(c, attribute).ofEach(items)
	if err != nil {
		return nil, err
	}
	switch start := total.(type) {
	case string:
		return nil, errors.New("it can't add strings; use join")
	case *value.List:
		return concatenate(start, terms)
	}
	lost := 0.0 // What rounding has dropped so far. Python adds it back at the end.
	for _, term := range terms {
		a, totalIsFloat := total.(float64)
		if b, termIsFloat := term.(float64); totalIsFloat && termIsFloat {
			if math.Abs(a) < math.Abs(b) {
				a, b = b, a
			}
			lost += a - (a + b) + b
		}
		if total, err = jinja.Add(total, term); err != nil {
			return nil, err
		}
	}
	if f, ok := total.(float64); ok && !math.IsNaN(lost) && !math.IsInf(lost, 0) {
		return f + lost, nil
	}
	return total, nil
}

func concatenate(start *value.List, lists []Value) (Value, error) {
	all := start
	for _, item := range lists {
		list, ok := item.(*value.List)
		if !ok {
			return nil, mustBe("what is added to a list", "a list", item)
		}
		sum, ok := all.Continued(list)
		if !ok {
			sum = all.Plus(list)
		}
		all = sum
	}
	return all, nil
}
