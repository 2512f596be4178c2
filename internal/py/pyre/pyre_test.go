package pyre

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func mustCompile(t testing.TB, pattern string, flags Flags) *Regexp {
	t.Helper()
	re, err := Compile(pattern, flags)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

func TestSub(t *testing.T) {
	for _, c := range []struct {
		pattern                 string
		flags                   Flags
		replacement, text, want string
	}{
		{`(?P<a>.)(.)(?P=a)`, 0, `\2\g<a>\g<0>`, "xyx", "yxxyx"},
		{`x*`, 0, "-", "abxd", "-a-b--d-"},
		{`|a`, 0, "-", "aba", "---b---"},
		{`a$`, 0, "b", "a\na\n", "a\nb\n"},
		{`a\Z`, 0, "b", "a\n", "a\n"},
		{`^`, Multiline, ">", "a\n", ">a\n>"},
		{`a{,2}`, 0, "b", "aaa", "bbb"},
		{`a{x}[[:x]`, 0, `\.$0\n`, "a{x}:", "\\.$0\n"},
		{`[a-z-[]`, 0, "", "a-[1", "1"},
		{`a b # c`, Verbose, "-", "ab", "-"},
		{`(?i:a)b`, 0, "-", "Ab AB", "- AB"},
		{`a*+a`, 0, "-", "aa", "aa"},
		{`(a)?(?(1)b|c)`, 0, `[\1]`, "ab c", "[a] []"},
		{`\w+`, 0, "-", "é²", "-"},
		{`\b\w+`, ASCII, "-", "éa", "é-"},
		{`.`, 0, `<\g<0>>`, "é\xff\xc3", "<é><\xff><\xc3>"},
		{"\xff", 0, "-", "\xfe\xff\ufffd", "\xfe-\ufffd"},
		{`.`, Bytes, "-", "é", "--"},
		{`é\xff`, Bytes, `\377`, "aé\xff", "a\xff"},
	} {
		got, _, err := mustCompile(t, c.pattern, c.flags).Sub(c.replacement, c.text, 0)
		if err != nil || got != c.want {
			t.Errorf("%q on %q: got %q, %v; want %q", c.pattern, c.text, got, err, c.want)
		}
	}
}

func TestSplit(t *testing.T) {
	got, err := mustCompile(t, `\s*(,)\s*`, 0).Split("é , b,c", 1)
	if want := []string{"é", ",", "b,c"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestBadPatternsSayWhatIsWrong(t *testing.T) {
	for pattern, want := range map[string]string{
		`(a`: "missing )", `a)`: "unbalanced parenthesis at position 1", `*a`: "nothing to repeat", `a**`: "multiple repeat",
		`[a`: "unterminated character set", `[z-a]`: "bad character range", `\p{L}`: `bad escape \p`, `\1`: "invalid group reference",
		`(?<n>a)`: "(?P<name>...)", `a(?i)`: "global flags", `a{2,1}`: "min repeat", strings.Repeat("(", 1e5): "nested",
	} {
		if _, err := Compile(pattern, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", pattern, err, want)
		}
	}
}

func TestRunawayIsStopped(t *testing.T) {
	_, _, err := mustCompile(t, `(a|aa)+(?!x)\1b$`, 0).Sub("", strings.Repeat("a", 200)+"b!", 0)
	if !errors.Is(err, ErrRunaway) {
		t.Errorf("got %v", err)
	}
}

func TestLongTextIsNoRunaway(t *testing.T) {
	m, err := mustCompile(t, `(.|\n)*`, 0).FullMatch(strings.Repeat("a line\n", 30000))
	if m == nil {
		t.Errorf("no match: %v", err)
	}
}

func FuzzPattern(f *testing.F) {
	for _, pattern := range []string{`(?P<a>x|)+?\b(?P=a)`, `[^]\w-]{,3}$`, `(?x) a #`, "\\\xff\\101\\u00e9", `(?a-i:(.)(?(1)a|b))`} {
		f.Add(pattern, `\1\g<a>`, "x é\xff\n")
	}
	f.Fuzz(func(t *testing.T, pattern, replacement, text string) {
		if m, err := mustCompile(t, Escape(text), 0).FullMatch(text); m == nil {
			t.Fatalf("%q does not match itself once escaped: %v", text, err)
		}
		re, err := Compile(pattern, 0)
		if err != nil {
			return
		}
		same, count, err := re.Sub(`\g<0>`, text, 0)
		found, errFound := re.Contains(text)
		if err == nil && errFound == nil && (same != text || found != (count > 0)) {
			t.Fatalf("%q on %q: %d matches gave %q, and Contains says %v", pattern, text, count, same, found)
		}
		_, _, _ = re.Sub(replacement, text, 1)
	})
}

func BenchmarkSub(b *testing.B) {
	re, text := mustCompile(b, `^(\w+)\s*=\s*(\d+)$`, Multiline), strings.Repeat("# a comment\nworkers = 12\n", 40000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _, _ = re.Sub(`\1: \2`, text, 0)
	}
}
