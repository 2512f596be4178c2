package check

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/version"
)

type object = map[string]any

// SARIF is the report in SARIF 2.1.0, ready for JSON. Paths under root are relative to it.
func (r *Report) SARIF(root string) any {
	results := []object{}
	add := func(rule, level string, problem Problem) {
		text := problem.Message
		if problem.Hint != "" {
			text += "\n" + problem.Hint
		}
		text = sarifText.Replace(text)
		results = append(results, object{
			"ruleId": rule, "level": level, "message": object{"text": text}, "locations": locationsOf(problem.Place, root),
		})
	}
	for _, problem := range r.Errors {
		add("error", "error", problem)
	}
	for _, problem := range r.Warnings {
		add("warning", "warning", problem)
	}
	for _, item := range r.Unsupported() {
		add("unsupported", "error", Problem{Place: item.Places[0], Message: "the " + item.Kind + " " + item.Name + " is not supported"})
	}
	rule := func(id, text string) object { return object{"id": id, "shortDescription": object{"text": text}} }
	driver := object{"name": "drover check", "version": version.String(), "rules": []object{
		rule("error", "A run would refuse this, or fail on it"),
		rule("warning", "A run may fail on this"),
		rule("unsupported", "Drover does not support this"),
	}}
	run := object{"tool": object{"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
	return object{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []object{run}}
}

// sarifText keeps a message from being read as holding a link.
var sarifText = strings.NewReplacer("](", "] (")

// locationsOf is empty for a place that is no file, such as a variable of the environment.
func locationsOf(place Place, root string) []object {
	if _, err := os.Stat(place.File); err != nil {
		return []object{}
	}
	uri := url.URL{Path: strings.TrimPrefix(place.File, root+"/")}
	if filepath.IsAbs(uri.Path) {
		uri.Scheme = "file"
	}
	region := object{"startLine": max(place.Line, 1), "startColumn": max(place.Col, 1)}
	return []object{{"physicalLocation": object{"artifactLocation": object{"uri": uri.String()}, "region": region}}}
}
