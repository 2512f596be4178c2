package debian

import (
	"cmp"
	"strings"
)

// compareVersions orders two versions as deb-version(7) says.
func compareVersions(a, b string) int {
	left, right := splitVersion(a), splitVersion(b)
	return cmp.Or(comparePart(left[0], right[0]), comparePart(left[1], right[1]), comparePart(left[2], right[2]))
}

// splitVersion returns the epoch, the upstream version and the revision.
func splitVersion(version string) (parts [3]string) {
	if epoch, rest, ok := strings.Cut(version, ":"); ok {
		parts[0], version = epoch, rest
	}
	if dash := strings.LastIndexByte(version, '-'); dash >= 0 {
		version, parts[2] = version[:dash], version[dash+1:]
	}
	parts[1] = version
	return parts
}

func comparePart(a, b string) int {
	for a != "" || b != "" {
		for rank(a) != 0 || rank(b) != 0 {
			if order := cmp.Compare(rank(a), rank(b)); order != 0 {
				return order
			}
			a, b = a[1:], b[1:]
		}
		var left, right string
		left, a = cutNumber(a)
		right, b = cutNumber(b)
		if order := cmp.Or(cmp.Compare(len(left), len(right)), cmp.Compare(left, right)); order != 0 {
			return order
		}
	}
	return 0
}

// rank orders the first character: a tilde, then the end or a digit, then letters, then the rest.
func rank(text string) int {
	switch {
	case text == "" || '0' <= text[0] && text[0] <= '9':
		return 0
	case text[0] == '~':
		return -1
	case 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z':
		return int(text[0])
	}
	return int(text[0]) + 256
}

func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return strings.TrimLeft(text[:len(text)-len(rest)], "0"), rest
}
