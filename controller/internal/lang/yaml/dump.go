package yaml

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// DumpLayout says which lists and dicts are written on one line, in brackets.
type DumpLayout int

// The layouts are PyYAML's default_flow_style: false, none and true.
const (
	DumpBlock DumpLayout = iota
	DumpFlowLeaves
	DumpFlow
)

// DumpOptions are the options of PyYAML's dump.
type DumpOptions struct {
	Layout DumpLayout
	// Indent is from 2 to 9; anything else means 2.
	Indent int
	// Width is the column past which lines are folded: 80 if zero, none if negative.
	Width    int
	SortKeys bool
	// Style is one of ' " | > to write every scalar that way, or zero.
	Style                      byte
	Canonical                  bool
	ExplicitStart, ExplicitEnd bool
	// Version, such as "1.1", adds a %YAML directive.
	Version   string
	LineBreak string
	// MarkUnsafe tags text that would be read back as a template. PyYAML has no such option.
	MarkUnsafe bool
	// Blocks writes text of several lines under a |. PyYAML has no such option either.
	Blocks bool
}

// Dump writes v byte for byte as Ansible does, which is through libyaml.
func Dump(v value.Value, options DumpOptions) (string, error) {
	tree := dumpTree{DumpOptions: &options, seen: map[value.Value]*dumpNode{}}
	root, err := tree.node(v, 0, true)
	if err != nil {
		return "", err
	}
	return newEmitter(&options).document(root), nil
}

const dumpMaxNodes = 4 << 20

type dumpKind string

// The kinds are named as YAML's tags are.
const (
	dumpMap    dumpKind = "map"
	dumpSeq    dumpKind = "seq"
	dumpString dumpKind = "str"
	dumpVault  dumpKind = "vault"
)

// dumpNode is a value that is ready to be written.
type dumpNode struct {
	unsafe   bool
	kind     dumpKind
	text     string
	children []*dumpNode // For a map, keys and values in turn.
	anchor   string
	written  bool
}

func (n *dumpNode) isCollection() bool { return n.kind == dumpMap || n.kind == dumpSeq }

type dumpTree struct {
	*DumpOptions
	seen    map[value.Value]*dumpNode
	anchors int
	nodes   int
}

// node converts v. A list or dict that a template put in two places is written
// once and then referred to. What a file or a variable repeats is written in
// full, so mayAlias is off inside those.
func (t *dumpTree) node(v value.Value, depth int, mayAlias bool) (*dumpNode, error) {
	if depth > pyjson.MaxDepth {
		return nil, fmt.Errorf("the value holds itself, or is nested deeper than the limit of %d levels", pyjson.MaxDepth)
	}
	switch v := v.(type) {
	case string, *value.Template:
		if ciphertext, ok := Ciphertext(value.Str(v)); ok {
			return &dumpNode{kind: dumpVault, text: ciphertext}, nil
		}
		text, literal := v.(string)
		return &dumpNode{kind: dumpString, text: value.Str(v), unsafe: t.MarkUnsafe && literal && value.HasJinja(text)}, nil
	case nil:
		return &dumpNode{kind: "null", text: "null"}, nil
	case bool:
		return &dumpNode{kind: "bool", text: strconv.FormatBool(v)}, nil
	case int, *big.Int:
		return &dumpNode{kind: "int", text: value.Str(v)}, nil
	case float64:
		return &dumpNode{kind: "float", text: dumpFloat(v)}, nil
	case value.Date:
		return &dumpNode{kind: "timestamp", text: value.Str(v)}, nil
	case *value.List, *value.Dict:
		if n := t.seen[v]; n != nil && mayAlias {
			if n.anchor == "" {
				t.anchors++
				n.anchor = fmt.Sprintf("id%03d", t.anchors)
			}
			return n, nil
		}
		n, err := t.collection(v, depth, mayAlias && dumpIsFromTemplate(v))
		if mayAlias {
			t.seen[v] = n
		}
		return n, err
	case value.Tuple, value.Mapping:
		return t.collection(v, depth, false)
	case *value.Undefined:
		return nil, v.Err
	}
	return nil, fmt.Errorf("a value of type %s can't be written as YAML", value.TypeName(v))
}

func dumpIsFromTemplate(v value.Value) bool {
	if list, ok := v.(*value.List); ok {
		return !list.Frozen() && list.Pos == diag.Pos{}
	}
	dict, ok := v.(*value.Dict)
	return ok && !dict.Frozen() && dict.Pos == diag.Pos{}
}

func (t *dumpTree) collection(v value.Value, depth int, mayAlias bool) (_ *dumpNode, err error) {
	n := &dumpNode{kind: dumpSeq}
	items, _ := value.Sequence(v)
	if m, ok := v.(value.Mapping); ok {
		n.kind, items = dumpMap, t.pairs(m)
	}
	if t.nodes += len(items); t.nodes > dumpMaxNodes {
		return nil, fmt.Errorf("the value holds more than the limit of %d items", dumpMaxNodes)
	}
	n.children = make([]*dumpNode, len(items))
	for i, item := range items {
		if n.children[i], err = t.node(item, depth+1, mayAlias); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (t *dumpTree) pairs(m value.Mapping) []value.Value {
	keys := m.Keys()
	if t.SortKeys {
		dumpSort(keys)
	}
	pairs := make([]value.Value, 0, 2*len(keys))
	for _, key := range keys {
		item, _ := m.Lookup(key)
		pairs = append(pairs, key, item)
	}
	return pairs
}

// dumpSort sorts keys, unless they are of kinds that Python can't compare.
func dumpSort(keys []value.Value) {
	number := func(key value.Value) float64 {
		switch key := value.HashKey(key).(type) {
		case int:
			return float64(key)
		case float64:
			return key
		}
		return math.NaN()
	}
	switch {
	case !slices.ContainsFunc(keys, func(key value.Value) bool { return value.TypeName(key) != value.TypeName(keys[0]) }) &&
		!slices.ContainsFunc(keys, func(key value.Value) bool { return !math.IsNaN(number(key)) }):
		slices.SortFunc(keys, func(a, b value.Value) int { return cmp.Compare(value.Str(a), value.Str(b)) })
	case !slices.ContainsFunc(keys, func(key value.Value) bool { return math.IsNaN(number(key)) }):
		slices.SortStableFunc(keys, func(a, b value.Value) int { return cmp.Compare(number(a), number(b)) })
	}
}

func dumpFloat(f float64) string {
	text := value.Str(f)
	switch {
	case math.IsNaN(f):
		return ".nan"
	case math.IsInf(f, 0):
		return strings.Replace(text, "inf", ".inf", 1)
	case !strings.Contains(text, "."):
		// YAML 1.1 reads 1e+20 as a string.
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}
