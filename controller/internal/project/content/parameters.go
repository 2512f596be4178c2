package content

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

// Parameters returns the names and aliases that a module's documentation gives its parameters.
func (f *Finder) Parameters(module *Plugin) []string {
	if known, ok := f.parameters.Load(module.Path); ok {
		return known.([]string)
	}
	doc := documentation(module.Path, "DOCUMENTATION")
	names := optionsOf(doc)
	extended := doc.Value("extends_documentation_fragment")
	fragments, isList := value.Sequence(extended)
	if !isList && extended != nil {
		fragments = []value.Value{extended}
	}
	for _, fragment := range fragments {
		collection, name, _ := SplitName(qualify(Builtin, value.Str(fragment)))
		file, section, hasSection := strings.Cut(name, ".")
		if !hasSection {
			section = "DOCUMENTATION"
		}
		if c, err := f.Collection(collection); err == nil {
			path := filepath.Join(c.pluginDir("doc_fragments"), file+".py")
			names = append(names, optionsOf(documentation(path, strings.ToUpper(section)))...)
		}
	}
	f.parameters.Store(module.Path, names)
	return names
}

// documentation reads the YAML that a Python file assigns to a name, or gives nil.
func documentation(path, name string) *value.Dict {
	code, _ := os.ReadFile(path)
	text := regexp.MustCompile(`(?ms)^ *` + regexp.QuoteMeta(name) + ` = r?(?:"""(.*?)"""|'''(.*?)''')`).FindSubmatch(code)
	if text == nil {
		return nil
	}
	parsed, _ := yaml.ParseData(slices.Concat(text[1], text[2]))
	doc, _ := parsed.(*value.Dict)
	return doc
}

func optionsOf(doc *value.Dict) (names []string) {
	options := doc.Dict("options")
	for name := range options.All() {
		aliases, _ := value.Sequence(options.Dict(value.Str(name)).Value("aliases"))
		names = append(names, value.Str(name))
		for _, alias := range aliases {
			names = append(names, value.Str(alias))
		}
	}
	return names
}
