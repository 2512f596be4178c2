package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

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
	if r.user != "" {
		r.env = append(r.env, "SUDO_USER="+r.user)
	}
	r.user = cmp.Or(c.text(a.task.BecomeUser, a.Config.BecomeUser, "ansible_sudo_user", "ansible_become_user"), "root")
	const noSudo = "the agent starts the task as the user itself, with no session"
	pos := cmp.Or(c.variable("ansible_become_method").Pos, a.task.BecomeMethod.Pos)
	method := config.ShortName(c.text(a.task.BecomeMethod, a.Config.BecomeMethod, "ansible_become_method"))
	command := c.text(a.task.BecomeExe, a.Config.BecomeExe, "ansible_become_exe")
	if command == "" && method == "su" {
		command = method
	}
	var unused []string
	r.loginShell, unused = readBecomeCommand(command + " " + c.text(a.task.BecomeFlags, a.Config.BecomeFlags, "ansible_become_flags"))
	if len(unused) > 0 {
		a.Events.Warn(cmp.Or(a.task.BecomeFlags.Pos, a.task.BecomeExe.Pos), "'"+strings.Join(unused, " ")+"' in become_exe or become_flags has no effect: "+noSudo)
	}
	switch method {
	case "sudo":
		if self := controllerUser(); r.target.IsLocal() && self.UID != 0 && r.user != self.Name {
			password, err := a.sudoPassword(ctx, c)
			a.Events.Secrets().Add(password)
			r.target.SudoUser, r.target.SudoPassword = r.user, password
			return err
		}
	case "machinectl", "community.general.machinectl":
		a.Events.Warn(pos, "the become method machinectl has no effect: "+noSudo)
	default:
		if !slices.ContainsFunc(userSwitches, func(name string) bool { return method == name || method == "community.general."+name }) {
			return diag.Errorf(pos, "the become method '%s' is not supported", method).
				WithHint("remove the setting: the agent changes user by itself")
		}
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
	return actions.Once(a.Shared, sudoPasswordKey{}, func() (string, error) {
		switch file := a.Config.BecomePasswordFile; {
		case a.Config.BecomePassword != "":
			return a.Config.BecomePassword, nil
		case a.Config.BecomeAskPass:
			return a.Prompts.Ask(ctx, "BECOME password", true, 0)
		case file != "":
			secret, err := vault.Reader{Stdin: os.Stdin}.Read(ctx, "@"+file, &vault.Keyring{})
			if err != nil {
				return "", fmt.Errorf("get the become password from %s: %w", file, errors.Unwrap(err))
			}
			return string(secret.Forms()[0].Password), nil
		}
		return "", nil
	})
}
