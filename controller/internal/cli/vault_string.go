package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// stringFlags are those of encrypt_string.
type stringFlags struct {
	names             []string
	stdinName         string
	prompt, showInput bool
}

func (f *stringFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.names, "name", "n", nil, "the variable's `NAME`; give one for each TEXT")
	flags.StringVar(&f.stdinName, "stdin-name", "", "the variable's `NAME` for the text on standard input")
	flags.BoolVarP(&f.prompt, "prompt", "p", false, "ask for the text, which keeps it out of the shell's history")
	flags.BoolVar(&f.showInput, "show-input", false, "show the text as it is typed")
}

type namedText struct{ name, text string }

func (v *vaultTool) encryptString(ctx context.Context, args []string) error {
	secret, err := v.sealer(ctx, v.identities(v.cfg))
	if err != nil {
		return err
	}
	texts, err := v.texts(ctx, args)
	if err != nil {
		return err
	}
	var out []byte
	for _, t := range texts {
		if t.text == "" {
			return errors.New("the text to encrypt is empty")
		}
		sealed, err := v.seal([]byte(t.text), secret)
		if err != nil {
			return err
		}
		if t.name != "" {
			out = append(out, t.name+": "...)
		}
		out = append(out, "!vault |\n"...)
		for line := range bytes.Lines(sealed) {
			out = append(append(out, "          "...), line...)
		}
	}
	return writePrivate(cmp.Or(v.output, standardStream), out)
}

// texts gathers what to encrypt: from the prompt or standard input, then the arguments.
func (f *stringFlags) texts(ctx context.Context, args []string) ([]namedText, error) {
	var given []namedText
	fromStdin := len(args) == 0 && !f.prompt || f.stdinName != ""
	for _, arg := range args {
		if arg == standardStream {
			fromStdin = true
		} else {
			given = append(given, namedText{text: arg})
		}
	}
	spareName := ""
	for i, name := range f.names {
		switch {
		case i < len(given):
			given[i].name = name
		case spareName == "" && (fromStdin && f.stdinName == "" || f.prompt):
			spareName = name
		default:
			return nil, exitWith(exitUsage, errors.New("there are more names than texts"))
		}
	}
	switch {
	case f.prompt && fromStdin:
		return nil, exitWith(exitUsage, errors.New("--prompt can't be used with text on standard input"))
	case f.prompt:
		asked, err := f.askText(ctx, spareName)
		return append([]namedText{asked}, given...), err
	case fromStdin:
		data, err := readInput(standardStream)
		return append([]namedText{{cmp.Or(f.stdinName, spareName), string(data)}}, given...), err
	}
	return given, nil
}

func (f *stringFlags) askText(ctx context.Context, name string) (asked namedText, err error) {
	t := terminal.Open(os.Stdin, os.Stderr, os.Stderr)
	defer t.Close()
	ctx = t.Interruptible(ctx)
	if asked.name = name; name == "" {
		if asked.name, err = t.Ask(ctx, "Variable name (enter for no name): ", false); err != nil {
			return asked, err
		}
	}
	asked.text, err = t.Ask(ctx, "String to encrypt: ", !f.showInput)
	return asked, err
}
