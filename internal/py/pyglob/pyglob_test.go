package pyglob

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*.conf", "a/b.conf", true}, {"*", "", true}, {"?", "", false}, {"?", "é", true}, {"a*b*c", "abcbx", false},
		{"[!a]", "b", true}, {"[^a]", "b", false}, {"[]]", "]", true}, {"[a-]", "-", true}, {"[z-a]", "z", false},
		{"[a", "[a", true}, {"[!]", "[!]", true}, {`\*`, `\x`, true}, {"\xff", "\xfe", false},
		{strings.Repeat("*a", 50) + "b", strings.Repeat("a", 500), false},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

// Without slashes, backslashes and negation, Go's rules are Python's.
func FuzzMatchAgreesWithGo(f *testing.F) {
	f.Add("a*[b-d]?*x", "aacdxx")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got, both := Match(pattern, name), pattern+name
		want, err := path.Match(pattern, name)
		isASCII := !strings.ContainsFunc(both, func(r rune) bool { return r > unicode.MaxASCII })
		if err == nil && isASCII && !strings.ContainsAny(both, `/\!^`) && got != want {
			t.Fatalf("Match(%q, %q) = %v", pattern, name, got)
		}
	})
}

func TestGlob(t *testing.T) {
	root := filepath.Join(t.TempDir(), "[odd]")
	for _, name := range []string{"a/x.conf", "a/.y.conf", "b/x.conf", "file"} {
		name = filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"*/*.conf": "a/x.conf b/x.conf", "a/.*": "a/.y.conf", "*/": "a/ b/", "file": "file", "none": "", "?/x.conf": "a/x.conf b/x.conf",
	} {
		if got := strings.ReplaceAll(strings.Join(GlobIn(root, pattern), " "), root+"/", ""); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}
