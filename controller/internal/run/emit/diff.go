package emit

import (
	"bytes"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/secret"
)

// hideReplaced hides the old value where a change writes a secret. The run knows only the new one,
// so the old is taken to be any removed line that starts as an added one does, up to its secret.
func hideReplaced(secrets *secret.Set, before, after []byte) []byte {
	oldLines, newLines := lineSet(before), lineSet(after)
	starts := map[string]bool{}
	longest := -1
	for line := range newLines {
		if spans := secrets.Find(line); spans != nil && !oldLines[line] {
			starts[line[:spans[0].From]] = true
			longest = max(longest, spans[0].From)
		}
	}
	if longest < 0 {
		return before
	}
	var hidden []byte
	for line := range strings.Lines(string(before)) {
		text := strings.TrimRight(line, "\r\n")
		for size := min(longest, len(text)-1); size >= 0 && !newLines[text]; size-- {
			if starts[text[:size]] {
				line = text[:size] + secret.Stars + " (old)" + line[len(text):]
				break
			}
		}
		hidden = append(hidden, line...)
	}
	return hidden
}

func lineSet(text []byte) map[string]bool {
	lines := map[string]bool{}
	for line := range bytes.Lines(text) {
		lines[string(bytes.TrimRight(line, "\r\n"))] = true
	}
	return lines
}
