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

// userSwitches are the become methods beside sudo that only change the user, which an agent does by itself.
var userSwitches = []string{"su", "sudosu", "doas", "dzdo", "ksu", "pbrun", "pfexec", "pmrun", "run0", "sesu"}

// become makes the route run as the become user.
func (a *attempt) become(ctx context.Context, r *route, c *connection) error {
	from := r.user
	r.user = cmp.Or(c.text(a.task.BecomeUser, a.Config.BecomeUser, "ansible_sudo_user", "ansible_become_user"), "root")
	pos := cmp.Or(c.variable("ansible_become_method").Pos, a.task.BecomeMethod.Pos)
	method := config.ShortName(c.text(a.task.BecomeMethod, a.Config.BecomeMethod, "ansible_become_method"))
	command := c.text(a.task.BecomeExe, a.Config.BecomeExe, "ansible_become_exe")
	if command == "" && method == "su" {
		command = method
	}
	flags := readBecomeCommand(command + " " + c.text(a.task.BecomeFlags, a.Config.BecomeFlags, "ansible_become_flags"))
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
	switch method {
	case "sudo":
		if r.target.IsLocal() && controllerUser().UID != 0 {
			password, err := a.sudoPassword(ctx, c)
			a.Events.Secrets().Add(password)
			r.target.SudoUser, r.target.SudoPassword = r.user, password
			r.become = remote.Become{} // The real sudo does it.
			return err
		}
	case "machinectl", "community.general.machinectl":
		r.become = remote.Become{} // It opens a session of the user's own.
	default:
		if !slices.ContainsFunc(userSwitches, func(name string) bool { return method == name || method == "community.general."+name }) {
			return diag.Errorf(pos, "the become method '%s' is not supported", method).
				WithHint("remove the setting: the agent changes user by itself")
		}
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
