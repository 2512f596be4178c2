package pyglob

import (
	"os"
	"strings"
)

// Glob is glob.glob, sorted by name: the paths that exist and match. A wildcard
// skips names that start with a dot, and folders that can't be read.
func Glob(pattern string) []string { return GlobIn("", pattern) }

// GlobIn is Glob for a pattern that is relative to dir, whose own name is
// taken literally. The results start with dir.
func GlobIn(dir, pattern string) []string {
	if strings.HasPrefix(pattern, "/") {
		dir = ""
	} else if dir != "" && !strings.HasSuffix(dir, "/") {
		dir += "/"
	}
	return expand(nil, dir, pattern)
}

// expand appends the matches of pattern below prefix, which is empty or ends in a slash.
func expand(found []string, prefix, pattern string) []string {
	magic := strings.IndexAny(pattern, "*?[")
	if magic < 0 {
		if _, err := os.Lstat(prefix + pattern); err == nil {
			found = append(found, prefix+pattern)
		}
		return found
	}
	literal := strings.LastIndexByte(pattern[:magic], '/') + 1
	prefix += pattern[:literal]
	part, rest, deeper := strings.Cut(pattern[literal:], "/")
	entries, _ := os.ReadDir(prefix + ".") // What can't be listed has no matches.
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name[0] == '.' && part[0] != '.', !Match(part, name):
		case deeper:
			found = expand(found, prefix+name+"/", rest)
		default:
			found = append(found, prefix+name)
		}
	}
	return found
}
