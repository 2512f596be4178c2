package pyini_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/py/pyini"
)

func TestParse(t *testing.T) {
	const text = "[DEFAULT]\nshared = 1\n\n[s]\n; note\nKey: a ; b\nlong =\n  x\n  # note\n\n  y\n\nbare\n"
	want := []pyini.Entry{
		{Key: "shared", Value: "1", Line: 2}, {Key: "key", Value: "a", Line: 6},
		{Key: "long", Value: "\nx\n\ny", Line: 7}, {Key: "bare", NoValue: true, Line: 13},
	}
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
		file, _, err := pyini.Parse([]byte(saved), pyini.Options{AllowNoValue: true, InlineComments: true})
		if diff := cmp.Diff(want, file.Entries("s")); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", saved, err, diff)
		}
	}
}

func TestFaultsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\na = 1":         "in no section",
		"[s]\n\nbare":       "neither",
		"[s]\n\n= 1":        "neither",
		"[s]\na = 1\nA = 2": "already set on line 2",
		"[s]\n[t]\n[s]":     "there twice",
	} {
		if _, line, err := pyini.Parse([]byte(text), pyini.Options{}); line != 3 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: line %d: %v", text, line, err)
		}
	}
}
