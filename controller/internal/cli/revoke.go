package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust"
)

type revokeFlags struct {
	fleet   fleetFlags
	keys    caFlags
	serials []string
	list    string
}

func revokeCommand() *cobra.Command {
	var f revokeFlags
	cmd := &cobra.Command{
		Use:   "revoke [NAME|ROLE/NAME...]",
		Short: "Revoke certificates, and tell every host",
		Long: `Revoke every certificate issued to those names, and send the signed list to every
host. A host that has it closes the holder's connections and ends the holder's tasks.
The hosts that were missed are named: run this again with no names to reach them.

Revoking your own name gives you a new key first.`,
		Example: `  drover revoke operator/alice
  drover revoke web7                  # a host that is gone or stolen
  drover revoke                       # send the list again
  drover revoke --list crl.pem        # with your own PKI`,
		RunE: func(cmd *cobra.Command, names []string) error { return f.run(cmd.Context(), names) },
	}
	flags := cmd.Flags()
	f.fleet.add(flags)
	f.keys.register(flags)
	flags.StringArrayVar(&f.serials, "serial", nil, "revoke one certificate, by the `number` that 'drover ca list' shows")
	flags.StringVar(&f.list, "list", "", "send the revocation lists in this PEM `file`, which were signed elsewhere")
	return cmd
}

func (f *revokeFlags) run(ctx context.Context, names []string) error {
	r, err := f.fleet.whole(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.NeedAdmin(); err != nil {
		return err
	}
	revocation := r.Revocation()
	if err := f.takeList(revocation); err != nil {
		return err
	}
	if err := f.revoke(revocation, names); err != nil {
		return err
	}
	err = revocation.Send(ctx)
	if errors.Is(err, trust.ErrNothingRevoked) {
		return exitWith(exitUsage, err)
	}
	return roundExit(err)
}

func (f *revokeFlags) takeList(revocation *trust.Revocation) error {
	if f.list == "" {
		return nil
	}
	text, err := readPEMFile(f.list)
	if err != nil {
		return err
	}
	if err := revocation.TakeLists(text); err != nil {
		return fmt.Errorf("%s: %w", f.list, err)
	}
	return nil
}

func (f *revokeFlags) revoke(revocation *trust.Revocation, names []string) error {
	if len(names)+len(f.serials) > 0 {
		authority, err := f.keys.unlockFor(revocation.Round)
		if err != nil {
			return err
		}
		return revocation.Revoke(authority, names, f.serials)
	}
	authority, err := f.keys.open()
	if err != nil {
		return nil // Sending a list again needs no CA keys.
	}
	return revocation.TakeFrom(authority) // Another admin may have revoked with these keys.
}
