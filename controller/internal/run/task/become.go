package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/sys/account"
)

// become makes the route run as the become user.
func (a *attempt) become(ctx context.Context, r *route, c *connection) error {
	written := c.text(a.task.BecomeMethod, a.Config.BecomeMethod, "ansible_become_method")
	method := strings.TrimPrefix(config.ShortName(written), "community.general.")
	settings := a.Config.BecomeWith(method)
	own := "ansible_" + config.BecomePrefix(method)
	from := r.user
	r.user = cmp.Or(c.text(a.task.BecomeUser, settings.User, own+"_user", "ansible_become_user"), "root")
	command := c.text(a.task.BecomeExe, settings.Exe, own+"_exe", "ansible_become_exe")
	if command == "" && method == "su" {
		command = method
	}
	flags := readBecomeCommand(command + " " + c.text(a.task.BecomeFlags, settings.Flags, own+"_flags", "ansible_become_flags"))
	if len(flags.unknown) > 0 {
		return diag.Errorf(cmp.Or(a.task.BecomeFlags.Pos, a.task.BecomeExe.Pos),
			"'%s' in become_exe or become_flags is not supported", strings.Join(flags.unknown, " ")).
			WithHint("remove it: the agent changes user by itself, and knows -i, -E, -H, -S, -n, su's - and su's -s")
	}
	if r.target.IsLocal() {
		from = controllerUser().Name
	}
	if from == r.user { // Ansible then runs no become command.
		return nil
	}
	r.loginShell = flags.loginShell
	r.become = remote.Become{Set: true, From: from, Su: flags.su, KeepEnv: flags.keepEnv, GoHome: flags.loginShell != ""}
	if method == "sudo" && !r.become.GoHome {
		r.become.Dir = c.vars.Text(c.variable("ansible_sudo_chdir"), a.Config.SudoChdir)
	}
	switch {
	case method == "sudo" && r.target.IsLocal() && controllerUser().UID != 0:
		password, err := a.sudoPassword(ctx, c)
		a.Events.Secrets().Add(password)
		r.target.SudoUser, r.target.SudoPassword = r.user, password
		r.become = remote.Become{Dir: r.become.Dir} // The real sudo does the rest.
		return err
	case method == "machinectl":
		r.become = remote.Become{} // It opens a session of the user's own.
	case !slices.Contains(config.BecomeMethods, method):
		pos := cmp.Or(c.variable("ansible_become_method").Pos, a.task.BecomeMethod.Pos)
		return diag.Errorf(pos, "the become method '%s' is not supported", config.ShortName(written)).
			WithHint("remove the setting: the agent changes user by itself")
	}
	return nil
}

// Become implements actions.Host, for a host that is reached through its agent.
func (a *attempt) Become(ctx context.Context, user string) error {
	r, err := a.findRoute(ctx)
	if err != nil {
		return err
	}
	if r.become.Set {
		r.user = r.become.From
		r.become = remote.Become{}
	}
	if user != "" && user != r.user {
		r.become = remote.Become{Set: true, From: r.user}
		r.user = user
	}
	return nil
}

var controllerUser = sync.OnceValue(account.Current)

type sudoPasswordKey struct{}

// sudoPassword is empty if the user has given none. The run asks only once, when a task first needs sudo.
func (a *attempt) sudoPassword(ctx context.Context, c *connection) (string, error) {
	if password := c.vars.Text(c.variable("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"), ""); password != "" {
		return password, nil
	}
	a.DoneRendering()
	return actions.Once(a.Shared, sudoPasswordKey{}, func() (string, error) {
		switch file := a.Config.BecomePasswordFile; {
		case a.Config.BecomePassword != "":
			return a.Config.BecomePassword, nil
		case a.Config.BecomeAskPass:
			return a.Prompts.Ask(ctx, "BECOME password", true, 0)
		case file != "" && file != "-": // Whoever starts the run reads standard input, into BecomePassword.
			secret, err := vault.Reader{}.Read(ctx, "@"+file, &vault.Keyring{})
			if err != nil {
				return "", fmt.Errorf("get the become password from %s: %w", file, errors.Unwrap(err))
			}
			return string(secret.Forms()[0].Password), nil
		}
		return "", nil
	})
}
