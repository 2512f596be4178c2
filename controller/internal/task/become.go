package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/actions"
	"github.com/drover-project/drover/controller/internal/config"
	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/value"
	"github.com/drover-project/drover/controller/internal/vault"
	"github.com/drover-project/drover/internal/account"
)

// userSwitches are the become methods beside sudo that only change the user, which an agent does by itself.
var userSwitches = []string{"su", "sudosu", "doas", "dzdo", "ksu", "pbrun", "pfexec", "pmrun", "run0", "sesu"}

// become makes the route run as the become user.
func (a *attempt) become(ctx context.Context, r *route, c *connection) error {
	if r.user != "" {
		r.env = append(r.env, "SUDO_USER="+r.user)
	}
	r.user = cmp.Or(c.text(a.task.BecomeUser, a.Config.BecomeUser, "ansible_sudo_user", "ansible_become_user"), "root")
	const noSudo = "the agent starts the task as the user itself, with no login shell or session"
	unused := func(keyword string, setting playbook.Setting, fallback string) {
		if text := c.text(setting, fallback, "ansible_"+keyword); text != "" && path.Base(text) != "sudo" {
			a.Events.Warn(setting.Pos, keyword+" has no effect: "+noSudo)
		}
	}
	unused("become_flags", a.task.BecomeFlags, a.Config.BecomeFlags)
	unused("become_exe", a.task.BecomeExe, a.Config.BecomeExe)

	pos := cmp.Or(c.variable("ansible_become_method").Pos, a.task.BecomeMethod.Pos)
	switch method := config.ShortName(c.text(a.task.BecomeMethod, a.Config.BecomeMethod, "ansible_become_method")); method {
	case "sudo":
		if self := controllerUser(); r.target.Local && self.UID != 0 && r.user != self.Name {
			password, err := a.sudoPassword(ctx, c)
			r.target.SudoUser, r.target.SudoPassword = r.user, password
			return err
		}
	case "machinectl", "community.general.machinectl":
		a.Events.Warn(pos, "the become method machinectl has no effect: "+noSudo)
	default:
		if !slices.ContainsFunc(userSwitches, func(name string) bool { return method == name || method == "community.general."+name }) {
			return value.Errorf(pos, "the become method '%s' is not supported", method).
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
		case a.Config.BecomeAskPass:
			return a.Prompts.Ask(ctx, "BECOME password", true, 0)
		case file != "":
			secret, err := vault.Reader{Stdin: os.Stdin}.Read(ctx, "@"+file, &vault.Keyring{})
			if err != nil {
				return "", fmt.Errorf("get the become password from %s: %w", file, errors.Unwrap(err))
			}
			return string(secret.Password), nil
		}
		return "", nil
	})
}
