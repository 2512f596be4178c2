package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/plugins/spec"
)

// validateArgumentSpec checks variables against a role's argument specs. It
// converts nothing and applies no defaults.
func validateArgumentSpec(_ context.Context, t *Task) (*value.Dict, error) {
	options := t.Args.Dict("argument_spec")
	if options == nil {
		return nil, t.Errorf("argument_spec", "validate_argument_spec needs a dict under 'argument_spec'")
	}
	given := value.NewDict(options.Len())
	for name := range options.All() {
		if raw, ok := t.Scope.Var(value.Str(name)); ok {
			v, err := t.Vars.Resolve(raw)
			if err != nil {
				return nil, err
			}
			if _, omitted := v.(value.Omit); !omitted {
				given.Set(name, v)
			}
		}
	}
	given.Update(t.Args.Dict("provided_arguments"))
	result := value.DictOf("validate_args_context", t.or("validate_args_context", value.NewDict(0)))
	problems := checkOptions(options, given, nil)
	var hidden secret.Set
	addNoLog(&hidden, options, given)
	for i, problem := range problems {
		problems[i] = hidden.Mask(problem)
	}
	if len(problems) == 0 {
		result.Set("msg", "The arg spec validation passed")
		return result, nil
	}
	result.Update(value.DictOf("failed", true, "msg", "Validation of arguments failed:\n"+strings.Join(problems, "\n"),
		"argument_spec_data", options, "argument_errors", value.ListOf(problems)))
	return result, nil
}

// addNoLog adds what is given for the options that have no_log, at any depth.
func addNoLog(hidden *secret.Set, options, given *value.Dict) {
	for name, entry := range options.All() {
		option, _ := entry.(*value.Dict)
		v, _ := givenFor(value.Str(name), option, given)
		if noLog, _ := value.Boolean(option.Value("no_log")); noLog {
			hidden.AddValue(v)
		}
		items, isList := value.Sequence(v)
		if !isList {
			items = []value.Value{v}
		}
		for _, item := range items {
			if dict, ok := item.(*value.Dict); ok {
				addNoLog(hidden, option.Dict("options"), dict)
			}
		}
	}
}

// givenFor finds an option's value, under its name or an alias.
func givenFor(name string, option, given *value.Dict) (v value.Value, isGiven bool) {
	aliases, _ := value.Sequence(option.Value("aliases"))
	for _, alias := range slices.Backward(aliases) {
		if aliased, ok := given.Lookup(alias); ok {
			return aliased, true
		}
	}
	return given.Get(name)
}

// checkOptions words its findings as Ansible does, since playbooks search them.
func checkOptions(options, given *value.Dict, path []string) []string {
	var missing, known, wrong []string
	inside := ""
	if len(path) > 0 {
		inside = " found in " + strings.Join(path, " -> ")
	}
	for key, entry := range options.All() {
		name := value.Str(key)
		option, _ := entry.(*value.Dict)
		v, isGiven := givenFor(name, option, given)
		known = append(known, name)
		aliases, _ := value.Sequence(option.Value("aliases"))
		for _, alias := range aliases {
			known = append(known, value.Str(alias))
		}
		required, _ := value.Boolean(option.Value("required"))
		if required && !isGiven {
			missing = append(missing, name)
		} else if v != nil || required {
			wrong = append(wrong, checkOption(name, option, v, path, inside)...)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		wrong = slices.Insert(wrong, 0, "missing required arguments: "+strings.Join(missing, ", ")+inside)
	}
	var unknown []string
	for key := range given.All() {
		if !slices.Contains(known, value.Str(key)) {
			unknown = append(unknown, strings.Join(append(slices.Clip(path), value.Str(key)), "."))
		}
	}
	if slices.Sort(known); len(unknown) > 0 {
		wrong = append(wrong, fmt.Sprintf("%s. Supported parameters include: %s.", strings.Join(unknown, ", "), strings.Join(known, ", ")))
	}
	return wrong
}

func checkOption(name string, option *value.Dict, v value.Value, path []string, inside string) (wrong []string) {
	kind, _ := option.Value("type").(string)
	if !convertible(v, kind) {
		return []string{fmt.Sprintf("argument '%s' is of type %s%s and we were unable to convert to %s: %s",
			name, value.TypeName(v), inside, kind, whyNot(v, kind))}
	}
	items := []value.Value{v}
	if kind == "list" {
		if text, isText := v.(string); isText {
			v = value.ListOf(strings.Split(text, ","))
		}
		if list, isList := value.Sequence(v); isList {
			items = list
		}
		kind, _ = option.Value("elements").(string)
	}
	choices, _ := value.Sequence(option.Value("choices"))
	allowed := make([]string, len(choices))
	for i, choice := range choices {
		allowed[i] = value.Str(choice)
	}
	for _, item := range items {
		dict, isDict := item.(*value.Dict)
		switch {
		case !convertible(item, kind):
			wrong = append(wrong, fmt.Sprintf("Elements value for option '%s'%s is of type %s and we were unable to convert to %s", name, inside, value.TypeName(item), kind))
		case len(choices) > 0 && !slices.ContainsFunc(choices, func(choice value.Value) bool { return sameChoice(choice, item) }):
			wrong = append(wrong, fmt.Sprintf("value of %s must be one of: %s, got: %s%s", name, strings.Join(allowed, ", "), value.Str(item), inside))
		case isDict && option.Dict("options") != nil:
			wrong = append(wrong, checkOptions(option.Dict("options"), dict, append(slices.Clip(path), name))...)
		}
	}
	return wrong
}

func whyNot(v value.Value, kind string) string {
	if kind == "int" {
		return fmt.Sprintf("%q cannot be converted to an int", value.Repr(v))
	}
	return fmt.Sprintf("<class '%s'> cannot be converted to a %s", value.TypeName(v), kind)
}

// sameChoice lets true stand for "yes", as YAML makes the one of the other.
func sameChoice(choice, v value.Value) bool {
	_, choiceIsBool := choice.(bool)
	if _, isBool := v.(bool); isBool || choiceIsBool {
		a, aOK := value.Boolean(choice)
		b, bOK := value.Boolean(v)
		return aOK && bOK && a == b
	}
	return value.Str(choice) == value.Str(v)
}

func convertible(v value.Value, kind string) bool { return spec.Convertible(asArgument(v), kind) }
