package git

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
)

// target is what version means to the remote. With neither branch nor tag, it is taken for a commit.
type target struct{ branch, tag, commit string }

// commitOr is the commit to expect: the remote's, or else version itself, which may be short for current.
func (t target) commitOr(version, current string) string {
	switch {
	case t.commit != "":
		return t.commit
	case strings.HasPrefix(current, version):
		return current
	}
	return version
}

func (r *repository) resolve(ctx context.Context) (target, error) {
	name := r.Version
	if name == "HEAD" && r.dir != "" && !r.Bare {
		// A checkout stays on its branch.
		if branch, err := r.git(ctx, "symbolic-ref", "--quiet", "--short", "HEAD"); err == nil {
			name = branch
		}
	}
	listing, err := r.git(ctx, "ls-remote", "--symref", "--", r.Repo, "HEAD", "refs/heads/"+name, "refs/tags/"+name, "refs/tags/"+name+"^{}")
	if err != nil {
		return target{}, err
	}
	refs, headBranch := map[string]string{}, ""
	for line := range strings.Lines(listing) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, symbolic := strings.CutPrefix(commit, "ref: refs/heads/"); !symbolic {
			refs[strings.TrimSuffix(ref, "^{}")] = commit // What a tag leads to comes after the tag.
		} else if ref == "HEAD" {
			headBranch = branch
		}
	}
	switch {
	case refs["refs/heads/"+name] != "":
		return target{branch: name, commit: refs["refs/heads/"+name]}, nil
	case r.Version == "HEAD":
		return target{branch: headBranch, commit: refs["HEAD"]}, nil
	case refs["refs/tags/"+name] != "":
		return target{tag: name, commit: refs["refs/tags/"+name]}, nil
	}
	return target{}, nil
}

// shallow returns the option for depth, which needs a ref to start from.
func (r *repository) shallow(t target) []string {
	if r.Depth < 1 || t.commit == "" && r.Refspec == "" {
		return nil
	}
	return []string{"--depth", strconv.Itoa(r.Depth)}
}

func (r *repository) clone(ctx context.Context, t target) error {
	args := append([]string{"clone"}, r.shallow(t)...)
	if r.Depth > 0 && len(args) == 1 {
		r.task.Warn("Ignoring depth argument. Shallow clones are only available for HEAD, branches, tags or in combination with refspec.")
	}
	add := func(when bool, words ...string) {
		if when {
			args = append(args, words...)
		}
	}
	add(r.Bare, "--bare")
	add(!r.Bare, "--origin", r.Remote)
	add(t.branch+t.tag != "" && (!r.Bare || r.SingleBranch || r.Depth > 0), "--branch", t.branch+t.tag)
	add(r.SingleBranch, "--single-branch")
	add(r.Reference != "", "--reference", r.Reference)
	add(r.SeparateGitDir != "", "--separate-git-dir", string(r.SeparateGitDir))
	if _, err := r.git(ctx, append(args, "--", r.Repo, string(r.Dest))...); err != nil || !r.Bare || r.Remote == "origin" {
		return err
	}
	_, err := r.git(ctx, "-C", string(r.Dest), "remote", "add", r.Remote, r.Repo)
	return err
}

func (r *repository) tracking(branch string) string {
	if r.Bare {
		return "refs/heads/" + branch
	}
	return "refs/remotes/" + r.Remote + "/" + branch
}

func (r *repository) fetch(ctx context.Context, t target) error {
	args := append([]string{"fetch"}, r.shallow(t)...)
	narrow := len(args) > 1 || r.SingleBranch && t.commit != ""
	if r.Force {
		args = append(args, "--force")
	}
	args = append(args, r.Remote)
	switch {
	case !narrow:
		args = append(args, "--tags", "+refs/heads/*:"+r.tracking("*"))
		if r.Bare {
			args = append(args, "+refs/tags/*:refs/tags/*")
		}
	case t.branch != "":
		args = append(args, "+refs/heads/"+t.branch+":"+r.tracking(t.branch))
	case t.tag != "":
		args = append(args, "+refs/tags/"+t.tag+":refs/tags/"+t.tag)
	}
	if r.Refspec != "" {
		args = append(args, r.Refspec)
	}
	if _, err := r.git(ctx, args...); err != nil {
		return fmt.Errorf("Failed to download remote objects and refs: %w", err) //nolint:staticcheck // Ansible's wording.
	}
	return nil
}

func (r *repository) checkOut(ctx context.Context, before string, t target) error {
	revision, args := r.Version, []string{"checkout", "--force"}
	if t.branch != "" {
		revision, args = r.tracking(t.branch), append(args, "-B", t.branch)
	} else if t.tag != "" {
		revision = "refs/tags/" + t.tag
	}
	if err := r.verify(ctx, revision); err != nil {
		return err
	}
	if !r.Bare {
		if _, err := r.try(ctx, "Failed to checkout "+r.Version, r.command(append(args, revision, "--")...)); err != nil {
			return err
		}
		if err := r.updateSubmodules(ctx); err != nil {
			return err
		}
	}
	after, err := r.head(ctx)
	if err != nil {
		return err
	}
	return r.report(ctx, before, after)
}

func (r *repository) verify(ctx context.Context, revision string) error {
	if !r.VerifyCommit {
		return nil
	}
	kind, err := r.git(ctx, "cat-file", "-t", revision)
	if err != nil {
		return err
	}
	var status strings.Builder
	command := r.command("verify-"+kind, "--raw", revision)
	command.Stderr = &status
	if _, err := r.try(ctx, fmt.Sprintf("Failed to verify GPG signature of commit/tag %q", r.Version), command); err != nil || len(r.GPGAllowlist) == 0 {
		return err
	}
	for line := range strings.Lines(status.String()) {
		// The fingerprint of the primary key comes last.
		if fields := strings.Fields(line); strings.HasPrefix(line, "[GNUPG:] VALIDSIG ") &&
			slices.ContainsFunc(r.GPGAllowlist, func(allowed string) bool { return strings.EqualFold(allowed, fields[len(fields)-1]) }) {
			return nil
		}
	}
	return sdk.Fail(fmt.Sprintf("The gpg_allowlist does not include the public key that signed %q", r.Version), "stderr", status.String())
}

func (r *repository) updateSubmodules(ctx context.Context) error {
	if !r.Recursive || !fileops.Exists(filepath.Join(r.dir, ".gitmodules")) {
		return nil
	}
	update := []string{"submodule", "update", "--init", "--recursive"}
	if r.TrackSubmodules {
		update = append(update, "--remote")
	}
	if r.Force {
		update = append(update, "--force")
	}
	status := []string{"submodule", "status", "--recursive"}
	var answers []string
	for _, args := range [][]string{status, {"submodule", "sync", "--recursive"}, update, status} {
		answer, err := r.git(ctx, args...)
		if err != nil {
			return err
		}
		answers = append(answers, answer)
	}
	if answers[0] != answers[len(answers)-1] {
		r.result.Changed = true
		r.result.Values.Set("submodules_changed", true)
	}
	return nil
}

func (r *repository) archive(ctx context.Context) error {
	format := map[string]string{".zip": "zip", ".tar": "tar", ".gz": "tar.gz", ".tgz": "tgz"}[filepath.Ext(string(r.Archive))]
	if format == "" {
		return fmt.Errorf("archive must end in .zip, .tar, .tar.gz or .tgz: %s", r.Archive)
	}
	if r.dir == "" {
		return nil // Nothing was cloned.
	}
	revision := "HEAD"
	if r.Bare {
		revision = r.Version
	}
	write := func(to io.Writer) error {
		command := r.command("archive", "--format", format, "--prefix="+r.ArchivePrefix, revision)
		command.Stdout = to
		_, err := r.try(ctx, "", command)
		return err
	}
	file, err := fileops.Inspect(r.task, string(r.Archive), true)
	if err != nil {
		return err
	}
	if old, err := filetree.SumFile(file.Path); err == nil {
		fresh := filetree.NewSummer()
		if err := write(fresh); err != nil || *fresh.Digest() == *old {
			return err
		}
	}
	if r.result.Changed = true; r.task.CheckMode() {
		return nil
	}
	return file.Replace(ctx, fileops.Write{}, write)
}
