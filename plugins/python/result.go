package python

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// readResult makes a result of what a module printed. All of it is done on the
// host, so that a background job's result needs nothing more.
func readResult(m spec.Bridged, dir string, exit sdk.Exit) sdk.Values {
	values, trailing := findObject(exit.Stdout)
	if values == nil {
		return sdk.NewValues("failed", true, "msg", noResult(m.Name, exit), "rc", exit.Code,
			"module_stdout", exit.Stdout, "module_stderr", exit.Stderr, "exception", "(traceback unavailable)")
	}
	if crash, ok := values.Get("_drover_crash").(sdk.Values); ok {
		return crashed(m, dir, crash)
	}
	values = withoutInternalKeys(values).(sdk.Values)
	warnings := messages(values.Get("warnings"))
	if len(trailing) > 0 {
		warnings = append(warnings, fmt.Sprintf("the module %s printed this after its result: %.500s", m.Name, trailing))
	}
	// Any other shape would pass for the results of a loop.
	if _, isList := values.Get("results").([]any); !isList && values.Has("results") {
		values[slices.IndexFunc(values, func(p spec.Pair) bool { return p.Key == "results" })].Key = "ansible_module_results"
		warnings = append(warnings, fmt.Sprintf("the module %s returned 'results', which is now 'ansible_module_results'", m.Name))
	}
	if len(warnings) > 0 {
		values.Set("warnings", warnings)
	}
	if deprecations, ok := values.Get("deprecations").([]any); ok {
		for i, each := range deprecations {
			if summary, ok := each.(sdk.Values); ok && summary.Has("event") {
				deprecations[i] = deprecation(summary)
			}
		}
	}
	if summary, ok := values.Get("exception").(sdk.Values); ok {
		event, _ := summary.Get("event").(sdk.Values)
		values.Set("exception", cmp.Or(text(event, "formatted_traceback"), "(traceback unavailable)"))
		if !values.Has("msg") {
			values.Set("msg", message(summary))
		}
	}
	return values
}

// deprecation has a date or a version, and the collection that the deprecated thing is part of.
func deprecation(summary sdk.Values) sdk.Values {
	values := sdk.NewValues("msg", message(summary), "collection_name", nil)
	deprecator, _ := summary.Get("deprecator").(sdk.Values)
	if names := strings.Split(text(deprecator, "resolved_name"), "."); len(names) >= 2 {
		values.Set("collection_name", names[0]+"."+names[1])
	}
	if date := text(summary, "date"); date != "" {
		values.Set("date", date)
	} else {
		values.Set("version", summary.Get("version"))
	}
	return values
}

// findObject passes over lines that a module or its libraries print around the result.
func findObject(output []byte) (object sdk.Values, trailing []byte) {
	start, end, at := -1, 0, 0
	for line := range bytes.Lines(output) {
		trimmed := bytes.TrimSpace(line)
		if start < 0 && bytes.HasPrefix(trimmed, []byte("{")) {
			start = at
		}
		if at += len(line); bytes.HasSuffix(trimmed, []byte("}")) {
			end = at
		}
	}
	if start < 0 || end <= start {
		return nil, nil
	}
	object, err := spec.ParseValues(output[start:end])
	if err != nil {
		return nil, nil
	}
	return append(sdk.Values{}, object...), bytes.TrimSpace(output[end:])
}

func noResult(name string, exit sdk.Exit) string {
	msg := fmt.Sprintf("the module %s exited with status %d, and printed no JSON result", name, exit.Code)
	if exit.Code < 0 {
		msg = fmt.Sprintf("the module %s was killed by signal %d", name, -exit.Code)
	}
	if line := lastLine(exit.Stderr); line != "" {
		msg += ": " + line
	}
	return msg
}

func lastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	line := bytes.TrimSpace(output[bytes.LastIndexByte(output, '\n')+1:])
	return string(line[:min(len(line), 500)])
}

// crashed names the innermost line that is not ansible-core's or Python's.
func crashed(m spec.Bridged, dir string, crash sdk.Values) sdk.Values {
	msg, trace := fmt.Sprintf("the module %s crashed", m.Name), text(crash, "traceback")
	frames, _ := crash.Get("frames").([]any)
	for _, each := range slices.Backward(frames) {
		frame, _ := each.(sdk.Values)
		if origin, ok := m.Payload.Origins[strings.TrimPrefix(text(frame, "file"), dir+"/")]; ok {
			msg += fmt.Sprintf(" at %s:%v", origin, frame.Get("line"))
			break
		}
	}
	for file, origin := range m.Payload.Origins {
		trace = strings.ReplaceAll(trace, dir+"/"+file, origin)
	}
	return sdk.NewValues("failed", true, "msg", msg+": "+text(crash, "error"), "exception", strings.ReplaceAll(trace, dir+"/", ""))
}

func text(values sdk.Values, key string) string {
	s, _ := values.Get(key).(string)
	return s
}

// message reads a warning or error, which ansible-core wraps in a summary of an event.
func message(v any) string {
	summary, _ := v.(sdk.Values)
	if event, ok := summary.Get("event").(sdk.Values); ok {
		return text(event, "msg")
	}
	return fmt.Sprint(v)
}

func messages(v any) (texts []string) {
	items, isList := v.([]any)
	if !isList && v != nil {
		items = []any{v}
	}
	for _, item := range items {
		texts = append(texts, message(item))
	}
	return texts
}

// withoutInternalKeys drops Ansible's own keys at any depth, as in arguments that a module gives back.
func withoutInternalKeys(value any) any {
	switch value := value.(type) {
	case sdk.Values:
		value = slices.DeleteFunc(value, func(p spec.Pair) bool { return strings.HasPrefix(p.Key, "_ansible_") })
		for i := range value {
			value[i].Value = withoutInternalKeys(value[i].Value)
		}
		return value
	case []any:
		for i := range value {
			value[i] = withoutInternalKeys(value[i])
		}
	}
	return value
}
