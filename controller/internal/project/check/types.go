package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// typeNotes gathers what is needed to find the playbooks that ansible-core 2.19 broke,
// when it stopped taking any value for a condition, and text for the dict or list that it spells.
type typeNotes struct {
	// types has a variable's type if all its definitions agree that it is no boolean, and else "".
	types      map[string]string
	spelt      map[string]*value.Template // Variables whose text spells a dict or a list.
	conditions []playbook.Condition
	containers []playbook.Setting // What must be a dict or a list.
	sources    []string           // Every template and condition.
}

// variables checks a dict of variables, and notes their types.
func (c *Checker) variables(vars *value.Dict) {
	c.value(vars)
	for name, v := range vars.All() {
		c.notes.define(value.Str(name), typeOf(v))
		if template, ok := v.(*value.Template); ok && spellsContainer(template) {
			c.notes.spelt[value.Str(name)] = template
		}
	}
}

func (n *typeNotes) define(name, kind string) {
	if earlier, defined := n.types[name]; defined && (earlier == "" || kind == "") {
		kind = ""
	} else if defined && earlier != jinja.ResultType {
		kind = earlier
	}
	n.types[name] = kind
}

// typeOf is empty for a boolean, for null, which is there to be replaced, and for what only a run knows.
func typeOf(v value.Value) string {
	switch v := v.(type) {
	case *value.Template:
		if foreseen := jinja.ForeseeTemplate(v, func(string) string { return "" }); !foreseen.Sometimes {
			return foreseen.Type
		}
	case string, int, int64, float64, *value.List, *value.Dict:
		return value.TypeName(v)
	}
	return ""
}

// noteTask notes the variables that a task sets, and the containers that it needs.
func (c *Checker) noteTask(t *playbook.Task) {
	if t.Register != "" {
		c.notes.define(t.Register, jinja.ResultType)
	}
	if t.Action.Traits().SetsVariables {
		c.variables(t.Args)
	}
	if loop := t.Loop; loop != nil {
		c.notes.define(value.Str(cmp.Or(loop.Var.Value, "item")), "")
		if slices.Contains([]string{"", "dict"}, loop.Lookup) {
			c.notes.containers = append(c.notes.containers, loop.Items)
		}
	}
}

var (
	jinjaTag     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{%.*?%\}|\{\{.*?\}\}`) })
	bareVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\{\{\s*(\w+)\s*\}\}\s*$`) })
	// A name that is read as a dict, or else one that is parsed.
	dictOrParsed = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[^\w./'"-])(\w+)(?:(\.(?:items|keys|values|get)\(|\.\w+(?:[^\w(]|$)|\[['"]|` +
			`\s*\|\s*(?:ansible\.builtin\.)?(?:dict2items|combine)\b)|\s*\|\s*(?:ansible\.builtin\.)?from_(?:json|yaml))`)
	})
)

// spellsContainer reports whether a template's text is a dict or a list, as in "{'a': '{{ b }}'}".
func spellsContainer(t *value.Template) bool {
	text := strings.TrimSpace(jinjaTag().ReplaceAllString(t.Source, ""))
	if len(text) < 2 {
		return false
	}
	ends := text[:1] + text[len(text)-1:]
	if ends == "{}" {
		return strings.Contains(text, ":")
	}
	// Brackets also go around an IPv6 address, a section's name and a query.
	return ends == "[]" && strings.ContainsAny(strings.TrimSpace(text[1:])[:1], `,'"{[`)
}

// types reports what the notes show, once every variable has been seen.
func (c *Checker) types() {
	if !c.AllowBrokenConditionals {
		for _, condition := range c.notes.conditions {
			c.conditionType(condition)
		}
	}
	c.speltContainers()
}

func (c *Checker) conditionType(condition playbook.Condition) {
	foreseen := jinja.Foreseen{Type: typeOf(condition.Value)}
	if text, bare := condition.Value.(string); bare {
		foreseen = jinja.ForeseeCondition(text, condition.Pos, func(name string) string { return c.notes.types[name] })
	}
	if foreseen.Type == "" {
		return
	}
	report, gives := c.Error, "gives"
	if foreseen.Sometimes {
		report, gives = c.Warn, "may give"
	}
	report(diag.Errorf(condition.Pos, "a conditional must give a boolean, and this one %s the type %s", gives, foreseen.Type).
		WithHint("add `| bool`, `| length > 0` or `is truthy`"))
}

func (c *Checker) speltContainers() {
	const hint = "write it as YAML, or as one expression, such as \"{{ {'a': b} }}\", or parse it with `| from_yaml`"
	needed := map[string]bool{}
	for _, setting := range c.notes.containers {
		template, ok := setting.Value.(*value.Template)
		if !ok {
			continue
		}
		if spellsContainer(template) {
			c.Error(diag.Errorf(template.Pos, "this spells a dict or a list, but gives text").WithHint(hint))
		} else if name := bareVariable().FindStringSubmatch(template.Source); name != nil {
			needed[name[1]] = true
		}
	}
	if len(c.notes.spelt) == 0 {
		return
	}
	parsed := map[string]bool{}
	for _, source := range c.notes.sources {
		for _, use := range dictOrParsed().FindAllStringSubmatch(source, -1) {
			needed[use[1]] = needed[use[1]] || use[2] != ""
			parsed[use[1]] = parsed[use[1]] || use[2] == ""
		}
	}
	for name, template := range c.notes.spelt {
		mayBeJSON := strings.Contains(jinjaTag().ReplaceAllString(template.Source, ""), `"`)
		switch {
		case needed[name] && c.notes.types[name] == "str":
			c.Error(diag.Errorf(template.Pos, "%s is used as a dict or a list, but this only spells one, and gives text", name).
				WithHint(hint))
		case !parsed[name] && !mayBeJSON:
			c.Warn(diag.Errorf(template.Pos, "%s spells a dict or a list, but gives text", name).WithHint(hint))
		}
	}
}

// expressionsOf lists the Jinja in a template, without the text around it.
func expressionsOf(template string) []string { return jinjaTag().FindAllString(template, -1) }
