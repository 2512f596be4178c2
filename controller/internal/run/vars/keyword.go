package vars

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// Keywords renders the keywords of a play or task. After a failure each method
// gives its fallback, and Err holds the first error.
type Keywords struct {
	Renderer *jinja.Renderer
	Err      error
}

func (k *Keywords) fail(pos diag.Pos, err error) {
	if k.Err == nil {
		k.Err = diag.At(pos, err)
	}
}

// Value is the rendered setting, or nil if it is unset or omitted.
func (k *Keywords) Value(s playbook.Setting) value.Value {
	v, err := k.Renderer.Resolve(s.Value)
	if err != nil {
		k.fail(s.Pos, err)
		return nil
	}
	if _, omitted := v.(value.Omit); !omitted {
		return v
	}
	if s.Outer == nil {
		return nil
	}
	return k.Value(*s.Outer)
}

func (k *Keywords) wrong(s playbook.Setting, want string, v value.Value) {
	k.fail(s.Pos, diag.Errorf(s.Pos, "this must be %s, but is the %s %s", want, value.TypeName(v), value.Repr(v)))
}

// Bool reads a yes-or-no keyword.
func (k *Keywords) Bool(s playbook.Setting, fallback bool) bool {
	v := k.Value(s)
	if v == nil {
		return fallback
	}
	yes, ok := value.Boolean(v)
	if !ok {
		k.wrong(s, "true or false", v)
		return fallback
	}
	return yes
}

// Text reads a keyword as a string.
func (k *Keywords) Text(s playbook.Setting, fallback string) string {
	if v := k.Value(s); v != nil {
		return value.Str(v)
	}
	return fallback
}

// Number reads a numeric keyword, which may be written as a percentage.
func (k *Keywords) Number(s playbook.Setting, fallback float64) float64 {
	v := k.Value(s)
	if v == nil {
		return fallback
	}
	n, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(value.Str(v)), "%"), 64)
	if err != nil || math.IsNaN(n) {
		k.wrong(s, "a number", v)
		return fallback
	}
	return n
}

// Int reads a whole number.
func (k *Keywords) Int(s playbook.Setting, fallback int) int {
	return int(k.Number(s, float64(fallback)))
}

// Seconds reads a length of time.
func (k *Keywords) Seconds(s playbook.Setting, fallback time.Duration) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(k.Number(s, fallback.Seconds()), century) * float64(time.Second))
}

// List reads a keyword that is one item or a list of them.
func (k *Keywords) List(s playbook.Setting) []value.Value {
	v := k.Value(s)
	if items, isList := value.Sequence(v); isList || v == nil {
		return items
	}
	return []value.Value{v}
}

// Dict reads a keyword that must be a mapping, or nothing.
func (k *Keywords) Dict(s playbook.Setting) *value.Dict {
	v := k.Value(s)
	dict, ok := v.(*value.Dict)
	if !ok && v != nil {
		k.wrong(s, "a dict", v)
	}
	return dict
}

// Title renders the name of a play or task. A name that can't be rendered is shown as written.
func Title(r *jinja.Renderer, raw value.Value) string {
	if rendered, err := r.Resolve(raw); err == nil {
		return value.Str(rendered)
	}
	return value.Str(raw)
}
