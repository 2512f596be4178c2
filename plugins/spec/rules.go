package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Ruled is a struct of arguments whose parameters depend on each other.
type Ruled interface {
	Rules() Rules
}

// Rules relate parameters, by their main names.
type Rules struct {
	Exclusive [][]string // At most one of each group.
	OneOf     [][]string // At least one of each group.
	Together  [][]string // All of a group, or none.
	If        []RequiredIf
}

// RequiredIf requires parameters when another has a given value.
type RequiredIf struct {
	Param string
	Is    any
	Needs []string
	// Any is satisfied by one of Needs.
	Any bool
}

func (r Rules) check(given func(name string) bool, valueOf func(name string) any) error {
	missing := func(group []string) []string { return slices.DeleteFunc(slices.Clone(group), given) }
	for _, group := range r.Exclusive {
		if len(group)-len(missing(group)) > 1 {
			return fmt.Errorf("parameters are mutually exclusive: %s", strings.Join(group, "|"))
		}
	}
	for _, group := range r.OneOf {
		if !slices.ContainsFunc(group, given) {
			return fmt.Errorf("one of the following is required: %s", strings.Join(group, ", "))
		}
	}
	for _, group := range r.Together {
		if n := len(missing(group)); n > 0 && n < len(group) {
			return fmt.Errorf("parameters are required together: %s", strings.Join(group, ", "))
		}
	}
	for _, rule := range r.If {
		absent := missing(rule.Needs)
		if len(absent) == 0 || rule.Any && len(absent) < len(rule.Needs) || fmt.Sprint(valueOf(rule.Param)) != fmt.Sprint(rule.Is) {
			continue
		}
		how := "all"
		if rule.Any {
			how = "any"
		}
		return fmt.Errorf("%s is %v but %s of the following are missing: %s", rule.Param, rule.Is, how, strings.Join(absent, ", "))
	}
	return nil
}
