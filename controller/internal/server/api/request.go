package api

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/py/shlex"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	mask = "********"
	// A record keeps at most maxRecordedItems of a list, and maxRecordedText bytes of a text.
	maxRecordedItems, maxRecordedText = 100, 4096
)

// requestOf gives what a job's record says was run.
func requestOf(spec *controllerv1.RunSpec) *controllerv1.JobRequest {
	var extraVars []string
	for _, text := range spec.GetExtraVars() {
		if strings.HasPrefix(strings.TrimSpace(text), "@") {
			extraVars = append(extraVars, strings.TrimSpace(text))
		} else {
			extraVars = append(extraVars, maskValues(text, nil)...)
		}
	}
	task := spec.GetTask()
	return &controllerv1.JobRequest{
		Playbooks: clipAll(spec.GetPlaybooks()), Pattern: clip(task.GetPattern()), Module: clip(task.GetModule()), Args: clip(maskArgs(task)),
		Inventory: clipAll(spec.GetInventory()), Limit: clip(spec.GetLimit()), Tags: clipAll(spec.GetTags()), SkipTags: clipAll(spec.GetSkipTags()),
		StartAtTask: clip(spec.GetStartAtTask()), ExtraVars: clipAll(extraVars), Check: spec.GetCheck(),
	}
}

// secretInCommand matches the usual ways to type a secret: after a name that says so, or in a URL.
var secretInCommand = sync.OnceValue(func() *regexp.Regexp {
	const name = `(?:pass|pwd|secret|token|key|credential|auth)[\w-]*`
	return regexp.MustCompile(`(?i)(` + name + `["']?(?:=|:\s*)(?:bearer\s+|basic\s+)?|--[\w-]*` + name + `\s+|://[^/\s:@]*:)("[^"]*"|'[^']*'|[^\s@]+)`)
})

// maskArgs keeps a command, which its results show too. Any module's parameter may be secret, so few of those keep their values.
func maskArgs(task *controllerv1.AdHocTask) string {
	module := task.GetModule()
	if slices.Contains([]string{"", "command", "shell", "raw", "script"}, module[strings.LastIndex(module, ".")+1:]) {
		return secretInCommand().ReplaceAllString(task.GetArgs(), "${1}"+mask)
	}
	harmless := []string{"name", "state", "enabled", "path", "dest", "owner", "group", "mode", "filter", "var"}
	return strings.Join(maskValues(task.GetArgs(), harmless), " ")
}

// maskValues turns KEY=VALUE pairs, YAML or JSON into pairs, with a mask for each value but those of the names to keep.
func maskValues(text string, keep []string) (pairs []string) {
	add := func(name, value string) {
		if !slices.Contains(keep, name) {
			value = mask
		}
		pairs = append(pairs, name+"="+value)
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
			return []string{mask}
		}
		for entry := range slices.Chunk(document.Content[0].Content, 2) {
			if !isName(entry[0].Value) {
				return []string{mask}
			}
			add(entry[0].Value, entry[1].Value)
		}
		return pairs
	}
	words, err := shlex.Split(text)
	if err != nil {
		return []string{mask}
	}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok && isName(name) {
			add(name, value)
		} else {
			return append(pairs, mask) // What follows may be the rest of a value.
		}
	}
	return pairs
}

func isName(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

func clip(text string) string {
	if len(text) > maxRecordedText {
		text = text[:maxRecordedText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func clipAll(texts []string) (clipped []string) {
	for _, text := range texts[:min(len(texts), maxRecordedItems)] {
		clipped = append(clipped, clip(text))
	}
	if len(texts) > maxRecordedItems {
		clipped = append(clipped, "…")
	}
	return clipped
}
