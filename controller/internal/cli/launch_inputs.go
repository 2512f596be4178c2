package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/charset"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxValueFile is above the server's limits for an input and a secret, so that the server words the refusal.
const maxValueFile = 2 << 20

// inputFlags give the inputs of a saved job.
type inputFlags struct{ values, files []string }

func (f *inputFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.values, "input", "e", nil, "give a saved job's input, as `NAME=VALUE` with the value taken as it is; or several, as JSON or @FILE")
	flags.StringArrayVar(&f.files, "input-file", nil, "read an input, such as a secret, from a file: `NAME=FILE`, or NAME=- for standard input")
}

func (f *inputFlags) any() bool { return len(f.values)+len(f.files) > 0 }

// read quotes no value in an error, since it may be a secret.
func (f *inputFlags) read() (map[string]string, error) {
	inputs := map[string]string{}
	for i, given := range slices.Concat(f.values, f.files) {
		some, err := readInputs(given, i >= len(f.values))
		if err != nil {
			return nil, err
		}
		for name, text := range some {
			if _, twice := inputs[name]; twice {
				return nil, exitWith(exitUsage, fmt.Errorf("the input %s is given twice; put commas between hosts", name))
			}
			if !utf8.ValidString(name + text) {
				return nil, exitWith(exitUsage, fmt.Errorf("the input %s must be text in UTF-8", name))
			}
			inputs[name] = text
		}
	}
	return inputs, nil
}

// readInputs reads one -e, or with fromFile one --input-file.
func readInputs(given string, fromFile bool) (map[string]string, error) {
	name, text, ok := strings.Cut(given, "=")
	switch {
	case !fromFile && isMapping(given):
		return saved.ParseInputs([]byte(given), "-e")
	case !fromFile && strings.HasPrefix(given, "@"):
		content, err := readValueFile(given[1:])
		if err != nil {
			return nil, err
		}
		return saved.ParseInputs(content, given[1:])
	case !ok || name == "" || strings.Contains(name, " "):
		return nil, exitWith(exitUsage, errors.New("give inputs as -e NAME=VALUE, -e @FILE, -e JSON or --input-file NAME=FILE"))
	case fromFile:
		content, err := readValueFile(text)
		return map[string]string{name: strings.TrimRight(string(content), "\r\n")}, err
	}
	return map[string]string{name: text}, nil
}

func isMapping(given string) bool { return strings.HasPrefix(strings.TrimSpace(given), "{") }

// checkOneEach refuses -e 'a=1 b=2' if the job has an input b: Ansible would set two variables, and a launch only one.
func (f *inputFlags) checkOneEach(s session, c *client.Client, req *controllerv1.LaunchRequest) error {
	for _, given := range f.values {
		words := strings.Fields(given)
		if isMapping(given) || strings.HasPrefix(given, "@") || !strings.Contains(strings.Join(words[1:], ""), "=") {
			continue
		}
		declared, err := declaredInputs(s, c, req)
		if err != nil {
			return err
		}
		for _, in := range declared {
			if slices.ContainsFunc(words[1:], func(word string) bool { return strings.HasPrefix(word, in.GetName()+"=") }) {
				return exitWith(exitUsage, fmt.Errorf("an -e sets one input, so give %s an -e of its own; "+
					"if %[1]s= is part of a text, give that as JSON or with --input-file", in.GetName()))
			}
		}
	}
	return nil
}

func declaredInputs(s session, c *client.Client, req *controllerv1.LaunchRequest) ([]*controllerv1.Input, error) {
	name := req.GetSavedJob()
	if earlier := req.GetAgain() + req.GetResume().GetId(); earlier != "" {
		got, _ := c.API.GetJob(s.ctx, &controllerv1.GetJobRequest{JobId: earlier}) // The launch says what is wrong with the id.
		name = got.GetJob().GetSavedJob().GetName()
	}
	projects, err := c.Projects(s.ctx)
	for _, job := range launchable(projects) {
		if job.GetName() == name {
			return job.GetInputs(), nil
		}
	}
	return nil, err
}

// readValueFile takes - for standard input.
func readValueFile(path string) (content []byte, err error) {
	in := os.Stdin
	if path != "-" {
		in, err = os.Open(path)
		if err != nil {
			return nil, err
		}
		defer in.Close()
	}
	content, err = io.ReadAll(io.LimitReader(in, maxValueFile))
	return charset.UTF8(content), err
}

// askForInputs asks on the terminal for what the server would miss.
func askForInputs(s session, c *client.Client, req *controllerv1.LaunchRequest) error {
	wanted, err := requiredInputs(s, c, req)
	if err != nil {
		return err
	}
	for _, in := range wanted {
		if _, given := req.GetInputs()[in.GetName()]; given {
			continue
		}
		prompt := report.Safe(strings.TrimSpace(in.GetName()+" "+inputRule(in)+" "+in.GetDescription())) + ": "
		req.Inputs[in.GetName()], err = s.term.Ask(s.ctx, prompt, in.GetType() == controllerv1.InputType_INPUT_TYPE_SECRET)
		if err != nil {
			return err
		}
	}
	return nil
}

func requiredInputs(s session, c *client.Client, req *controllerv1.LaunchRequest) (wanted []*controllerv1.Input, err error) {
	if earlier := req.GetAgain() + req.GetResume().GetId(); earlier != "" {
		got, err := c.API.GetJob(s.ctx, &controllerv1.GetJobRequest{JobId: earlier})
		for _, name := range got.GetJob().GetSavedJob().GetSecretInputs() {
			wanted = append(wanted, &controllerv1.Input{Name: name, Type: controllerv1.InputType_INPUT_TYPE_SECRET})
		}
		return wanted, err
	}
	declared, err := declaredInputs(s, c, req)
	return slices.DeleteFunc(declared, func(in *controllerv1.Input) bool { return !in.GetRequired() }), err
}
