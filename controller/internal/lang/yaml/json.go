package yaml

import (
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// The keys under which Ansible's JSON carries what YAML says with a tag.
const (
	UnsafeKey = "__ansible_unsafe"
	VaultKey  = "__ansible_vault"
)

// ParseJSON is Parse for a text that must be JSON. Positions name only the file.
func (p Parser) ParseJSON(data []byte, path string) (value.Value, error) {
	v, err := pyjson.Parse(data, jsonBuilder{p, diag.Pos{File: path}})
	if syntax, ok := errors.AsType[*pyjson.SyntaxError](err); ok {
		return nil, diag.Errorf(diag.Pos{File: path, Line: syntax.Line, Col: syntax.Col}, "invalid JSON: %s", syntax.Msg)
	}
	return value.Freeze(jsonBuilder{p, diag.Pos{File: path}}.item(v)), diag.At(diag.Pos{File: path}, err)
}

type jsonBuilder struct {
	Parser
	pos diag.Pos
}

// literal is text on its way up to its container, which must not make it a template.
type literal string

func (b jsonBuilder) item(v any) value.Value {
	switch v := v.(type) {
	case string:
		return value.Authored(v, b.pos)
	case literal:
		return value.MarkUnsafe(string(v))
	}
	return v
}

func (b jsonBuilder) Object(pairs []any) any {
	if len(pairs) == 2 {
		if text, ok := pairs[1].(string); ok && pairs[0] == UnsafeKey {
			return literal(text)
		} else if ok && pairs[0] == VaultKey {
			return b.vaulted(text, b.pos)
		}
	}
	dict := value.NewDict(len(pairs) / 2)
	dict.Pos = b.pos
	for i := 0; i < len(pairs); i += 2 {
		item := b.item(pairs[i+1])
		dict.Set(pairs[i], item)
		dict.Unsafe = dict.Unsafe || value.HoldsUnsafe(item)
	}
	return dict
}

func (b jsonBuilder) Array(items []any) any {
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = b.item(item)
	}
	list := value.NewList(values...)
	list.Pos = b.pos
	list.Unsafe = slices.ContainsFunc(values, value.HoldsUnsafe)
	return list
}
