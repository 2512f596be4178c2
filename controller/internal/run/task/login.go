package task

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/actions"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

type namedUserKey struct{ how, name string }

// nameLoginUser tells who the route logs in as, once for each user in a run. If only the agent
// knows, it returns the function that will.
func (a *attempt) nameLoginUser(r *route) (onDefaultUser func(name string)) {
	tell := func(key namedUserKey, host, text string) {
		_, _ = actions.Once(a.Shared, key, func() (struct{}, error) {
			a.Events.Notify(eventsv1.Level_LEVEL_USER, host, text)
			return struct{}{}, nil
		})
	}
	name := r.user
	if r.become.Set {
		name = r.become.From
	}
	switch {
	case r.target.IsLocal():
		tell(namedUserKey{how: "local"}, "", "Running on the controller as "+controllerUser().Name+".")
	case name != "":
		tell(namedUserKey{"named", name}, "", "Logging in as "+name+".")
	default:
		return func(name string) {
			who := "the default user of " + r.target.Name
			if name != "" {
				who = name + ", " + who
			}
			tell(namedUserKey{"default", name}, r.target.Name, "Logging in as "+who+".")
		}
	}
	return nil
}

// becomeFlags is what become_exe and become_flags ask for.
type becomeFlags struct {
	loginShell  string // Empty if none is wanted.
	su, keepEnv bool
	unknown     []string // The words that an agent can't honour.
}

func readBecomeCommand(command string) becomeFlags {
	var flags becomeFlags
	words := strings.Fields(command)
	shell := `"$SHELL"`
	login := false
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case path.Base(word) == "su":
			flags.su = true
		case strings.HasPrefix(path.Base(word), "sudo") || slices.Contains(config.BecomeMethods, path.Base(word)):
			flags.su = false
		case word == "-" || word == "--login" || flags.su && word == "-l":
			login = true
		case flags.su && (word == "-s" || word == "--shell") && i+1 < len(words):
			i++
			shell = words[i]
		case strings.HasPrefix(word, "--preserve-env") || flags.su && (word == "-m" || word == "-p"):
			flags.keepEnv = true
		case word[0] == '-' && strings.Trim(word[1:], "EHSiknsA") == "":
			login = login || strings.Contains(word, "i")
			flags.keepEnv = flags.keepEnv || strings.Contains(word, "E")
		case !slices.Contains([]string{"--set-home", "--stdin", "--non-interactive", "--shell"}, word):
			flags.unknown = append(flags.unknown, word)
		}
	}
	if login {
		flags.loginShell = shell
	}
	return flags
}

// loginEnvironment is what the profile of the route's user sets. It has no watcher, since it may hold secrets.
func (a *attempt) loginEnvironment(ctx context.Context, r *route, shell string) ([]string, error) {
	const mark = "\x00environment\x00" // A profile may print too.
	args, err := value.ToJSON(value.DictOf("cmd", "exec "+shell+` -l -c 'printf "\000environment\000"; exec /usr/bin/env -0'`))
	if err != nil {
		return nil, err
	}
	a.DoneRendering()
	reply, err := a.Fleet.Run(ctx, r.target, &remote.Call{
		Module: "shell", Args: args, User: r.user, Become: r.become, Env: r.env, NoLog: true, Timeout: a.timeout,
	})
	if err != nil {
		return nil, err
	}
	_, listed, found := bytes.Cut(reply.Stdout, []byte(mark))
	if !found {
		return nil, fmt.Errorf("become asks for a login shell, and that of %s ran no command: %.500s", r.user, slices.Concat(reply.Stdout, reply.Stderr))
	}
	return slices.DeleteFunc(strings.Split(string(listed), "\x00"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"", "_", "PWD", "OLDPWD", "SHLVL", "SSH_AUTH_SOCK"}, name)
	}), nil
}
