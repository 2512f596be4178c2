package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/vault"
)

// vaultTool is one call of a vault subcommand.
type vaultTool struct {
	vaultFlags
	output, encryptID string
	newID, newFile    string // For rekey.
	stringFlags
	cfg *config.Config
}

func vaultCommand() *cobra.Command {
	var v vaultTool
	cmd := &cobra.Command{
		Use:   "vault",
		Short: "Encrypt and decrypt files and values, as ansible-vault does",
		Example: `  drover vault edit group_vars/all/secrets.yml
  drover vault encrypt_string --vault-password-file .pass --name db_password --prompt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return exitWith(exitUsage, cmd.Help()) },
	}
	v.add(cmd.PersistentFlags())
	addUnusedVerbose(cmd.PersistentFlags())
	add := func(use, short, example string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, Args: args, Example: "  drover vault " + strings.Fields(use)[0] + " " + example}
		sub.RunE = func(cmd *cobra.Command, args []string) (err error) {
			if v.cfg, err = project.LoadConfig(warnOnStderr); err != nil {
				return err
			}
			return run(cmd.Context(), args)
		}
		cmd.AddCommand(sub)
		return sub
	}
	some, anything := cobra.MinimumNArgs(1), cobra.ArbitraryArgs
	create := add("create FILE", "Write a new encrypted file in your editor", "secrets.yml", cobra.ExactArgs(1), v.create)
	edit := add("edit FILE...", "Change an encrypted file in your editor", "secrets.yml", some, v.edit)
	add("view FILE...", "Print what an encrypted file holds", "secrets.yml", some, v.view)
	encrypt := add("encrypt [FILE...]", "Encrypt files in place, or standard input", "--vault-id prod@prompt secrets.yml", anything, v.encrypt)
	decrypt := add("decrypt [FILE...]", "Decrypt files in place, or standard input", "secrets.yml --output -", anything, v.decrypt)
	rekey := add("rekey FILE...", "Change the password of encrypted files", "--vault-id old.txt --new-vault-id new.txt secrets.yml", some, v.rekey)
	text := add("encrypt_string [TEXT...]", "Encrypt a value, to paste into YAML", "--name db_password --prompt", anything, v.encryptString)

	for _, sub := range []*cobra.Command{encrypt, decrypt, text} {
		sub.Flags().StringVar(&v.output, "output", "", "write to `FILE`, or with - to standard output")
	}
	for _, sub := range []*cobra.Command{create, edit, encrypt, rekey, text} {
		sub.Flags().StringVar(&v.encryptID, "encrypt-vault-id", "", "which `ID` to encrypt with, if there are several")
	}
	create.Flags().Bool("skip-tty-check", false, "accepted; the editor is started with or without a terminal")
	rekey.Flags().StringVar(&v.newID, "new-vault-id", "", "the new password's source, as `[ID@]SOURCE`")
	rekey.Flags().StringVar(&v.newFile, "new-vault-password-file", "", "a `FILE` that holds the new password")
	rekey.MarkFlagsMutuallyExclusive("new-vault-id", "new-vault-password-file")
	v.addTo(text.Flags())
	return cmd
}

// keyring gets the passwords that open files, asking if none is named.
func (v *vaultTool) keyring(ctx context.Context) (*vault.Keyring, error) {
	return readKeyring(ctx, v.cfg, orPrompt(v.identities(v.cfg)), false, warnOnStderr)
}

func orPrompt(identities []string) []string {
	if len(identities) == 0 {
		return []string{vault.PromptSource}
	}
	return identities
}

// sealer gets the one password of these sources to encrypt with.
func (v *vaultTool) sealer(ctx context.Context, identities []string) (vault.Secret, error) {
	keyring, err := readKeyring(ctx, v.cfg, orPrompt(identities), true, warnOnStderr)
	if err != nil {
		return vault.Secret{}, err
	}
	return chooseSecret(keyring, cmp.Or(v.encryptID, v.cfg.VaultEncryptIdentity))
}

func chooseSecret(keyring *vault.Keyring, id string) (vault.Secret, error) {
	var ids []string
	for _, secret := range keyring.Secrets {
		ids = append(ids, secret.ID)
	}
	switch i := slices.Index(ids, id); {
	case i >= 0:
		return keyring.Secrets[i].Forms()[0], nil
	case id != "":
		return vault.Secret{}, fmt.Errorf("there is no password with the vault id %s; the ids are %s", id, strings.Join(ids, ", "))
	case len(ids) > 1:
		return vault.Secret{}, fmt.Errorf("there are several passwords (%s); choose one with --encrypt-vault-id", strings.Join(ids, ", "))
	}
	return keyring.Secrets[0].Forms()[0], nil
}

func (v *vaultTool) seal(plain []byte, secret vault.Secret) ([]byte, error) {
	return vault.Encrypt(plain, secret, []byte(v.cfg.VaultEncryptSalt))
}

func (v *vaultTool) encrypt(ctx context.Context, paths []string) error {
	secret, err := v.sealer(ctx, v.identities(v.cfg))
	if err != nil {
		return err
	}
	return v.convert(paths, writePrivate, func(data []byte) ([]byte, error) {
		if vault.IsEncrypted(data) {
			return nil, errors.New("it is already encrypted")
		}
		return v.seal(data, secret)
	})
}

func (v *vaultTool) decrypt(ctx context.Context, paths []string) error {
	keyring, err := v.keyring(ctx)
	if err != nil {
		return err
	}
	return v.convert(paths, writePrivate, func(data []byte) ([]byte, error) {
		plain, _, err := keyring.Decrypt(data)
		return plain, err
	})
}

func (v *vaultTool) view(ctx context.Context, paths []string) error {
	v.output = standardStream
	return v.decrypt(ctx, paths)
}

func (v *vaultTool) rekey(ctx context.Context, paths []string) error {
	keyring, err := v.keyring(ctx)
	if err != nil {
		return err
	}
	var identities []string
	if given := cmp.Or(v.newID, v.newFile); given != "" {
		identities = []string{given}
	}
	if cmp.Or(v.encryptID, v.cfg.VaultEncryptIdentity) != "" {
		identities = append(identities, v.cfg.VaultIdentityList...)
	}
	secret, err := v.sealer(ctx, identities)
	if err != nil {
		return err
	}
	return v.convert(paths, writeKeepingMode, func(data []byte) ([]byte, error) {
		plain, _, err := keyring.Decrypt(data)
		if err != nil {
			return nil, err
		}
		return v.seal(plain, secret)
	})
}
