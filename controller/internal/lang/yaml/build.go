package yaml

import (
	"slices"

	goyaml "go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// builder turns the parser's nodes into values.
type builder struct {
	Parser
	path     string
	data     []byte
	lines    [][]byte // Of data, once they are needed.
	authored bool     // The text is the user's own, so it may hold templates.
	unsafe   bool     // Inside !unsafe.

	anchors map[string]*anchor
	depth   int
	deepest int
	size    int // Of all that was built, with aliases written out.
	aliased int
}

type anchor struct {
	node         *goyaml.Node
	value        value.Value
	size, height int
	done         bool
}

func (b *builder) pos(n *goyaml.Node) diag.Pos {
	return diag.Pos{File: b.path, Line: n.Line, Col: n.Column}
}

func (b *builder) errorf(n *goyaml.Node, format string, args ...any) *diag.Error {
	return placed(b.pos(n), format, args...)
}

// placed keeps the line in the message where there is no file to go with it.
func placed(pos diag.Pos, format string, args ...any) *diag.Error {
	if pos.File == "" && pos.Line > 0 {
		return diag.Errorf(diag.Pos{}, "line %d, column %d: "+format, append([]any{pos.Line, pos.Col}, args...)...)
	}
	return diag.Errorf(pos, format, args...)
}

func (b *builder) document(n *goyaml.Node) (value.Value, error) {
	if len(n.Content) == 0 {
		return nil, nil
	}
	b.anchors = map[string]*anchor{}
	return b.build(n.Content[0])
}

func (b *builder) build(n *goyaml.Node) (value.Value, error) {
	if n.Kind == goyaml.AliasNode {
		return b.alias(n)
	}
	if n.Anchor == "" {
		return b.construct(n)
	}
	if first := b.anchors[n.Anchor]; first != nil {
		return nil, b.errorf(n, "the anchor &%s is already defined on line %d", n.Anchor, first.node.Line).
			WithHint("give each anchor a name of its own")
	}
	a := &anchor{node: n}
	b.anchors[n.Anchor] = a
	size, deepest := b.size, b.deepest
	b.deepest = b.depth
	v, err := b.construct(n)
	a.value, a.size, a.height, a.done = v, b.size-size, b.deepest-b.depth, true
	b.deepest = max(b.deepest, deepest)
	return v, err
}

// alias shares the anchor's value, but counts it as a copy: whatever walks the
// result will meet it once for each alias.
func (b *builder) alias(n *goyaml.Node) (value.Value, error) {
	a := b.anchors[n.Value]
	switch {
	case a == nil:
		return nil, b.errorf(n, "the alias *%s has no anchor before it in this document", n.Value)
	case !a.done:
		return nil, b.errorf(n, "the alias *%s is inside its own anchor, so the value would never end", n.Value)
	}
	b.size += a.size
	if b.aliased += a.size; b.aliased > MaxAliased {
		return nil, b.errorf(n, "the aliases in this document expand past the limit of %d values", MaxAliased)
	}
	if err := b.reach(n, b.depth+a.height); err != nil {
		return nil, err
	}
	if b.unsafe && b.authored {
		return asUnsafe(a.value), nil
	}
	return a.value, nil
}

func (b *builder) reach(n *goyaml.Node, depth int) error {
	if b.deepest = max(b.deepest, depth); depth > MaxDepth {
		return b.errorf(n, "the document is nested deeper than the limit of %d levels", MaxDepth)
	}
	return nil
}

func asUnsafe(v value.Value) value.Value {
	switch v := v.(type) {
	case string, *value.Template:
		return value.MarkUnsafe(value.Str(v))
	case *value.List:
		list := value.NewList()
		list.Unsafe = true
		for _, item := range v.Items() {
			list.Append(asUnsafe(item))
		}
		return list
	case *value.Dict:
		dict := value.NewDict(v.Len())
		dict.Unsafe = true
		for key, item := range v.All() {
			dict.Set(key, asUnsafe(item))
		}
		return dict
	}
	return v
}

// explicitTag is the tag that the text gives, not the one that the parser guessed.
func explicitTag(n *goyaml.Node) string {
	if n.Style&goyaml.TaggedStyle == 0 {
		return ""
	}
	return n.Tag
}

func (b *builder) construct(n *goyaml.Node) (value.Value, error) {
	b.size += 1 + len(n.Value)/64
	tag := explicitTag(n)
	if tag == "!unsafe" {
		defer func(was bool) { b.unsafe = was }(b.unsafe)
		b.unsafe = true
	}
	if n.Kind == goyaml.ScalarNode {
		return b.scalar(n, tag)
	}
	b.depth++
	defer func() { b.depth-- }()
	if err := b.reach(n, b.depth); err != nil {
		return nil, err
	}
	isMapping := n.Kind == goyaml.MappingNode
	switch {
	case isMapping && (tag == "" || tag == "!!map" || tag == "!unsafe"):
		return b.mapping(n)
	case isMapping && tag == "!!set":
		dict, err := b.mapping(n)
		return value.NewList(dict.Keys()...), err
	case !isMapping && (tag == "" || tag == "!!seq" || tag == "!unsafe"):
		return b.sequence(n)
	case !isMapping && (tag == "!!omap" || tag == "!!pairs"):
		return b.pairs(n)
	}
	return nil, b.unknownTag(n)
}

func (b *builder) unknownTag(n *goyaml.Node) error {
	return b.errorf(n, "the YAML tag %s is not known for this kind of value", n.Tag).
		WithHint("if the ! is part of the value, put the whole value in quotes")
}

func (b *builder) sequence(n *goyaml.Node) (*value.List, error) {
	list := value.NewList(make([]value.Value, 0, len(n.Content))...)
	for _, child := range n.Content {
		item, err := b.build(child)
		if err != nil {
			return nil, err
		}
		if b.authored {
			list.Pos = b.pos(n)
			list.Unsafe = list.Unsafe || value.HoldsUnsafe(item)
			list.AppendAt(item, b.pos(child))
		} else {
			list.Append(item)
		}
	}
	return list, nil
}

func (b *builder) pairs(n *goyaml.Node) (value.Value, error) {
	entries, err := b.sequence(n)
	if err != nil {
		return nil, err
	}
	list := value.NewList()
	for i, entry := range entries.Items() {
		dict, _ := entry.(*value.Dict)
		if dict.Len() != 1 {
			return nil, b.errorf(n.Content[i], "each item of %s must be a mapping with one key", n.Tag)
		}
		for key, item := range dict.All() {
			list.Append(value.NewList(key, item))
		}
	}
	return list, nil
}

func isMergeKey(n *goyaml.Node) bool {
	return n.Kind == goyaml.ScalarNode && (n.Style == 0 && n.Value == "<<" || explicitTag(n) == "!!merge")
}

func (b *builder) mapping(n *goyaml.Node) (*value.Dict, error) {
	own := value.NewDict(len(n.Content) / 2)
	var merged *value.Dict
	for pair := range slices.Chunk(n.Content, 2) {
		var err error
		if isMergeKey(pair[0]) {
			merged, err = b.merge(merged, pair[1])
		} else {
			err = b.entry(own, pair[0], pair[1])
		}
		if err != nil {
			return nil, err
		}
	}
	if merged != nil {
		merged.Update(own)
		merged.Unsafe = merged.Unsafe || own.Unsafe
		own = merged
	}
	if b.authored {
		own.Pos = b.pos(n)
	}
	return own, nil
}

func (b *builder) entry(dict *value.Dict, keyNode, valueNode *goyaml.Node) error {
	key, err := b.key(keyNode)
	if err != nil {
		return err
	}
	item, err := b.build(valueNode)
	if err != nil {
		return err
	}
	if !b.authored {
		dict.Set(key, item)
		return nil
	}
	if _, repeated := dict.Lookup(key); repeated && b.Duplicate != nil {
		first, _ := dict.Where(key)
		if err := b.Duplicate(b.errorf(keyNode, "Found duplicate mapping key %s, which is already set on line %d", value.Repr(key), first.Line)); err != nil {
			return err
		}
	}
	dict.Unsafe = dict.Unsafe || value.HoldsUnsafe(item)
	dict.SetAt(key, item, b.pos(keyNode), b.pos(valueNode))
	return nil
}

func (b *builder) key(n *goyaml.Node) (value.Value, error) {
	if n.Kind == goyaml.ScalarNode && n.Style == 0 && n.Value == "=" {
		return n.Value, nil
	}
	key, err := b.build(n)
	if err != nil {
		return nil, err
	}
	switch key := key.(type) {
	case *value.Template:
		return key.Source, nil
	case *value.Dict:
		return nil, b.errorf(n, "a mapping can't be a key").WithHint("%s", quoteTemplateHint)
	case *value.List, *Vaulted:
		return nil, b.errorf(n, "a list or a vaulted value can't be a key")
	}
	return key, nil
}

// merge adds what a << key names. Of a list of mappings, the first wins.
func (b *builder) merge(into *value.Dict, n *goyaml.Node) (*value.Dict, error) {
	v, err := b.build(n)
	if err != nil {
		return nil, err
	}
	sources, isList := value.Sequence(v)
	if !isList {
		sources = []value.Value{v}
	}
	if into == nil {
		into = value.NewDict(0)
	}
	for _, source := range slices.Backward(sources) {
		dict, ok := source.(*value.Dict)
		if !ok {
			return nil, b.errorf(n, "<< merges a mapping or a list of mappings, not %s", value.TypeName(source))
		}
		into.Update(dict)
		into.Unsafe = into.Unsafe || dict.Unsafe
	}
	return into, nil
}
