// Package git is the git module. It drives the host's own git.
package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// Module returns git.
func Module() sdk.Module { return sdk.DefineChecked("git", run) }

type repository struct {
	spec.Git
	task   *sdk.Task
	dir    string // Dest, once it holds a repository.
	result sdk.Result
}

func run(ctx context.Context, t *sdk.Task, a spec.Git) (sdk.Result, error) {
	r := &repository{Git: a, task: t}
	if err := r.check(); err != nil {
		return sdk.Result{}, err
	}
	if a.Umask != "" {
		mask, err := strconv.ParseUint(string(a.Umask), 8, 9)
		if err != nil {
			return sdk.Result{}, fmt.Errorf("umask must be an octal number such as '0022', not %q", a.Umask)
		}
		defer unix.Umask(int(safefile.Umask()))
		unix.Umask(int(mask)) // A plugin runs one task at a time.
	}
	err := r.converge(ctx)
	if err == nil && a.Archive != "" {
		err = r.archive(ctx)
	}
	r.result.Changed = r.result.Changed && err == nil // As under Ansible, a failure is not also a change.
	return r.result, err
}

func (r *repository) check() error {
	switch {
	case r.Dest == "" && r.Clone:
		return errors.New("the destination directory must be specified unless clone=no")
	case r.ArchivePrefix != "" && r.Archive == "":
		return errors.New("missing parameter(s) required by 'archive_prefix': archive")
	case r.Version == "":
		return errors.New("version is empty; is a variable in it?")
	}
	for _, word := range []string{r.Repo, r.Version, r.Remote, r.Refspec} {
		if strings.HasPrefix(word, "-") {
			return fmt.Errorf("%q starts with a dash, so git would take it for an option", word)
		}
	}
	if r.Repo = r.task.ExpandPath(r.Repo); !fileops.IsDir(r.Repo) {
		return nil
	}
	local, err := filepath.Abs(r.Repo)
	r.Repo = "file://" + local // Only so does git honour a depth.
	return err
}

func (r *repository) converge(ctx context.Context) error {
	marker := ".git"
	if r.Bare {
		marker = "config"
	}
	if r.Dest == "" || !fileops.Exists(filepath.Join(string(r.Dest), marker)) {
		return r.create(ctx)
	}
	r.dir = string(r.Dest)
	if err := r.relocate(ctx); err != nil {
		return err
	}
	before, err := r.head(ctx)
	if err != nil {
		return err
	}
	if r.result.Values.Set("before", before); !r.Update {
		r.result.Values.Set("after", before)
		return nil
	}
	if err := r.discardModifications(ctx); err != nil {
		return err
	}
	if err := r.pointAtRepo(ctx); err != nil {
		return err
	}
	target, err := r.resolve(ctx)
	if err != nil {
		return err
	}
	if r.task.CheckMode() {
		return r.report(ctx, before, target.commitOr(r.Version, before))
	}
	if err := r.fetch(ctx, target); err != nil {
		return err
	}
	return r.checkOut(ctx, before, target)
}

func (r *repository) create(ctx context.Context) error {
	r.result.Values.Set("before", nil)
	target, err := r.resolve(ctx)
	if err != nil {
		return err
	}
	if r.task.CheckMode() || !r.Clone {
		return r.report(ctx, "", target.commitOr(r.Version, ""))
	}
	if err := r.clone(ctx, target); err != nil {
		return err
	}
	r.dir, r.result.Changed = string(r.Dest), true
	if r.Refspec != "" {
		if err := r.fetch(ctx, target); err != nil {
			return err
		}
	}
	return r.checkOut(ctx, "", target)
}

// head is the commit that is checked out, or "" in a repository that has none yet.
func (r *repository) head(ctx context.Context) (string, error) {
	return r.git(ctx, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--")
}

func (r *repository) report(ctx context.Context, before, after string) error {
	r.result.Values.Set("after", after)
	if before == after {
		return nil
	}
	if r.result.Changed = true; !r.task.DiffMode() {
		return nil
	}
	text := ">> Newly checked out " + after
	if before != "" {
		var err error
		if text, err = r.git(ctx, "diff", "--no-ext-diff", before, after, "--"); err != nil { // In check mode it is not fetched.
			text = fmt.Sprintf(">> From %s to %s", before, after)
		}
	}
	r.result.Diffs = []sdk.Diff{{Prepared: text + "\n"}}
	return nil
}

func (r *repository) discardModifications(ctx context.Context) error {
	if r.Bare {
		return nil
	}
	modified, err := r.git(ctx, "status", "--porcelain", "--untracked-files=no")
	if err != nil || modified == "" {
		return err
	}
	message := "Local modifications exist in the destination: " + r.dir
	if !r.Force {
		return sdk.Fail(message + " (force=no).")
	}
	r.result.Changed = true
	if r.result.Values.Set("msg", message); !r.task.CheckMode() {
		_, err = r.git(ctx, "reset", "--hard", "HEAD")
	}
	return err
}

func (r *repository) pointAtRepo(ctx context.Context) error {
	address, err := r.git(ctx, "config", "--default", "", "--get", "remote."+r.Remote+".url")
	if err != nil {
		return err
	}
	plain := func(address string) string { return strings.TrimRight(strings.TrimPrefix(address, "file://"), "/") }
	moved := plain(address) != plain(r.Repo)
	r.result.Changed = r.result.Changed || moved
	if r.result.Values.Set("remote_url_changed", moved); !moved {
		r.Repo = address
	}
	if !moved || r.task.CheckMode() {
		return nil
	}
	verb := "set-url"
	if address == "" {
		verb = "add"
	}
	_, err = r.git(ctx, "remote", verb, r.Remote, r.Repo)
	return err
}

func (r *repository) relocate(ctx context.Context) error {
	if r.SeparateGitDir == "" {
		return nil
	}
	want, err := safefile.RealPath(string(r.SeparateGitDir))
	if err != nil {
		return err
	}
	now, err := r.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil || now == want {
		return err
	}
	r.result.Changed = true
	r.result.Values.Update(sdk.NewValues("git_dir_before", now, "git_dir_now", want))
	if !r.task.CheckMode() {
		_, err = r.git(ctx, "init", "--separate-git-dir", want)
	}
	return err
}
