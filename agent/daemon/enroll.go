package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/internal/identity"
)

func requestCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:     "request",
		Short:   "Make this host's key, and print a request for `drover issue --request`",
		Example: "  drover-agent request > web1.csr",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			key, err := identity.NewKey()
			if err != nil {
				return err
			}
			request, err := identity.NewRequest(key)
			if err == nil {
				err = identity.AddKey(c.IdentityDir, key)
			}
			if err == nil {
				_, err = os.Stdout.Write(request)
			}
			return err
		},
	}
}

func enrollCommand(s *settings) *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:     "enroll FILE|-",
		Aliases: []string{"enrol"},
		Short:   "Take the credentials that `drover issue` made for this host",
		Example: "  drover-agent enroll web1.pem --default-user deploy && systemctl restart drover-agent",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			in := os.Stdin
			if args[0] != "-" {
				if in, err = os.Open(args[0]); err != nil {
					return err
				}
				defer in.Close()
			}
			bundle, err := io.ReadAll(io.LimitReader(in, maxBundleSize))
			if err == nil {
				err = c.enroll(bundle, replace, s.flags)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", in.Name(), err)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "replace credentials of another name or fleet")
	return cmd
}

const maxBundleSize = 16 << 20

func (c *config) enroll(bundle []byte, replace bool, flags *pflag.FlagSet) error {
	dir := c.IdentityDir
	credentials, holder, err := identity.Enrolment(bundle, dir, replace, time.Now())
	if err != nil {
		return err
	}
	if holder.Role != identity.RoleAgent {
		return fmt.Errorf("these are the credentials of %s, and don't belong on a host; use those from `drover issue HOST`", holder.ID)
	}
	user, err := c.userToEnroll()
	if err != nil {
		return err
	}
	if err := recordUser(dir, user); err != nil {
		return err
	}
	if err := c.recordReach(flags); err != nil {
		return err
	}
	if err := credentials.Save(dir); err != nil {
		return err
	}
	fmt.Printf("Enrolled as %s until %s. Restart the agent to use the new credentials.\n", holder.Name, holder.Expires().UTC().Format(time.DateOnly))
	if c.DialOutTo != "" {
		fmt.Printf("The agent will open no port, and dial %s.\n", c.DialOutTo)
	}
	fmt.Printf("Tasks that name no user will run as %s.\n", user)
	return nil
}

// openIdentity lets an expired certificate through, for the agent must be there to be renewed.
func (c *config) openIdentity() (*identity.Store, error) {
	store, err := identity.Open(c.IdentityDir)
	if errors.Is(err, identity.ErrNoCredentials) {
		return nil, fmt.Errorf("this host is not enrolled: there is %w; run `drover issue NAME` on the controller, then `drover-agent enroll NAME.pem` here", err)
	} else if err != nil {
		return nil, err
	}
	if self := store.Self(); self.Role != identity.RoleAgent {
		return nil, fmt.Errorf("%s holds the certificate of %s, and an agent needs one with the role agent", c.IdentityDir, self.ID)
	}
	if len(store.Credentials().OperatorCAs) == 0 {
		return nil, fmt.Errorf("%s in %s holds no CA, so no controller could connect", identity.OperatorCAFile, c.IdentityDir)
	}
	return store, nil
}
