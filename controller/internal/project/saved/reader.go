package saved

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
)

// maxNodes bounds what aliases can make of a small file.
const maxNodes = 200_000

// reader walks a file's nodes, and gathers every fault with its place. It takes each scalar as it is written.
type reader struct {
	path   string
	faults []error
	visits int
}

// keys says how to read each key that a mapping may have.
type keys map[string]func(*yaml.Node)

// entry is a mapping's key with its value.
type entry struct{ key, value *yaml.Node }

func (r *reader) pos(node *yaml.Node) diag.Pos {
	return diag.Pos{File: r.path, Line: node.Line, Col: node.Column}
}

// noted is a fault that a reader has gathered.
type noted struct{ fault *diag.Error }

func (n noted) hint(format string, args ...any) { n.fault.Hint = fmt.Sprintf(format, args...) }

func (r *reader) fail(node *yaml.Node, format string, args ...any) noted {
	fault := diag.Errorf(r.pos(node), format, args...)
	if r.visits <= maxNodes {
		r.faults = append(r.faults, fault)
	}
	return noted{fault}
}

// suggest gives the name that was probably meant, or else all of them.
func suggest(name, kinds string, known []string) string {
	if hint := diag.DidYouMean(name, known); hint != "" {
		return hint
	}
	if len(known) == 0 {
		return "there are no " + kinds
	}
	return "the " + kinds + " are " + strings.Join(known, ", ")
}

// resolve follows an alias. Past the limit, all is null.
func (r *reader) resolve(node *yaml.Node) *yaml.Node {
	if r.visits == maxNodes {
		r.fail(node, "the file has more than %d values, counting what its aliases stand for", maxNodes)
	}
	r.visits++
	if r.visits > maxNodes {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// entries lists a mapping in order, and then what << adds to it. what names it in an error.
func (r *reader) entries(node *yaml.Node, what string) (entries []entry) {
	node = r.resolve(node)
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node, "%s must be a mapping, with lines such as `key: value`", what)
		return nil
	}
	seen := map[string]bool{}
	var merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key := r.resolve(pair[0])
		switch {
		case key.ShortTag() == "!!merge":
			for _, other := range r.items(pair[1]) {
				merged = append(merged, r.entries(other, "what << adds")...)
			}
		case seen[key.Value]:
			r.fail(key, "%s has %q twice", what, key.Value).hint("rename or remove one of them")
		default:
			seen[key.Value] = true
			entries = append(entries, entry{key, pair[1]})
		}
	}
	for _, e := range merged {
		if !seen[e.key.Value] {
			seen[e.key.Value] = true
			entries = append(entries, e)
		}
	}
	return entries
}

// fields reads a mapping whose keys are fixed, and gives the node of each key that it has.
func (r *reader) fields(node *yaml.Node, what string, known keys) map[string]*yaml.Node {
	given := map[string]*yaml.Node{}
	for _, e := range r.entries(node, what) {
		read := known[e.key.Value]
		if read == nil {
			hint := suggest(e.key.Value, "keys", slices.Sorted(maps.Keys(known)))
			r.fail(e.key, "%s has no key %q", what, e.key.Value).hint("%s", hint)
			continue
		}
		given[e.key.Value] = e.key
		read(e.value)
	}
	return given
}

// items takes a single value for a list of one.
func (r *reader) items(node *yaml.Node) []*yaml.Node {
	node = r.resolve(node)
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func (r *reader) text(node *yaml.Node) string {
	node = r.resolve(node)
	switch {
	case node.Kind != yaml.ScalarNode:
		r.fail(node, "this must be one value, not a list or a mapping").hint("put text that starts with { or [ in quotes")
	case isNull(node):
		r.fail(node, "the value is missing").hint("give one, or remove the key")
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		r.fail(node, "%s takes no tag such as %s", FileName, node.Tag).hint("put text that starts with ! in quotes")
	default:
		return node.Value
	}
	return ""
}

func (r *reader) texts(node *yaml.Node) (texts []string) {
	for _, item := range r.items(node) {
		texts = append(texts, r.text(item))
	}
	return texts
}

func (r *reader) boolean(node *yaml.Node) bool {
	before := len(r.faults)
	truth, ok := ParseBoolean(r.text(node))
	if !ok && len(r.faults) == before {
		r.fail(node, "this must be true or false")
	}
	return truth
}

// given reads the value of an input as it would be given at a launch.
func (r *reader) given(node *yaml.Node) string { return strings.Join(r.texts(node), ",") }
