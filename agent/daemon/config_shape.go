package daemon

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// checkShape names the line of a misspelt, empty or misshapen setting in the file's own
// terms. The decoder would skip the first two, and a skipped policy allows everything.
func checkShape(node *yaml.Node, want reflect.Type, name string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	bad := func(problem string) error { return fmt.Errorf("line %d: %s %s", node.Line, name, problem) }
	switch {
	case node.ShortTag() == "!!null":
		return bad("has no value; give one, or remove the line")
	case want.Kind() == reflect.Struct && node.Kind != yaml.MappingNode:
		return bad("must hold settings, each written as name: value")
	case want.Kind() == reflect.Struct:
		return checkFields(node, want)
	case want.Kind() == reflect.Slice && node.Kind != yaml.SequenceNode:
		return bad("must be a list, such as [a, b]")
	case want.Kind() == reflect.Slice:
		for _, item := range node.Content {
			if err := checkShape(item, want.Elem(), "an item of "+name); err != nil {
				return err
			}
		}
	case node.Kind != yaml.ScalarNode:
		return bad("must be a single value")
	case want == reflect.TypeFor[time.Duration]():
		if _, err := time.ParseDuration(node.Value); err != nil {
			return bad("must be a time with its unit, such as 90s or 5m")
		}
	}
	return nil
}

func checkFields(mapping *yaml.Node, want reflect.Type) error {
	var names []string
	for field := range want.Fields() {
		if field.IsExported() {
			names = append(names, field.Tag.Get("yaml"))
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		i := slices.Index(names, key.Value)
		if i < 0 {
			return fmt.Errorf("line %d: unknown setting %q; the settings here are %s", key.Line, key.Value, strings.Join(names, ", "))
		}
		if err := checkShape(pair[1], want.Field(i).Type, key.Value); err != nil {
			return err
		}
	}
	return nil
}
