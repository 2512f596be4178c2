package shlex

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		` a  'b c'"d" `:    {"a", "b cd"},
		`a\ b '' "\"\$\\"`: {"a b", "", `"\$\`},
		`'\' #x`:           {`\`, "#x"},
		"":                 nil,
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
		}
	}
	if got, _ := SplitComments("a#b\n'#c' #d"); !slices.Equal(got, []string{"a", "#c"}) {
		t.Errorf("with comments: got %q", got)
	}
	for line, want := range map[string]error{`'a`: ErrOpenQuote, `"a\"`: ErrOpenQuote, `a\`: ErrTrailingEscape} {
		if _, err := Split(line); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
}

func TestTheShellReadsQuotedWordsLiterally(t *testing.T) {
	words := []string{"", "it's", "$HOME `id` *", "a\nb", "\xff", "~", "a=b"}
	got, err := exec.Command("sh", "-c", `printf '%s|' `+Join(words)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func FuzzSplitUndoesJoin(f *testing.F) {
	f.Add(`a "b\" c" 'd`, "")
	f.Fuzz(func(t *testing.T, line, word string) {
		words, _ := Split(line)
		words = append(words, line, word)
		if got, err := SplitComments(Join(words)); err != nil || !slices.Equal(got, words) {
			t.Fatalf("got %q, %v; want %q", got, err, words)
		}
	})
}
