package diag

import "fmt"

// Count writes a number with its noun, as in "1 host" and "2 hosts".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
