package check

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

// parameters looks for what a native module would refuse, among the arguments that are no templates.
func (c *Checker) parameters(t *playbook.Task) {
	complete := len(t.DynamicArgs) == 0 && len(t.Defaults) == 0 && t.Refusal == nil
	for _, param := range t.Action.Spec.Params() {
		name := writtenName(t, param.Name)
		if name == "" && param.Required && complete {
			c.Error(diag.Errorf(t.Pos, "%s needs the parameter %s", t.Action.Written, param.Name))
		} else if name != "" {
			c.choice(param, argument(t, name))
		}
	}
}

// writtenName is the name or alias under which a task gives a parameter, if it does.
func writtenName(t *playbook.Task, name string) string {
	var aliases []string
	if t.Action.Spec != nil {
		param, _ := t.Action.Spec.Param(name)
		aliases = param.Aliases
	}
	return cmp.Or(firstOf(t.Args, name), firstOf(t.Args, aliases...))
}

func (c *Checker) choice(param spec.Param, given playbook.Setting) {
	text, literal := given.Value.(string)
	if literal && param.Type == "str" && len(param.Choices) > 0 && !slices.Contains(param.Choices, text) {
		c.Error(diag.Errorf(given.Pos, "%s must be one of %s, not %q", param.Name, strings.Join(param.Choices, ", "), text).
			WithHint("%s", diag.DidYouMean(text, param.Choices)))
	}
}

// exclusiveInAction has the parameters that an action refuses together by itself, with no rule in its schema.
var exclusiveInAction = map[string][][]string{
	"copy": {{"src", "content"}}, "debug": {{"msg", "var"}}, "include_vars": {{"file", "dir"}},
	"pause": {{"minutes", "seconds"}}, "wait_for": {{"port", "path"}},
}

// exclusive names parameters that exclude each other. With a template, which may give nothing, it only warns.
func (c *Checker) exclusive(t *playbook.Task) {
	groups := exclusiveInAction[t.Action.Name]
	if t.Action.Spec != nil {
		if ruled, ok := t.Action.Spec.Args.(spec.Ruled); ok {
			groups = slices.Concat(groups, ruled.Rules().Exclusive)
		}
	}
	for _, group := range groups {
		var given []string
		report := c.Error
		for _, name := range group {
			name = writtenName(t, name)
			v := t.Args.Value(name)
			template, isTemplate := v.(*value.Template)
			if v == nil || v == "" || isTemplate && strings.Contains(template.Source, "omit") {
				continue
			}
			if isTemplate && typeOf(v) == "" {
				report = c.Warn
			}
			given = append(given, name)
		}
		if len(given) > 1 {
			report(diag.Errorf(argument(t, given[1]).Pos, "%s are mutually exclusive in %s", strings.Join(given, " and "), t.Action.Written).
				WithHint("give only one of them"))
		}
	}
}

var declaredParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\w+)(?:\s*=|['"]\s*:)\s*(?:dict\(|\{)`)
})

// bridgedParameters looks for names that are neither in a Python module's documentation nor in its code.
// Code that it imports may take more, so only a near miss is an error.
func (c *Checker) bridgedParameters(t *playbook.Task) {
	module := t.Action.Module
	if module == nil || filepath.Ext(module.Path) != ".py" {
		return
	}
	documented := c.Loader.Content().Parameters(module)
	for key := range t.Args.All() {
		name := value.Str(key)
		if strings.HasPrefix(name, "_") || value.IsRaw(key) || slices.Contains(documented, name) {
			continue
		}
		code, _ := c.Files.Text(module.Path)
		if plugin := t.Action.ActionPlugin; plugin != nil {
			more, _ := c.Files.Text(plugin.Path)
			code += more
		}
		word := regexp.QuoteMeta(name)
		if mentioned, _ := regexp.MatchString(`['"]`+word+`['"]|\b`+word+`\s*=`, code); mentioned {
			continue
		}
		known := slices.Clone(documented)
		for _, match := range declaredParameter().FindAllStringSubmatch(code, -1) {
			known = append(known, match[1])
		}
		at, _ := t.Args.Where(name)
		at = cmp.Or(at, t.Pos)
		if hint := diag.DidYouMean(name, known); hint != "" && strings.Contains(code, "argument_spec") {
			c.Error(diag.Errorf(at, "%s has no parameter %q", t.Action.Written, name).WithHint("%s", hint))
		} else if hint != "" || len(documented) > 0 {
			c.Warn(diag.Errorf(at, "%s documents no parameter %q", t.Action.Written, name).
				WithHint("%s", cmp.Or(hint, "see ansible-doc "+t.Action.Written)))
		}
	}
}
