package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/internal/py/shlex"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxSaid is how much of the end of a failed command's output is kept.
const maxSaid = 2048

type repository struct{ *controllerv1.Sync }

// fetch gives the branch's head, and checks it out unless it is the known commit. The time is zero if it did not.
func (r repository) fetch(ctx context.Context) (commit string, committed time.Time, err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return "", committed, errors.New("the server has no git on its PATH; install it")
	}
	if err := r.configure(); err != nil {
		return "", committed, err
	}
	commit, err = r.head(ctx)
	if err != nil || commit == r.GetKnownCommit() {
		return commit, committed, err
	}
	if err := r.clone(ctx); err != nil {
		return "", committed, err
	}
	described, err := command(ctx, "git", "log", "-1", "--format=%H %ct") // The branch may have moved meanwhile.
	if err != nil {
		return "", committed, err
	}
	commit, stamp, _ := strings.Cut(described, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return commit, time.Unix(seconds, 0), err
}

// configure works through the environment, so that it also holds for submodules and for the git that ansible-galaxy runs.
// The credentials lie outside the folders that are collected.
func (r repository) configure() error {
	dir, err := os.MkdirTemp("", "git")
	if err != nil {
		return err
	}
	ssh := "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=20 -o ServerAliveInterval=20 -o " +
		shlex.Quote(`UserKnownHostsFile="`+filepath.Join(dir, "known_hosts")+`"`)
	if len(r.GetDeployKey()) > 0 {
		ssh += " -o IdentitiesOnly=yes -i " + shlex.Quote(filepath.Join(dir, "key"))
	}
	settings := "[safe]\ndirectory = *\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 60\n" +
		"[credential]\nhelper = " + strconv.Quote("store --file "+shlex.Quote(filepath.Join(dir, "credentials"))) + "\n"
	files := map[string]string{
		"config":      settings,
		"credentials": r.credentials(),
		"key":         strings.ReplaceAll(string(r.GetDeployKey()), "\r\n", "\n"),
		"known_hosts": r.GetKnownHosts(),
	}
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600))
	}
	return errors.Join(err, os.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "config")),
		os.Setenv("GIT_SSH_COMMAND", ssh), os.Setenv("GIT_TERMINAL_PROMPT", "0"))
}

// credentials gives the token to the repository's own host, and to no other.
func (r repository) credentials() string {
	address, err := url.Parse(r.GetGit())
	if err != nil || len(r.GetGitToken()) == 0 {
		return ""
	}
	user := cmp.Or(address.User.Username(), "x-access-token") // GitHub's apps need this one, and other tokens take any.
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, User: url.UserPassword(user, string(r.GetGitToken()))}).String()
}

func (r repository) hideToken(text string) string {
	var secrets secret.Set
	secrets.Add(string(r.GetGitToken()))
	secrets.Add(string(r.GetDeployKey()))
	return secrets.Mask(text)
}

// head takes a branch before a tag of the same name, as clone does.
func (r repository) head(ctx context.Context) (string, error) {
	refs := []string{"HEAD"}
	if branch := r.GetBranch(); branch != "" {
		refs = []string{"refs/heads/" + branch, "refs/tags/" + branch + "^{}", "refs/tags/" + branch}
	}
	listed, err := command(ctx, "git", append([]string{"ls-remote", "--", r.GetGit()}, refs...)...)
	if err != nil {
		return "", r.explain(err)
	}
	for _, ref := range refs {
		for line := range strings.SplitSeq(listed, "\n") {
			if commit, found := strings.CutSuffix(line, "\t"+ref); found {
				return commit, nil
			}
		}
	}
	if r.GetBranch() == "" {
		return "", errors.New("it has no default branch; push to it, or name a branch in server.yml")
	}
	return "", fmt.Errorf("it has no branch or tag %s", r.GetBranch())
}

// explain adds what to check, for an address of this kind.
func (r repository) explain(err error) error {
	switch address := r.GetGit(); {
	case strings.HasPrefix(address, "/") || strings.HasPrefix(address, "file:"):
		return fmt.Errorf("%w\ncheck that the path is the top of a repository, and that all its files have the same rights", err)
	case strings.HasPrefix(address, "http"):
		return fmt.Errorf("%w\ncheck the address, and for a private repository the secret git-token", err)
	case strings.HasPrefix(address, "git:"):
		return err
	}
	return fmt.Errorf("%w\ncheck the address, the project's known_hosts and its secret deploy-key", err)
}

func (r repository) clone(ctx context.Context) error {
	clone := func(depth ...string) error {
		args := append([]string{"clone", "--quiet", "--no-local", "--recurse-submodules", "--template="}, depth...)
		if r.GetBranch() != "" {
			args = append(args, "--branch="+r.GetBranch())
		}
		_, err := command(ctx, "git", append(args, "--", r.GetGit(), ".")...)
		return err
	}
	err := clone("--depth=1")
	if left, _ := os.ReadDir("."); err != nil && len(left) == 0 { // A plain web server can't give a shallow clone.
		err = clone()
	}
	if err != nil {
		return err
	}
	inLFS, _ := command(ctx, "git", "ls-files", ":(attr:filter=lfs)")
	if filter, _ := command(ctx, "git", "config", "filter.lfs.smudge"); inLFS != "" && filter == "" {
		return errors.New("it keeps files in Git LFS; install git-lfs on the server, and run: git lfs install --system")
	}
	return nil
}

// command gives what a program prints. Its error is the program's last words.
func command(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	printed, err := cmd.Output()
	if said := bytes.TrimSpace(stderr.Bytes()); err != nil && len(said) > 0 {
		err = errors.New(strings.ReplaceAll(string(said[max(0, len(said)-maxSaid):]), "\n\n", "\n"))
	}
	return strings.TrimSpace(string(printed)), err
}
