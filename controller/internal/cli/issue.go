package cli

import (
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
)

type issueFlags struct {
	trust.Issuance
	ca           caFlags
	request, out string
	actions      []string
}

func issueCommand() *cobra.Command {
	var f issueFlags
	cmd := &cobra.Command{
		Use:   "issue NAME...",
		Short: "Issue credentials for a host, a person or a pipeline",
		Long: `Write NAME.pem, which holds a certificate, the CAs to trust and, unless you give
--request, a new private key. A host takes it with ` + "`drover-agent enroll`" + `, and is
added to the hosts that this controller knows. Others take it with ` + "`drover init --from`" + `.`,
		Example: `  drover issue web1 --address 192.0.2.10
  drover issue db1 --address 10.0.0.5 --via bastion
  drover issue web1 --request web1.csr    # the host made its own key
  drover issue alice --role operator
  drover issue shop --role ci --hosts 'web*' --users deploy --valid 30d`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, limit := range []struct {
				flag     string
				patterns []string
			}{{"hosts", f.Limits.Hosts}, {"users", f.Limits.Users}, {"actions", f.actions}} {
				if cmd.Flags().Changed(limit.flag) && len(limit.patterns) == 0 { // As from an unset shell variable.
					return exitWith(exitUsage, fmt.Errorf("--%s is empty; leave it out to set no limit", limit.flag))
				}
				for i, pattern := range limit.patterns {
					limit.patterns[i] = strings.TrimSpace(pattern)
				}
			}
			for _, action := range f.actions {
				f.Limits.Actions = append(f.Limits.Actions, identity.Action(action))
			}
			return f.run(names)
		},
	}
	flags := cmd.Flags()
	f.ca.register(flags)
	flags.StringVar((*string)(&f.Role), "role", string(identity.RoleAgent), "agent, admin, operator, ci, or a server's client")
	flags.StringVar(&f.Location.Address, "address", "", "where the host is reached, as `HOST[:PORT]` (default its name)")
	addWayFlags(flags, &f.Location)
	flags.StringVar(&f.request, "request", "", "sign the certificate request in this `file`, or - for standard input")
	flags.StringVarP(&f.out, "out", "o", ".", "the `path` to write to: a file, a folder, or - for standard output")
	flags.StringSliceVar(&f.Limits.Hosts, "hosts", nil, "allow only the hosts that match these `patterns`")
	flags.StringSliceVar(&f.Limits.Users, "users", nil, "allow only tasks that run as these `users`")
	flags.StringSliceVar(&f.actions, "actions", nil,
		"allow only these `actions`, of tasks, shell, cp and forward (default all, but only tasks with --hosts or --users)")
	flags.Var((*lifeFlag)(&f.Life), "valid", "how long the certificate lasts (default 365d for an agent or an admin, else 90d)")
	return cmd
}

func (f *issueFlags) check(names []string) error {
	switch {
	case f.Role != identity.RoleAgent && f.Location != home.Location{}:
		return errors.New("--address, --via and --dial-out-to are for hosts only")
	case len(names) > 1 && (f.Location.Address != "" || f.request != "" || f.out == "-"):
		return errors.New("--address, --request and --out - are for one name at a time")
	}
	return f.Check(names)
}

func (f *issueFlags) run(names []string) (err error) {
	if err := f.check(names); err != nil {
		return exitWith(exitUsage, err)
	}
	f.Key, err = f.requestedKey()
	if err != nil {
		return err
	}
	h, err := home.Open(home.Dir())
	if err != nil {
		return err
	}
	authority, err := f.ca.unlock()
	if err != nil {
		return err
	}
	paths, err := f.paths(names)
	if err != nil {
		return err
	}
	return f.Issue(h, authority, names, func(issued trust.Issued) error {
		return f.write(issued, paths[slices.Index(names, issued.Holder.Name)])
	})
}

func (f *issueFlags) requestedKey() (crypto.PublicKey, error) {
	if f.request == "" {
		return nil, nil
	}
	text, err := readPEMFile(f.request)
	if err != nil {
		return nil, err
	}
	key, err := identity.RequestedKey(text)
	if err != nil {
		return nil, fmt.Errorf("--request %s: %w", f.request, err)
	}
	return key, nil
}

// paths refuses to overwrite, since a file of that name may hold the only copy of a key.
func (f *issueFlags) paths(names []string) ([]string, error) {
	if f.out == "-" {
		return []string{"-"}, nil
	}
	info, err := os.Stat(f.out)
	paths := []string{f.out}
	if err == nil && info.IsDir() || len(names) > 1 || strings.HasSuffix(f.out, "/") {
		if err := os.MkdirAll(f.out, 0o700); err != nil {
			return nil, err
		}
		paths = nil
		for _, name := range names {
			paths = append(paths, filepath.Join(f.out, name+".pem"))
		}
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists; remove it, or choose another --out", path)
		}
	}
	return paths, nil
}

func (f *issueFlags) write(issued trust.Issued, path string) error {
	if path == "-" {
		_, err := os.Stdout.Write(issued.Bundle)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(issued.Bundle)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	next := "drover init --from"
	if f.Role == identity.RoleAgent {
		next = "drover-agent enroll"
	}
	secret := ""
	if f.Key == nil {
		secret = ", then delete it: it holds a private key"
	}
	fmt.Fprintf(stdout, "Wrote %s for %s, valid until %s. Give it to `%s`%s.\n",
		path, issued.Holder.ID, trust.Day(issued.Holder.Expires()), next, secret)
	return nil
}
