package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
)

type initFlags struct {
	ca                 caFlags
	domain, name, from string
	encrypt, replace   bool
}

func initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a fleet's CAs and your own certificate",
		Long: `Make the two CAs of a new fleet, and an admin's certificate for you, in DROVER_HOME
(default ~/.drover). CAs that are there already are never replaced.

With --from, make no CAs, but take the credentials that ` + "`drover issue`" + ` made for you.`,
		Example: `  drover init
  drover init --encrypt --ca-dir /media/key/drover-ca
  drover init --from alice.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Open(home.Dir())
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("from") {
				return f.join(h)
			}
			return f.found(h, cmd.Flags().Changed("domain"))
		},
	}
	flags := cmd.Flags()
	f.ca.register(flags)
	flags.StringVar(&f.domain, "domain", "drover", "the fleet's `name` in its certificates")
	flags.StringVar(&f.name, "name", "", "your `name` in audit logs (default your login name)")
	flags.BoolVar(&f.encrypt, "encrypt", false, "encrypt the CA keys with a passphrase, which --passphrase-file implies")
	flags.StringVar(&f.from, "from", "", "take credentials from this `file`, or - for standard input")
	flags.BoolVar(&f.replace, "replace", false, "with --from, replace credentials of another name or fleet")
	for _, other := range []string{"domain", "name", "encrypt", "ca-dir", "passphrase-file"} {
		cmd.MarkFlagsMutuallyExclusive("from", other)
	}
	return cmd
}

// found makes whichever of the CAs and the admin's certificate is missing.
func (f *initFlags) found(h *home.Home, domainGiven bool) error {
	if f.replace {
		return exitWith(exitUsage, errors.New("--replace goes with --from; CAs are replaced by `drover ca rotate`"))
	}
	if store, err := h.Identity(); err == nil {
		if f.encrypt || domainGiven && f.domain != store.Self().Domain {
			return fmt.Errorf("%s is set up already, so nothing was changed; `drover ca passphrase` encrypts its keys, and another %s starts another fleet", h.Path(), home.EnvVar)
		}
		fmt.Fprintf(stdout, "%s is set up already, for %s. Nothing was changed.\n", h.Path(), store.Self().ID)
		return nil
	} else if !errors.Is(err, identity.ErrNoCredentials) {
		return err
	}
	name := cmp.Or(f.name, loginName())
	if err := errors.Join(identity.ValidateName(name), identity.ValidateDomain(f.domain)); err != nil {
		return exitWith(exitUsage, err)
	}
	authority, err := f.authority()
	if err != nil {
		return err
	}
	id := identity.ID{Role: identity.RoleAdmin, Name: name}
	credentials, err := authority.Issue(identity.Grant{ID: id, Life: ca.DefaultLife(id.Role)}, nil)
	if err == nil {
		err = install(h, credentials, nil)
	}
	if err == nil {
		fmt.Fprintln(stdout, "Next, enrol a host: drover issue NAME --address ADDRESS")
		if f.ca.dir != "" {
			fmt.Fprintf(stdout, "Give that command the same --ca-dir, or set %s.\n", home.CAEnvVar)
		}
	}
	return err
}

func (f *initFlags) authority() (*ca.Authority, error) {
	authority, err := f.ca.open()
	if !errors.Is(err, ca.ErrNotFound) {
		if err == nil {
			fmt.Fprintf(stdout, "Using the CAs in %s.\n", f.ca.folder())
		}
		return authority, err
	}
	var passphrase []byte
	if f.encrypt || f.ca.file() != "" {
		if passphrase, err = newPassphrase(f.ca.file(), "--passphrase-file"); err != nil {
			return nil, err
		}
	}
	if authority, err = ca.Create(f.ca.folder(), f.domain, passphrase); err == nil {
		fmt.Fprintf(stdout, "Made the fleet's CAs in %s. Back that folder up: without it, no certificate can be renewed.\n", f.ca.folder())
	}
	return authority, err
}

func loginName() string {
	if u, err := user.Current(); err == nil && identity.ValidateName(u.Username) == nil {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), "admin")
}

// join takes a bundle from `drover issue`.
func (f *initFlags) join(h *home.Home) error {
	text, err := readPEMFile(f.from)
	if err != nil {
		return err
	}
	credentials, holder, err := identity.Enrolment(text, h.IdentityDir(), f.replace, time.Now())
	var hosts []home.Host
	if err == nil {
		hosts, err = home.ParseHosts(text)
	}
	if err != nil {
		return fmt.Errorf("--from %s: %w", f.from, err)
	}
	if holder.Role == identity.RoleAgent {
		return &diag.Error{
			Err:  fmt.Errorf("--from %s: these are the credentials of the host %s", f.from, holder.Name),
			Hint: "give them to `drover-agent enroll` there; a person's come from `drover issue NAME --role operator`",
		}
	}
	return install(h, credentials, hosts)
}

func install(h *home.Home, credentials identity.Credentials, hosts []home.Host) error {
	holder, err := identity.Describe(credentials.Chain)
	if err == nil {
		err = h.Remember(hosts...)
	}
	if err == nil {
		err = credentials.Save(h.IdentityDir())
	}
	if err == nil {
		fmt.Fprintf(stdout, "You are %s until %s, with credentials in %s.\n", holder.ID, trust.Day(holder.Expires()), h.IdentityDir())
	}
	return err
}
