package fileops

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/selinux"
)

const policyDefault = "_default"

// Label returns the SELinux context of path, or "" on a host without SELinux.
func Label(path string) string {
	if !selinux.Enabled() {
		return ""
	}
	label, _ := safefile.Attribute(path, safefile.LabelAttribute) // Some filesystems keep none.
	return strings.TrimRight(string(label), "\x00")
}

// policyLabel returns the context that the policy gives path, or "" if it gives none.
func policyLabel(path string, kind selinux.Kind) (string, error) {
	if !selinux.Enabled() {
		return "", nil
	}
	policy, err := selinux.Current()
	if err != nil {
		return "", err
	}
	dir, err := safefile.RealPath(safefile.Dir(strings.TrimRight(path, "/")))
	if err != nil {
		return "", err
	}
	return policy.Label(filepath.Join(dir, filepath.Base(path)), kind)
}

// NewLabel returns the policy's context for a directory, an empty file or an archive's member that is made at path.
// It is "" below a directory that was given another type than the policy's: that type is then inherited.
func NewLabel(path string, kind selinux.Kind) (string, error) {
	label, err := policyLabel(path, kind)
	if label == "" {
		return "", err
	}
	parent, err := safefile.RealPath(safefile.Dir(strings.TrimRight(path, "/")))
	if err != nil {
		return "", err
	}
	usual, err := policyLabel(parent, selinux.Dir)
	if actual := Label(parent); actual != "" && typeOf(actual) != typeOf(usual) {
		return "", err
	}
	return label, err
}

// LabelNew gives what has just been made at path its NewLabel.
func LabelNew(path string, kind selinux.Kind) error {
	label, err := NewLabel(path, kind)
	if label == "" || label == Label(path) {
		return err
	}
	return safefile.SetLabel(path, label)
}

func typeOf(label string) string {
	if parts := strings.SplitN(label, ":", 4); len(parts) > 2 {
		return parts[2]
	}
	return ""
}

// WithPolicyLabel returns the attributes with the policy's whole context, which then also replaces an old one.
func (a *Attrs) WithPolicyLabel() *Attrs {
	with := *a
	with.given.SEUser = policyDefault
	with.given.SERole = policyDefault
	with.given.SEType = policyDefault
	with.given.SELevel = policyDefault
	return &with
}

func (a *Attrs) labelParts() []string {
	return []string{a.given.SEUser, a.given.SERole, a.given.SEType, a.given.SELevel}
}

func (a *Attrs) namesLabel() bool {
	return a.given.SEUser != "" || a.given.SERole != "" || a.given.SEType != "" || a.given.SELevel != ""
}

// relabel lays the task's user, role, type and level over now, the context that f has or would start with.
func (a *Attrs) relabel(f *File, now string) (string, error) {
	if now == "" || !a.namesLabel() {
		return now, nil
	}
	given := a.labelParts()
	if !slices.Contains(given, policyDefault) {
		return mergeLabel(now, "", given), nil
	}
	kind := selinux.File
	if f.IsDir() {
		kind = selinux.Dir
	} else if f.IsLink() {
		kind = selinux.Link
	}
	policy, err := policyLabel(f.Path, kind)
	return mergeLabel(now, policy, given), err
}

// stagedLabel returns the context for the new content of f. That of a new file starts from the policy's.
func (a *Attrs) stagedLabel(f *File, staged *safefile.Staged) (string, error) {
	if !selinux.Enabled() {
		return "", nil
	}
	if f.IsRegular() {
		return a.relabel(f, Label(f.Path))
	}
	policy, err := policyLabel(f.Path, selinux.File)
	if err != nil {
		return "", err
	}
	return a.relabel(Absent(f.task, f.Path), cmp.Or(policy, staged.Label()))
}

// mergeLabel lays the given user, role, type and level over a context. The level may itself hold colons.
func mergeLabel(now, policy string, given []string) string {
	parts, defaults := strings.SplitN(now, ":", 4), strings.SplitN(policy, ":", 4)
	for i := range parts {
		switch {
		case given[i] == "":
		case given[i] != policyDefault:
			parts[i] = given[i]
		case len(defaults) > max(i, 1):
			parts[i] = defaults[i]
		}
	}
	return strings.Join(parts, ":")
}
