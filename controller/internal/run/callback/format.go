package callback

import (
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/config"
)

// maxIndent keeps a mistyped callback_result_indentation from flooding the output.
const maxIndent = 32

// Format writes return values as the settings ask, for Drover's own text and for minimal.
type Format struct {
	Config *config.Config
	YAML   bool
}

func (f Format) indent() string {
	return strings.Repeat(" ", min(max(f.Config.ResultIndent, 0), maxIndent))
}

// Write gives what follows the => of a result, and may change values.
// Unless the settings decide it, JSON takes several lines if tall is set.
func (f Format) Write(values *value.Dict, tall bool) string {
	if !f.YAML {
		style := value.JSON{SortKeys: true, Indent: f.indent(), Pretty: f.Config.PrettyResults(tall)}
		text, _ := style.Append(nil, values) // What came from JSON goes back.
		return " " + string(text)
	}
	pretty := f.Config.PrettyResults(true)
	for _, name := range []string{"stdout", "stderr"} {
		if pretty && values.Has(name) {
			values.Delete(name + "_lines")
		}
	}
	options := yaml.DumpOptions{SortKeys: true, Width: -1, Indent: f.Config.ResultIndent, Blocks: pretty}
	text, _ := yaml.Dump(values, options) // What came from JSON has a YAML form.
	// Never in the first column, where a host's text could pass for Drover's own.
	margin := "\n" + f.indent()
	if margin == "\n" {
		margin += " "
	}
	return strings.ReplaceAll("\n"+strings.TrimSuffix(text, "\n"), "\n", margin)
}
