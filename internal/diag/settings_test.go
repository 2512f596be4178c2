package diag

import (
	"errors"
	"testing"
)

func TestExplainYAML(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1":      "bad; line 2 is indented with a tab, and YAML takes only spaces",
		"```yaml\na: 1":   "bad; line 1 is a Markdown fence, so remove it",
		"a: 1\nb:\u00a02": "bad; line 2 has a no-break space, so type a plain one there",
		"# a\u00a0note":   "bad",
	} {
		if got := ExplainYAML(errors.New("bad"), []byte(text)).Error(); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
