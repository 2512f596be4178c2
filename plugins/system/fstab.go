package system

import (
	"path/filepath"
	"slices"
	"strings"
)

// The fields of a line of fstab.
const fstabSource, fstabPoint, fstabType, fstabFields = 0, 1, 2, 6

func escapeField(field string) string {
	return strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`).Replace(field)
}

func unescapeField(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\134`, `\`, `\040`, " ", `\011`, "\t", `\012`, "\n", `\046`, "&").Replace(field)
}

// withMount returns the lines of fstab with the entry in place of those for its mount point, or without any.
func withMount(lines, entry []string, remove bool) (edited []string) {
	written := make([]string, len(entry))
	for i, field := range entry {
		written[i] = escapeField(field)
	}
	found := false
	for _, line := range lines {
		old := strings.Fields(line)
		if comment := slices.IndexFunc(old, isRemark); comment >= 0 {
			old = old[:comment]
		}
		for i, field := range old {
			old[i] = unescapeField(field)
		}
		if !sameMountPoint(old, entry) {
			edited = append(edited, line)
			continue
		}
		if found = true; !remove {
			edited = append(edited, pick(slices.Equal(old, entry), line, strings.Join(written, " ")))
		}
	}
	if !found && !remove {
		edited = append(edited, strings.Join(written, " "))
	}
	return edited
}

func sameMountPoint(old, entry []string) bool {
	if len(old) <= fstabType || len(old) > fstabFields || filepath.Clean(old[fstabPoint]) != filepath.Clean(entry[fstabPoint]) {
		return false
	}
	// Swap areas share one name in place of a mount point.
	return old[fstabType] != "swap" || entry[fstabSource] == "" || old[fstabSource] == entry[fstabSource]
}
