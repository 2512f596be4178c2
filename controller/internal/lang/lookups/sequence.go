package lookups

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
)

// shortSequence is [start-]end[/stride][:format].
var shortSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\w+)-)?(\w+)(?:/(\w+))?(?::(.+))?$`)
})

func sequence(c *jinja.Call) ([]Value, error) {
	terms := c.Args
	if len(terms) == 0 && c.Kwargs.Len() > 0 {
		terms = []Value{""}
	}
	return eachTerm(terms, func(term string) ([]Value, error) {
		o := optionsOf(c, "start", "end", "stride", "format", "count")
		if parts := shortSequence().FindStringSubmatch(term); parts != nil {
			for i, part := range parts[1:] {
				if part != "" {
					o.set(o.known[i], part)
				}
			}
		} else if rest := o.takePairs(term); rest != "" {
			return nil, fmt.Errorf("%q is neither name=value nor [start-]end[/stride][:format]", rest)
		}
		if errors.Is(o.err, errNoOption) {
			return nil, o.err
		}
		return numbers(o)
	})
}

func numbers(o *options) ([]Value, error) {
	start, end, stride, count := o.integer("start", 1), o.integer("end", 0), o.integer("stride", 1), o.integer("count", 0)
	format := o.text("format", "%d")
	if o.has("count") {
		end = start + count*stride - 1
	}
	switch {
	case o.err != nil:
		return nil, o.err
	case !o.has("end") && !o.has("count"):
		return nil, errors.New("the sequence has no end; add one, as in end=10 or count=10")
	case o.has("end") && o.has("count"):
		return nil, errors.New("count and end exclude each other; remove one")
	case strings.Count(format, "%") != 1:
		return nil, fmt.Errorf("the format %s must have just one %%, as in web%%02d", format)
	case stride == 0 || o.has("count") && count == 0:
		return nil, nil
	case stride > 0 && end < start:
		return nil, errors.New("end is below start; to count down, set a negative stride")
	case stride < 0 && end > start:
		return nil, errors.New("end is above start; to count up, set a positive stride")
	case (float64(end)-float64(start))/float64(stride) >= maxMade:
		return nil, fmt.Errorf("the sequence is longer than the limit of %d items", maxMade)
	}
	items := make([]Value, max(0, (end-start)/stride+1))
	for i := range items {
		text, err := jinja.Mod(format, start+i*stride)
		if err != nil {
			return nil, err
		}
		items[i] = text
	}
	return items, nil
}
