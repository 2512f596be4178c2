package saved

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
)

// Type is the type of an input.
type Type string

// The types.
const (
	Text    Type = "text"
	Number  Type = "number"
	Boolean Type = "boolean"
	Choice  Type = "choice"
	Secret  Type = "secret"
	Hosts   Type = "hosts"
)

// Input is a variable that may differ from one launch to the next.
type Input struct {
	Name, Description string
	Type              Type
	Required          bool
	Default           *string
	// Pattern is one that the whole of a text or a secret must match.
	Pattern  string
	Min, Max *float64
	Choices  []string
	Group    string

	pattern *regexp.Regexp
	pos     diag.Pos
}

var variablePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`) })

// typesWith lists the types that may have a key. It is empty for a key that all may have.
func typesWith(key string) []Type {
	return map[string][]Type{
		"default": {Text, Number, Boolean, Choice, Hosts}, // A secret's would be in git.
		"pattern": {Text, Secret},
		"min":     {Number},
		"max":     {Number},
		"choices": {Choice},
		"group":   {Hosts},
	}[key]
}

func (r *reader) inputs(node *yaml.Node) (inputs []*Input) {
	for _, e := range r.entries(node, "inputs") {
		if !variablePattern().MatchString(e.key.Value) {
			r.fail(e.key, "%q can't be the name of a variable", e.key.Value).hint("use ASCII letters, digits and underscores")
		}
		inputs = append(inputs, r.input(e))
	}
	return inputs
}

func (r *reader) input(e entry) *Input {
	in := &Input{Name: e.key.Value, pos: r.pos(e.key)}
	before := len(r.faults)
	given := r.fields(e.value, "an input", keys{
		"type":        func(n *yaml.Node) { in.Type = r.inputType(n) },
		"description": func(n *yaml.Node) { in.Description = r.text(n) },
		"required":    func(n *yaml.Node) { in.Required = r.boolean(n) },
		"default":     func(n *yaml.Node) { in.Default = new(r.given(n)) },
		"pattern":     func(n *yaml.Node) { in.Pattern = r.text(n) },
		"min":         func(n *yaml.Node) { in.Min = r.number(n) },
		"max":         func(n *yaml.Node) { in.Max = r.number(n) },
		"choices":     func(n *yaml.Node) { in.Choices = r.texts(n) },
		"group":       func(n *yaml.Node) { in.Group = r.text(n) },
	})
	if given["required"] == nil {
		in.Required = in.Default == nil
	}
	if len(r.faults) == before {
		r.checkInput(in, e.key, given)
	}
	if len(r.faults) == before && in.Default != nil {
		if _, err := in.parse(*in.Default); err != nil {
			r.fail(given["default"], "the default of %s %w", in.Name, err)
		}
	}
	return in
}

func (r *reader) checkInput(in *Input, name *yaml.Node, given map[string]*yaml.Node) {
	switch {
	case in.Type == "":
		r.fail(name, "the input %s has no type", in.Name).hint("%s", suggest("", "types", typeNames()))
		return
	case in.Type == Choice && len(in.Choices) == 0:
		r.fail(name, "the input %s has no choices", in.Name).hint("add a line such as `choices: [small, large]`")
	case in.Type == Hosts && in.Group == "":
		r.fail(name, "the input %s has no group", in.Name).hint("name the one to pick from, or `group: all`")
	case in.Min != nil && in.Max != nil && *in.Min > *in.Max:
		r.fail(given["min"], "min is more than max")
	case in.Required && in.Default != nil:
		r.fail(given["required"], "an input with a default is never missing").hint("remove required or default")
	}
	var unfit []*yaml.Node
	for key, node := range given {
		if types := typesWith(key); len(types) > 0 && !slices.Contains(types, in.Type) {
			unfit = append(unfit, node)
		}
	}
	slices.SortFunc(unfit, func(a, b *yaml.Node) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	for _, key := range unfit {
		r.fail(key, "an input of the type %s takes no %s", in.Type, key.Value).hint("remove it")
	}
	if given["pattern"] == nil {
		return
	}
	_, err := regexp.Compile(in.Pattern) // By itself first, so that no bracket in it can close the group below.
	if err == nil {
		in.pattern, err = regexp.Compile(`\A(?:` + in.Pattern + `)\z`)
	}
	if err != nil {
		r.fail(given["pattern"], "%w", err).hint("a pattern has the syntax of RE2")
	}
}

func typeNames() []string {
	return []string{string(Text), string(Number), string(Boolean), string(Choice), string(Secret), string(Hosts)}
}

func (r *reader) inputType(node *yaml.Node) Type {
	name := r.text(node)
	if name != "" && !slices.Contains(typeNames(), name) {
		r.fail(node, "there is no type %q", name).hint("%s", suggest(name, "types", typeNames()))
	}
	return Type(name)
}

func (r *reader) number(node *yaml.Node) *float64 {
	before := len(r.faults)
	number, ok := parseNumber(strings.TrimSpace(r.text(node)))
	if !ok && len(r.faults) == before {
		r.fail(node, "this must be a number")
	}
	return &number
}
