package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/filters"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/pyrandom"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

// spread puts the items of each list among the terms in that list's place.
func spread(terms []Value) []Value {
	all := make([]Value, 0, len(terms))
	for _, term := range terms {
		if items, ok := value.Sequence(term); ok {
			all = append(all, items...)
		} else {
			all = append(all, term)
		}
	}
	return all
}

func indexedItems(terms []Value) ([]Value, error) {
	items := spread(terms)
	for i, item := range items {
		items[i] = value.Tuple{i, item}
	}
	return items, nil
}

func dict(terms []Value) ([]Value, error) {
	var entries []Value
	for _, term := range terms {
		m, ok := term.(value.Mapping)
		if !ok {
			return nil, fmt.Errorf("it expects a dictionary: %w", mustBe("each term", "a dict", term))
		}
		for key, v := range value.Items(m) {
			entries = append(entries, value.DictOf("key", key, "value", v))
		}
	}
	return entries, nil
}

func randomChoice(terms []Value) ([]Value, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	return []Value{terms[pyrandom.System().Below(len(terms))]}, nil
}

func nested(terms []Value) ([]Value, error) { return rowsOf("nested", terms, filters.Product) }

func together(terms []Value) ([]Value, error) {
	return rowsOf("together", terms, func(lists [][]Value) ([]Value, error) { return filters.ZipLongest(lists, nil), nil })
}

// rowsOf combines the terms, each of which is a list, into flat rows.
func rowsOf(name string, terms []Value, combine func(lists [][]Value) ([]Value, error)) (rows []Value, err error) {
	if len(terms) == 0 {
		return nil, fmt.Errorf("with_%s was given no list", name)
	}
	lists := make([][]Value, len(terms))
	for i, term := range terms {
		if lists[i], err = jinja.Iterate(term); err != nil {
			return nil, mustBe("each term", "a list", term)
		}
	}
	rows, err = combine(lists)
	for i, row := range rows {
		items, _ := value.Sequence(row)
		rows[i] = value.NewList(spread(items)...)
	}
	return rows, err
}

const subelementsTerms = "first a dict or a list of dicts, second a string that names a list in each, and optionally {skip_missing: true}"

func subelements(terms []Value) ([]Value, error) {
	if len(terms) < 2 || len(terms) > 3 {
		return nil, errors.New("it expects a list of two or three terms: " + subelementsTerms)
	}
	path, ok := terms[1].(string)
	if !ok {
		return nil, fmt.Errorf("%w; it takes %s", mustBe("the second term", "the name of a key", terms[1]), subelementsTerms)
	}
	flags := options{values: value.NewDict(0)}
	if len(terms) == 3 {
		if flags.values, ok = jinja.AsDict(terms[2]); !ok {
			return nil, mustBe("the optional third item", "a dict such as {skip_missing: true}", terms[2])
		}
	}
	skipMissing := flags.flag("skip_missing", false)
	parents, err := parentsOf(terms[0])
	if err = cmp.Or(err, flags.err); err != nil {
		return nil, err
	}
	var rows []Value
	for _, parent := range parents {
		if wasSkipped(parent) {
			continue
		}
		rest, children, err := takeList(parent, strings.Split(path, "."))
		if err != nil && (!skipMissing || !errors.Is(err, errNoKey)) {
			return nil, err
		}
		for _, child := range children {
			rows = append(rows, value.Tuple{rest, child})
		}
	}
	return rows, nil
}

// wasSkipped reports whether v is the registered result of a task that did not run.
func wasSkipped(v Value) bool {
	result, _ := v.(*value.Dict)
	return value.Truth(result.Value("skipped"))
}

func parentsOf(term Value) (parents []Value, err error) {
	if items, ok := value.Sequence(term); ok || wasSkipped(term) {
		return items, nil
	}
	m, ok := term.(value.Mapping)
	if !ok {
		return nil, fmt.Errorf("%w; it takes %s", mustBe("the first term", "a list or a dict", term), subelementsTerms)
	}
	for _, parent := range value.Items(m) {
		parents = append(parents, parent)
	}
	return parents, nil
}

var errNoKey = errors.New("add {skip_missing: true} as a third term to leave such items out")

// takeList returns the list that path leads to, and a copy of holder without it.
func takeList(holder Value, path []string) (*value.Dict, []Value, error) {
	d, ok := jinja.AsDict(holder)
	if !ok {
		return nil, nil, mustBe("each item", "a dict", holder)
	}
	rest := d.Clone()
	inner, found := rest.Get(path[0])
	if err := jinja.Defined(inner); err != nil {
		return nil, nil, err
	}
	if !found {
		return nil, nil, fmt.Errorf("could not find '%s' key in iterated item; %w", path[0], errNoKey)
	}
	if _, isDict := inner.(value.Mapping); len(path) > 1 && !isDict {
		return nil, nil, fmt.Errorf("'%s' should point to a dictionary, not %s; %w", path[0], value.TypeName(inner), errNoKey)
	}
	if len(path) > 1 {
		innerRest, list, err := takeList(inner, path[1:])
		rest.Set(path[0], innerRest)
		return rest, list, err
	}
	list, ok := value.Sequence(inner)
	if !ok {
		return nil, nil, fmt.Errorf("'%s' should point to a list, not %s", path[0], value.TypeName(inner))
	}
	rest.Delete(path[0])
	return rest, list, nil
}
