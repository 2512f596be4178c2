package diag

import (
	"fmt"
	"strings"
)

// DidYouMean returns `did you mean "x"?`, or "" if no candidate is close to name.
func DidYouMean(name string, candidates []string) string {
	if closest := Closest(name, candidates); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return ""
}

// Closest returns the candidate that is the fewest slips away from name, or ""
// if none is close. Of equally close ones it takes the first in the alphabet.
func Closest(name string, candidates []string) string {
	const longestName = 200
	if len(name) > longestName {
		return ""
	}
	best, fewest := "", min(len(name)/4+1, 3, len(name)-1)
	for _, candidate := range candidates {
		if candidate == name || max(len(candidate)-len(name), len(name)-len(candidate)) > fewest {
			continue
		}
		slips := distance(strings.ToLower(name), strings.ToLower(candidate))
		if slips < fewest || slips == fewest && (best == "" || candidate < best) {
			best, fewest = candidate, slips
		}
	}
	return best
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
