// Package moduledoc describes the native modules, from the schemas that they run with.
package moduledoc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/spec"
)

// Index lists the modules, one a line.
func Index() string {
	width := 0
	for _, module := range spec.All() {
		width = max(width, len(module.Name))
	}
	var out strings.Builder
	for _, module := range spec.All() {
		fmt.Fprintf(&out, "%-*s  %s\n", width, module.Name, module.Summary)
	}
	return out.String()
}

// Text describes a module for a terminal.
func Text(module *spec.Module) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", module.Name, module.Summary)
	fmt.Fprintf(&out, "%s\n", preface(module, ""))
	for _, param := range documented(module) {
		fmt.Fprintf(&out, "\n  %s (%s)\n", param.Name, strings.Join(slices.Concat([]string{param.Type}, traits(param, "")), "; "))
		if param.Doc != "" {
			fmt.Fprintf(&out, "      %s\n", param.Doc)
		}
	}
	return out.String()
}

// Markdown is the page docs/modules.md.
func Markdown() string {
	var out strings.Builder
	out.WriteString("# Native modules\n\n" +
		"These modules are built into Drover and need no Python. `drover doc MODULE` prints the same text.\n" +
		"This page is made from `plugins/spec` by `drover doc --markdown`.\n\n" +
		"| Module | What it does |\n|---|---|\n")
	for _, module := range spec.All() {
		fmt.Fprintf(&out, "| [%s](#%[1]s) | %s |\n", module.Name, cell(module.Summary))
	}
	for _, module := range spec.All() {
		fmt.Fprintf(&out, "\n## %s\n\n%s %s\n", module.Name, module.Summary, preface(module, "`"))
		if len(documented(module)) > 0 {
			out.WriteString("\n| Parameter | Type | Meaning | Notes |\n|---|---|---|---|\n")
		}
		for _, param := range documented(module) {
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", param.Name, param.Type, cell(param.Doc), cell(strings.Join(traits(param, "`"), "; ")))
		}
	}
	return out.String()
}

func cell(text string) string { return strings.NewReplacer("|", `\|`, "\n", `\n`).Replace(text) }

func preface(module *spec.Module, quote string) string {
	text := "Also called " + quoted(slices.Concat([]string{module.FullName()}, module.Aliases), quote) + "."
	if module.FreeForm {
		text += " Takes free-form text."
	}
	if module.Open {
		text += " Any other parameter is a variable to set."
	}
	if module.Plugin == spec.EnginePlugin {
		text += " Runs on the controller."
	}
	return text
}

func traits(param spec.Param, quote string) []string {
	var all []string
	if param.Required {
		all = append(all, "required")
	}
	if len(param.Choices) > 0 {
		all = append(all, "one of "+quoted(param.Choices, quote))
	}
	if param.Default != "" {
		all = append(all, "default "+quoted([]string{param.Default}, quote))
	}
	if aliases := slices.DeleteFunc(slices.Clone(param.Aliases), func(alias string) bool { return alias == spec.FreeFormArg }); len(aliases) > 0 {
		all = append(all, "also "+quoted(aliases, quote))
	}
	if param.Secret {
		all = append(all, "never logged")
	}
	return all
}

func quoted(names []string, quote string) string {
	return quote + strings.Join(names, quote+", "+quote) + quote
}

// documented leaves out the parameters that only the controller and action plugins pass.
func documented(module *spec.Module) []spec.Param {
	return slices.DeleteFunc(slices.Clone(module.Params()), func(param spec.Param) bool {
		return strings.HasPrefix(param.Name, "_") && param.Name != spec.FreeFormArg
	})
}
