package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/duration"
)

const passphraseEnvVar = "DROVER_CA_PASSPHRASE_FILE"

// caFlags say where the CA keys are, and how to open them.
type caFlags struct{ dir, passphraseFile string }

func (f *caFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.dir, "ca-dir", "", "the `folder` of the CA keys (default $"+home.CAEnvVar+", or $"+home.EnvVar+"/ca)")
	flags.StringVar(&f.passphraseFile, "passphrase-file", "", "a `file` that holds the CA keys' passphrase (default $"+passphraseEnvVar+", or ask)")
}

func (f *caFlags) folder() string {
	return cmp.Or(f.dir, os.Getenv(home.CAEnvVar), home.CADir(home.Dir()))
}

func (f *caFlags) file() string { return cmp.Or(f.passphraseFile, os.Getenv(passphraseEnvVar)) }

func (f *caFlags) open() (*ca.Authority, error) {
	authority, err := ca.Open(f.folder(), func() ([]byte, error) {
		if f.file() != "" {
			return readPassphrase(f.file())
		}
		return askPassphrase("Passphrase of the CA keys: ", "--passphrase-file")
	})
	if errors.Is(err, ca.ErrNotFound) {
		return nil, &diag.Error{Err: err, Hint: "run `drover init` first, or point --ca-dir at the folder that it made"}
	}
	return authority, err
}

// unlock is open for a command that will sign, so that it asks for the passphrase before it begins.
func (f *caFlags) unlock() (*ca.Authority, error) {
	authority, err := f.open()
	if err != nil {
		return nil, err
	}
	return authority, authority.Unlock()
}

func readPassphrase(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the passphrase: %w", err)
	}
	if text = bytes.TrimSpace(charset.UTF8(text)); len(text) == 0 {
		return nil, fmt.Errorf("the passphrase file %s is empty", file)
	}
	return text, nil
}

func askPassphrase(prompt, flag string) ([]byte, error) {
	t := terminal.Open(os.Stdin, os.Stderr, os.Stderr)
	defer t.Close()
	if !t.Interactive() {
		return nil, fmt.Errorf("the CA keys need a passphrase, and there is no terminal to ask at; give %s", flag)
	}
	answer, err := t.Ask(t.Interruptible(context.Background()), prompt, true)
	if answer = strings.TrimSpace(answer); err == nil && answer == "" {
		err = errors.New("the passphrase is empty")
	}
	return []byte(answer), err
}

// newPassphrase reads file or, with none, asks twice.
func newPassphrase(file, flag string) ([]byte, error) {
	if file != "" {
		return readPassphrase(file)
	}
	first, err := askPassphrase("New passphrase for the CA keys: ", flag)
	if err != nil {
		return nil, err
	}
	second, err := askPassphrase("The same again: ", flag)
	if err == nil && !bytes.Equal(first, second) {
		err = errors.New("the two passphrases differ; nothing was changed")
	}
	return first, err
}

// lifeFlag is a duration that may be given in days.
type lifeFlag time.Duration

func (l *lifeFlag) Type() string { return "duration" }

func (l *lifeFlag) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (l *lifeFlag) Set(text string) error {
	life, err := duration.Parse(text)
	if err != nil || life < time.Second {
		return errors.New("write a time such as 90d, 12h or 30m")
	}
	*l = lifeFlag(life)
	return nil
}

// maxPEMSize is far above a bundle for ten thousand hosts.
const maxPEMSize = 16 << 20

// readPEMFile reads a file, or standard input for "-".
func readPEMFile(name string) ([]byte, error) {
	f := os.Stdin
	if name != "-" {
		var err error
		if f, err = os.Open(name); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	text, err := io.ReadAll(io.LimitReader(f, maxPEMSize+1))
	if len(text) > maxPEMSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", f.Name(), maxPEMSize>>20)
	}
	return text, err
}
