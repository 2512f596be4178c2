package filters

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/pyrandom"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func randomFilters() filterTable {
	return filterTable{
		"random":  shallow(random),
		"shuffle": shallow(shuffle),
	}
}

func generator(c *jinja.Call, seed Value) (pyrandom.Random, error) {
	if seed == nil {
		c.Unrepeatable()
	}
	return pyrandom.New(seed)
}

func random(c *jinja.Call, in Value) (Value, error) {
	var start, step int
	var seed Value
	if err := c.Unpack("start?", &start, "step?", &step, "seed?", &seed); err != nil {
		return nil, err
	}
	r, err := generator(c, seed)
	if err != nil {
		return nil, err
	}
	if end, ok := asBig(in); ok {
		return randomInRange(r, big.NewInt(int64(start)), end, big.NewInt(int64(cmp.Or(step, 1))))
	}
	items, err := jinja.Iterate(in)
	_, isDict := in.(value.Mapping)
	switch {
	case err != nil || isDict:
		return nil, mustBe("its input", "a list or an integer", in)
	case start != 0 || step != 0:
		return nil, errors.New("start and step can be used only with an integer")
	case len(items) == 0:
		return nil, errors.New("it can't choose from an empty list")
	}
	return items[r.Below(len(items))], nil
}

func randomInRange(r pyrandom.Random, start, end, step *big.Int) (Value, error) {
	count := new(big.Int).Sub(end, start)
	count.Add(count, step).Sub(count, big.NewInt(int64(step.Sign()))).Quo(count, step)
	if count.Sign() <= 0 {
		return nil, fmt.Errorf("there is no number from %v up to %v", start, end)
	}
	n := r.BelowBig(count)
	return value.Int(n.Mul(n, step).Add(n, start)), nil
}

func shuffle(c *jinja.Call, in Value) (Value, error) {
	var seed Value
	if err := c.Unpack("seed?", &seed); err != nil {
		return nil, err
	}
	if !isIterable(in) {
		return in, nil
	}
	items, err := definedItems(in)
	if !value.Truth(seed) {
		seed = nil
	}
	r, seedErr := generator(c, seed)
	if err = cmp.Or(err, seedErr); err != nil {
		return nil, err
	}
	items = slices.Clone(items)
	r.Shuffle(items)
	return listed(items, nil)
}
