package jinja

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// quotedTemplate is a string constant that holds Jinja. Ansible renders it if it reaches a lookup's terms
// unchanged. Drover renders only one that is written there, and refuses one that comes another way.
type quotedTemplate struct{ *constant }

// textID tells a string from an equal one that came from elsewhere.
type textID struct {
	start  *byte
	length int
}

func idOf(text string) textID { return textID{unsafe.StringData(text), len(text)} }

func (e quotedTemplate) eval(f *frame) (Value, error) {
	b := f.renderer.budget
	if b.quoted == nil {
		b.quoted = map[textID]bool{}
	}
	b.quoted[idOf(value.Str(e.value))] = true
	return e.value, nil
}

var errQuotedTerm = errors.New("a term holds {{ }} that was written in quotes elsewhere, which Ansible would render: " +
	"write the expression without quotes and braces, or add ~ '' to keep it as text")

func (b *budget) refuseQuoted(terms []Value) error {
	if b.quoted == nil {
		return nil
	}
	isQuoted := func(v Value) bool {
		text, ok := v.(string)
		return ok && b.quoted[idOf(text)]
	}
	return b.walk(value.Tuple(terms), 0, func(v Value) error {
		items, _ := value.Sequence(v)
		if dict, ok := v.(*value.Dict); ok {
			for _, item := range dict.All() {
				items = append(items, item)
			}
		}
		if slices.ContainsFunc(items, isQuoted) {
			return errQuotedTerm
		}
		return nil
	})
}
