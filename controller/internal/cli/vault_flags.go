package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	"github.com/drover-project/drover/internal/diag"
)

// vaultFlags say where the vault passwords come from.
type vaultFlags struct {
	ids, passwordFiles []string
	ask                bool
}

func (f *vaultFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.ids, "vault-id", nil, "a vault password's source, as `[ID@]SOURCE`: a file, a script or the word prompt")
	flags.StringArrayVar(&f.passwordFiles, "vault-password-file", nil, "a `FILE` that holds a vault password, or a script that prints it")
	flags.BoolVarP(&f.ask, "ask-vault-password", "J", false, "ask for the vault password")
	addAlias(flags, "vault-pass-file", "vault-password-file")
	addAlias(flags, "ask-vault-pass", "ask-vault-password")
}

// addUnusedVerbose accepts -v where there is no more to say, so that existing scripts work.
func addUnusedVerbose(flags *pflag.FlagSet) {
	flags.CountP("verbose", "v", "")
	flags.Lookup("verbose").Hidden = true
}

// addAlias gives a flag another name, which the help leaves out.
func addAlias(flags *pflag.FlagSet, alias, name string) {
	flag := *flags.Lookup(name)
	flag.Name, flag.Shorthand, flag.Hidden = alias, "", true
	flags.AddFlag(&flag)
}

// identities lists the sources of passwords, in the order in which they are tried.
func (f *vaultFlags) identities(cfg *config.Config) []string {
	identities := slices.Concat(cfg.VaultIdentityList, f.ids, f.passwordFiles)
	if cfg.VaultPasswordFile != "" {
		identities = append(identities, cfg.VaultPasswordFile)
	}
	if f.ask || cfg.AskVaultPass {
		identities = append(identities, vault.PromptSource)
	}
	return identities
}

// readKeyring gets each password. As in Ansible, a source that fails is only a
// warning if another one works. With confirm, a prompt asks twice.
func readKeyring(ctx context.Context, cfg *config.Config, identities []string, confirm bool, warn func(error)) (*vault.Keyring, error) {
	reader := vault.Reader{DefaultID: cfg.VaultIdentity, Stdin: os.Stdin, Stderr: os.Stderr}
	reader.Prompt = func(ctx context.Context, id string) ([]byte, error) { return askPassword(ctx, id, confirm) }
	keyring := &vault.Keyring{MatchID: cfg.VaultIDMatch}
	var failures []error
	for _, identity := range identities {
		secret, err := reader.Read(ctx, identity, keyring)
		if err == nil {
			keyring.Secrets = append(keyring.Secrets, secret)
		} else if _, atPrompt := errors.AsType[promptError](err); atPrompt || confirm {
			return nil, err // Encrypting under another password than was meant would lose the data.
		} else {
			failures = append(failures, err)
		}
	}
	if len(keyring.Secrets) == 0 {
		return keyring, errors.Join(failures...)
	}
	for _, err := range failures {
		warn(err)
	}
	return keyring, nil
}

type promptError struct{ error }

func (e promptError) Unwrap() error { return e.error }

func askPassword(ctx context.Context, id string, confirm bool) ([]byte, error) {
	// Standard input may be the text to encrypt.
	tty, err := terminal.Controlling()
	if err != nil {
		password, err := pipedLine(ctx)
		if err == nil && confirm {
			if again, _ := pipedLine(ctx); again != password {
				err = errors.New("the two passwords on standard input differ")
			}
		}
		if err != nil {
			return nil, promptError{&diag.Error{Err: err, Hint: "name a file with --vault-password-file FILE, or - for standard input"}}
		}
		return []byte(password), nil
	}
	defer tty.Close()
	t := terminal.Open(tty, tty, tty)
	defer t.Close()
	ctx = t.Interruptible(ctx)
	which := ""
	if id != vault.DefaultID {
		which = fmt.Sprintf(" (%s)", id)
	}
	prompt := "Vault password"
	if confirm {
		prompt = "New vault password"
	}
	password, err := t.Ask(ctx, prompt+which+": ", true)
	if err == nil && confirm {
		var again string
		if again, err = t.Ask(ctx, "Confirm new vault password"+which+": ", true); err == nil && again != password {
			err = errors.New("the two passwords differ")
		}
	}
	if err != nil {
		return nil, promptError{err}
	}
	return []byte(password), nil
}
