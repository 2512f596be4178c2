//go:build linux

package differential

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

type result = map[string]any

// unspecified are the parts of a result that are Ansible's own bookkeeping, or that repeat another.
var unspecified = []string{
	"invocation", "exception", "warnings", "deprecations", "diff", "stdout_lines", "stderr_lines",
	"results.*.invocation", "results.*.diff",
}

// differences says how Drover's result for a step differs from Ansible's. It is empty if they agree.
func (s step) differences(ansible, drover result, masks []*regexp.Regexp) string {
	failed := ansible["failed"] == true
	if !s.isState && s.run == "first" && failed != s.Fails {
		return fmt.Sprintf("the case expects fails=%v, but Ansible returned %v", s.Fails, ansible)
	}
	if !s.isState && s.run == "second" && s.Settles {
		ansible, s.Only = result{"changed": false, "failed": false}, []string{}
	}
	want, got := s.text(ansible, failed), s.text(drover, failed)
	for _, mask := range masks {
		want, got = mask.ReplaceAllString(want, "…"), mask.ReplaceAllString(got, "…")
	}
	if want != got {
		return udiff.Unified("ansible", "drover", want, got) + fmt.Sprintf("Ansible's msg: %v\nDrover's msg: %v", ansible["msg"], drover["msg"])
	}
	if ansible["changed"] == true && showsChange(ansible["diff"]) && !showsChange(drover["diff"]) {
		return fmt.Sprintf("only Ansible shows a diff: %v", ansible["diff"])
	}
	return ""
}

func showsChange(diff any) bool {
	switch diff := diff.(type) {
	case []any:
		return slices.ContainsFunc(diff, showsChange)
	case result:
		return fmt.Sprint(diff["before"]) != fmt.Sprint(diff["after"]) || diff["prepared"] != nil && diff["prepared"] != ""
	}
	return false
}

// text lists the values that the step compares, one a line.
func (s step) text(r result, failed bool) string {
	if s.isState {
		return fmt.Sprintf("rc=%v\n%v\n", r["rc"], r["stdout"])
	}
	var out strings.Builder
	var walk func(key string, value any, wanted bool)
	walk = func(key string, value any, wanted bool) {
		if matches(unspecified, key) || matches(s.Ignore, key) {
			return
		}
		wanted = wanted || matches(s.Only, key) || key == "failed" || key == "changed" && !failed
		dict, _ := value.(result)
		list, _ := value.([]any)
		for _, name := range slices.Sorted(maps.Keys(dict)) {
			walk(strings.TrimPrefix(key+"."+name, "."), dict[name], wanted)
		}
		for i, item := range list {
			walk(fmt.Sprint(key, ".", i), item, wanted)
		}
		if wanted && len(dict)+len(list) == 0 {
			fmt.Fprintf(&out, "%s = %#v\n", key, value)
		}
	}
	walk("", r, !failed && s.Only == nil)
	return out.String()
}

func matches(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, key)
		return ok
	})
}
