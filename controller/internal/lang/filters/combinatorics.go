package filters

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func combinatoricFilters() filterTable {
	return filterTable{
		"zip":          onItems(zip),
		"zip_longest":  onItems(zipLongest),
		"product":      onItems(product),
		"permutations": onItems(permutations),
		"combinations": onItems(combinations),
	}
}

// allLists returns the items of the input and of each further argument.
func allLists(first, others []Value) ([][]Value, error) {
	lists, err := mapItems(others, definedItems)
	return append([][]Value{first}, lists...), err
}

func byLength(a, b []Value) int { return len(a) - len(b) }

func zip(c *jinja.Call, items []Value) (Value, error) {
	var others []Value
	var sameLength bool
	if err := c.Unpack("*", &others, "strict?", &sameLength); err != nil {
		return nil, err
	}
	lists, err := allLists(items, others)
	rows := ZipLongest(lists, nil)
	shortest := len(slices.MinFunc(lists, byLength))
	if err == nil && sameLength && shortest != len(rows) {
		err = fmt.Errorf("the lists differ in length, from %d to %d", shortest, len(rows))
	}
	return listed(rows[:shortest], err)
}

func zipLongest(c *jinja.Call, items []Value) (Value, error) {
	var others []Value
	var filler Value
	if err := c.Unpack("*", &others, "fillvalue?", &filler); err != nil {
		return nil, err
	}
	lists, err := allLists(items, others)
	return listed(ZipLongest(lists, filler), err)
}

// ZipLongest returns a tuple of the first items of one or more lists, one of the second items, and so on.
func ZipLongest(lists [][]Value, filler Value) []Value {
	rows := make([]Value, len(slices.MaxFunc(lists, byLength)))
	for i := range rows {
		row := make(value.Tuple, len(lists))
		for j, list := range lists {
			if row[j] = filler; i < len(list) {
				row[j] = list[i]
			}
		}
		rows[i] = row
	}
	return rows
}

func product(c *jinja.Call, items []Value) (Value, error) {
	var others []Value
	times := 1
	if err := c.Unpack("*", &others, "repeat?", &times); err != nil {
		return nil, err
	}
	lists, err := allLists(items, others)
	if err != nil {
		return nil, err
	}
	if times < 0 || times > maxMade/len(lists) {
		return nil, fmt.Errorf("repeat must be from 0 to %d", maxMade/len(lists))
	}
	return listed(Product(slices.Repeat(lists, times)))
}

// Product returns a tuple for each way to take one item from each list.
func Product(lists [][]Value) ([]Value, error) {
	count := 1
	for _, list := range lists {
		count = min(count*len(list), maxMade+1)
	}
	if err := withinLimit(count * len(lists)); err != nil {
		return nil, err
	}
	rows := make([]Value, count)
	for i := range rows {
		row, rest := make(value.Tuple, len(lists)), i
		for j, list := range slices.Backward(lists) {
			row[j], rest = list[rest%len(list)], rest/len(list)
		}
		rows[i] = row
	}
	return rows, nil
}

func permutations(c *jinja.Call, items []Value) (Value, error) {
	size := len(items)
	if err := c.Unpack("r?", &size); err != nil {
		return nil, err
	}
	return listed(selections(items, size, true))
}

func combinations(c *jinja.Call, items []Value) (Value, error) {
	var size int
	if err := c.Unpack("r", &size); err != nil {
		return nil, err
	}
	return listed(selections(items, size, false))
}

// selections returns a tuple for each way to pick size items, in any order or only in their own.
func selections(items []Value, size int, anyOrder bool) ([]Value, error) {
	if size < 0 {
		return nil, errors.New("the size can't be negative")
	}
	if size > len(items) {
		return nil, nil
	}
	count, factors := 1, size
	if !anyOrder {
		factors = min(size, len(items)-size)
	}
	for i := 0; i < factors && count <= maxMade; i++ {
		if count *= len(items) - i; !anyOrder {
			count /= i + 1
		}
	}
	if err := withinLimit(min(count, maxMade+1) * size); err != nil {
		return nil, err
	}
	rows, taken := make([]Value, 0, count), make([]bool, len(items))
	var extend func(row value.Tuple, from int)
	extend = func(row value.Tuple, from int) {
		if len(row) == size {
			rows = append(rows, slices.Clone(row))
			return
		}
		end := len(items) - (size - len(row)) + 1
		if anyOrder {
			from, end = 0, len(items)
		}
		for i := from; i < end; i++ {
			if !taken[i] {
				taken[i] = true
				extend(append(row, items[i]), i+1)
				taken[i] = false
			}
		}
	}
	extend(make(value.Tuple, 0, size), 0)
	return rows, nil
}
