package fileops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

const policyDefault = "_default"

// Label returns the SELinux context of path, or "" on a host without SELinux.
func Label(path string) string {
	if !Exists("/sys/fs/selinux/enforce") {
		return ""
	}
	label, _ := safefile.Attribute(path, safefile.LabelAttribute) // Some filesystems keep none.
	return strings.TrimRight(string(label), "\x00")
}

// labels returns the context of path and the one wanted, or nothing if the task names none.
func (a *Attrs) labels(ctx context.Context, path string) (now, want string, err error) {
	return a.relabel(ctx, path, func() (string, error) { return path, nil })
}

// relabel works out the context for dest, starting from that of the file that current names.
func (a *Attrs) relabel(ctx context.Context, dest string, current func() (string, error)) (now, want string, err error) {
	given := []string{a.given.SEUser, a.given.SERole, a.given.SEType, a.given.SELevel}
	if strings.Join(given, "") == "" {
		return "", "", nil
	}
	path, err := current()
	if now = Label(path); err != nil || now == "" {
		return "", "", err
	}
	var policy []byte
	if slices.Contains(given, policyDefault) {
		if policy, err = a.task.Output(ctx, "matchpathcon", "-n", "--", dest); err != nil {
			return "", "", fmt.Errorf("ask the SELinux policy about %s: %w", dest, err)
		}
	}
	return now, mergeLabel(now, strings.TrimSpace(string(policy)), given), nil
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
