package git

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
)

// environment keeps git from prompting and from answering in another language, and carries the options for ssh.
func (r *repository) environment() []string {
	env := []string{"LC_ALL=C", "LANGUAGE=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}
	options := r.SSHOpts
	add := func(when bool, name, value string) {
		if when && !strings.Contains(options, name) {
			options += " -o " + name + "=" + value
		}
	}
	add(r.AcceptHostkey, "StrictHostKeyChecking", "no")
	add(r.AcceptNewHostkey, "StrictHostKeyChecking", "accept-new")
	add(r.KeyFile != "", "IdentitiesOnly", "yes")
	if r.KeyFile != "" {
		options += " -i " + shlex.Quote(string(r.KeyFile))
	}
	if options == "" {
		return env
	}
	add(true, "BatchMode", "yes")
	ssh := cmp.Or(r.task.Getenv("GIT_SSH_COMMAND"), shlex.Quote(cmp.Or(r.task.Getenv("GIT_SSH"), "ssh")))
	return append(env, "GIT_SSH_COMMAND="+ssh+" "+options)
}

func (r *repository) command(args ...string) sdk.Command {
	return sdk.Command{Argv: slices.Concat([]string{cmp.Or(string(r.Executable), "git")}, args), Dir: r.dir, Env: r.environment()}
}

// git runs git in the checkout, if there is one yet, and returns what it printed.
func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	return r.try(ctx, "", r.command(args...))
}

// try runs a command. If it fails, the message is failure or else what git said.
func (r *repository) try(ctx context.Context, failure string, command sdk.Command) (string, error) {
	exit, err := r.task.Run(ctx, command)
	if err != nil || exit.Code == 0 {
		return strings.TrimSpace(string(exit.Stdout)), err
	}
	stderr := r.redact(string(exit.Stderr))
	return "", sdk.Fail(cmp.Or(failure, strings.TrimSpace(stderr), "git failed"),
		"cmd", r.redact(shlex.Join(command.Argv)), "rc", exit.Code, "stdout", r.redact(string(exit.Stdout)), "stderr", stderr)
}

// redact hides the password or token in the repository's address.
func (r *repository) redact(text string) string {
	user := webclient.Userinfo(r.Repo)
	if user == "" || !strings.HasPrefix(r.Repo, "http") {
		return text
	}
	// Git takes what follows a password's own @ for the host.
	_, tail, _ := strings.Cut(user, "@")
	return strings.NewReplacer(user+"@", "********@", cmp.Or(tail, user)+"@", "********@").Replace(text)
}
