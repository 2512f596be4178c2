package cli

import (
	"errors"
	"regexp"
	"testing"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/py/shlex"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	// A call ends where the shell takes over.
	call := regexp.MustCompile(`[ (]drover ((?:'[^']*'|[^\n#<)'])+)`)
	substitution := regexp.MustCompile(`"\$\(.*\)"|\$\(date.*?\)`)
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		calls := call.FindAllStringSubmatch(substitution.ReplaceAllString(cmd.Example, "x"), -1)
		if len(calls) == 0 && !cmd.Hidden {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, match := range calls {
			if err := parseCall(match[1]); err != nil {
				t.Errorf("drover %s: %v", match[1], err)
			}
		}
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(rootCommand())
}

func parseCall(line string) error {
	words, err := shlex.Split(line)
	if err != nil {
		return err
	}
	cmd, args, err := rootCommand().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}
