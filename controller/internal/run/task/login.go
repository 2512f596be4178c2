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
)

// readBecomeCommand looks in become_exe and become_flags for a login shell, which is empty
// if none is wanted. It also returns the words that an agent can't honour.
func readBecomeCommand(command string) (shell string, unused []string) {
	words, login, su := strings.Fields(command), false, false
	shell = `"$SHELL"`
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case path.Base(word) == "sudo" || path.Base(word) == "su":
			su = path.Base(word) == "su"
		case word == "-" || word == "--login" || su && word == "-l":
			login = true
		case su && (word == "-s" || word == "--shell") && i+1 < len(words):
			i++
			shell = words[i]
		case word[0] == '-' && strings.Trim(word[1:], "EHSin") == "":
			login = login || strings.Contains(word, "i")
		case !slices.Contains([]string{"--set-home", "--stdin", "--non-interactive", "--preserve-env"}, word):
			unused = append(unused, word)
		}
	}
	if !login {
		return "", unused
	}
	return shell, unused
}

// loginEnvironment is what the profile of the route's user sets. It has no watcher, since it may hold secrets.
func (a *attempt) loginEnvironment(ctx context.Context, r *route, shell string) ([]string, error) {
	const mark = "\x00environment\x00" // A profile may print too.
	args, err := value.ToJSON(value.DictOf("cmd", "exec "+shell+` -l -c 'printf "\000environment\000"; exec /usr/bin/env -0'`))
	if err != nil {
		return nil, err
	}
	var reply *remote.Reply
	a.Waiting(func() {
		reply, err = a.Fleet.Run(ctx, r.target, &remote.Call{Module: "shell", Args: args, User: r.user, Env: r.env, NoLog: true, Timeout: a.timeout})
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
		return slices.Contains([]string{"", "_", "PWD", "OLDPWD", "SHLVL"}, name)
	}), nil
}
