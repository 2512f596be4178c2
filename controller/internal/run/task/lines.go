package task

import (
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

// outputs names each text of a result that comes with the list of its lines.
var outputs = [...]struct{ text, lines string }{{"stdout", "stdout_lines"}, {"stderr", "stderr_lines"}}

// addLines gives a result the lines of its output, unless the module has.
func addLines(result *value.Dict) {
	for _, output := range outputs {
		if text, ok := result.Value(output.text).(string); ok && !result.Has(output.lines) {
			result.Set(output.lines, jinja.Lines(text))
		}
	}
}

// linesFollow stands in the journal for the lines of a long output. No module can return a tuple.
var linesFollow = value.Tuple{}

// foldLines returns the result without the lines that unfoldLines can make again.
func foldLines(result *value.Dict) *value.Dict {
	for _, output := range outputs {
		text, _ := result.Value(output.text).(string)
		if lines, _ := result.Value(output.lines).(*value.List); lines.IsMadeFrom(text) {
			result = result.Clone()
			result.Set(output.lines, linesFollow)
		}
	}
	return result
}

func unfoldLines(result *value.Dict) {
	for _, output := range outputs {
		text, isText := result.Value(output.text).(string)
		if mark, isTuple := result.Value(output.lines).(value.Tuple); isText && isTuple && len(mark) == 0 {
			result.Set(output.lines, jinja.Lines(text))
		}
	}
}
