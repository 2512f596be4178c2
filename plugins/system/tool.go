package system

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

// tool is a command line for one of the system's programs.
type tool struct {
	task  *sdk.Task
	argv  []string
	env   []string
	stdin string
	// said collects the output of changes as stdout and stderr.
	said *sdk.Values
}

func newTool(t *sdk.Task, argv ...string) *tool { return &tool{task: t, argv: argv} }

func (c *tool) add(words ...string) *tool {
	c.argv = append(c.argv, words...)
	return c
}

func (c *tool) addIf(wanted bool, words ...string) *tool {
	if wanted {
		c.add(words...)
	}
	return c
}

// option adds a flag and its value, unless that is empty.
func (c *tool) option(flag, value string) *tool { return c.addIf(value != "", flag, value) }

// number adds a flag and its value behind a prefix, if there is one.
func (c *tool) number(flag, prefix string, value *int) *tool {
	if value != nil {
		c.add(flag, prefix+strconv.Itoa(*value))
	}
	return c
}

func (c *tool) input(text string) *tool {
	c.stdin = text
	return c
}

// try runs the program. A non-zero exit is not an error.
func (c *tool) try(ctx context.Context) (sdk.Exit, error) {
	path, err := c.task.LookPath(c.argv[0])
	if err != nil {
		return sdk.Exit{}, fmt.Errorf("this task needs the program %s on the host: %w", c.argv[0], err)
	}
	command := sdk.Command{Argv: append([]string{path}, c.argv[1:]...), Env: append([]string{"LANGUAGE=C"}, c.env...)}
	if c.stdin != "" {
		command.Stdin = strings.NewReader(c.stdin)
	}
	return c.task.Run(ctx, command)
}

func (c *tool) output(ctx context.Context) (string, error) {
	exit, err := c.try(ctx)
	if err != nil {
		return "", err
	}
	if c.said != nil && len(exit.Stdout) > 0 {
		c.said.Set("stdout", exit.Stdout)
	}
	if c.said != nil && len(exit.Stderr) > 0 {
		c.said.Set("stderr", exit.Stderr)
	}
	return string(exit.Stdout), exit.Err(c.argv[0])
}

func (c *tool) run(ctx context.Context) error {
	_, err := c.output(ctx)
	return err
}

func (c *tool) change() sdk.Change { return sdk.Change{Apply: c.run} }

func installed(t *sdk.Task, program string) bool {
	_, err := t.LookPath(program)
	return err == nil
}

// checkName refuses a name that a program would read as an option, or a file as two lines.
func checkName(parameter, name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "\r\n") {
		return fmt.Errorf("%s is %q; it must be one line, not empty, that doesn't begin with -", parameter, name)
	}
	return nil
}
