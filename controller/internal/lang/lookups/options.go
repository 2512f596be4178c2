package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// options reads a lookup's options. They may come as text, from a term such as
// "length=12", so each is converted. The first failure is kept in err.
type options struct {
	known  []string
	values *value.Dict
	err    error
}

// optionsOf takes the keywords of a call. Ansible lets unknown ones pass, so they only get a warning.
func optionsOf(c *jinja.Call, known ...string) *options {
	for name := range c.Kwargs.All() {
		if !slices.Contains(known, value.Str(name)) {
			c.Warn("the lookup '%s' has no option '%s', so it has no effect", c.Name, name)
		}
	}
	return &options{known: known, values: c.Kwargs.Clone()}
}

// takePairs sets the options that text gives as name=value, and returns its other words.
func (o *options) takePairs(text string) (rest string) {
	pairs, err := playbook.KeyValues(text, diag.Pos{})
	o.fail(err)
	for name, v := range pairs.All() {
		// Str keeps anything that looks like a template as text.
		if name == playbook.RawParams {
			rest = value.Str(v)
		} else {
			o.set(value.Str(name), value.Str(v))
		}
	}
	return rest
}

var errNoOption = errors.New("is not a valid option")

func (o *options) set(name string, v Value) {
	if !slices.Contains(o.known, name) {
		o.fail(fmt.Errorf("'%s' %w; the options are %s", name, errNoOption, strings.Join(o.known, ", ")))
	}
	o.values.Set(name, v)
}

func (o *options) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *options) has(name string) bool { return o.values.Value(name) != nil }

func (o *options) text(name, fallback string) string {
	if !o.has(name) {
		return fallback
	}
	text, err := jinja.Text(o.values.Value(name))
	o.fail(err)
	return text
}

func (o *options) choice(name, fallback string, others ...string) string {
	text := o.text(name, fallback)
	if text != fallback && !slices.Contains(others, text) {
		o.fail(fmt.Errorf("the option '%s' must be one of %s, %s, not %q", name, fallback, strings.Join(others, ", "), text))
	}
	return text
}

func (o *options) flag(name string, fallback bool) bool {
	if !o.has(name) {
		return fallback
	}
	result, ok := value.Boolean(o.values.Value(name))
	if !ok {
		o.fail(fmt.Errorf("the option '%s' must be true or false, not %q", name, o.text(name, "")))
	}
	return result
}

func (o *options) integer(name string, fallback int) int {
	if !o.has(name) {
		return fallback
	}
	text := o.text(name, "")
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0"))
	if err != nil {
		o.fail(fmt.Errorf("the option '%s' has an invalid value: it must be a whole number, not %q", name, text))
	}
	return n
}

// list reads a list, or text with commas between the items.
func (o *options) list(name string) (texts []string) {
	items, isList := value.Sequence(o.values.Value(name))
	if !isList && o.has(name) {
		for item := range strings.SplitSeq(o.text(name, ""), ",") {
			texts = append(texts, strings.TrimSpace(item))
		}
	}
	for _, item := range items {
		texts = append(texts, value.Str(item))
	}
	return texts
}

func (o *options) dict(name string) *value.Dict {
	dict, ok := jinja.AsDict(o.values.Value(name))
	if !ok && o.has(name) {
		o.fail(mustBe("the option '"+name+"'", "a dict", o.values.Value(name)))
	}
	return dict
}
