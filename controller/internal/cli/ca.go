package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust/ca"
)

func caCommand() *cobra.Command {
	var keys caFlags
	cmd := &cobra.Command{
		Use:     "ca",
		Short:   "List certificates, encrypt the CA keys, or replace the CAs",
		Example: "  drover ca list",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	keys.register(cmd.PersistentFlags())
	cmd.AddCommand(listIssuedCommand(&keys), passphraseCommand(&keys), rotateCommand(&keys))
	return cmd
}

func listIssuedCommand(keys *caFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the certificates that the CAs have issued",
		Example: "  drover ca list --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			authority, err := keys.open()
			if err != nil {
				return err
			}
			records, err := authority.Issued()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSONValue(append([]ca.Record{}, records...))
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "HOLDER\tEXPIRES\tHOSTS\tUSERS\tSERIAL")
			for _, r := range records {
				expires := describeExpiry(r.Expires)
				if r.Revoked {
					expires = "revoked"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Holder(), expires, cell(strings.Join(r.Hosts, ",")), cell(strings.Join(r.Users, ",")), r.Serial)
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func passphraseCommand(keys *caFlags) *cobra.Command {
	var file string
	var remove bool
	cmd := &cobra.Command{
		Use:     "passphrase",
		Short:   "Encrypt the CA keys, or change their passphrase",
		Example: "  drover ca passphrase",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			authority, err := keys.unlock()
			if err != nil {
				return err
			}
			var passphrase []byte
			done := "The CA keys are stored with no passphrase."
			if !remove {
				if passphrase, err = newPassphrase(file, "--new-passphrase-file"); err != nil {
					return err
				}
				done = "The CA keys are encrypted. Backups made before now are as they were."
			}
			if err = authority.SetPassphrase(passphrase); err == nil {
				fmt.Fprintln(stdout, done)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&file, "new-passphrase-file", "", "a `file` that holds the new passphrase (default ask)")
	cmd.Flags().BoolVar(&remove, "remove", false, "store the keys unencrypted")
	cmd.MarkFlagsMutuallyExclusive("new-passphrase-file", "remove")
	return cmd
}
