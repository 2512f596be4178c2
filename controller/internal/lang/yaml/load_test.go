package yaml_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/diag"
)

func recordedCases(t testing.TB) []*value.Dict {
	paths, _ := filepath.Glob("../../../../tests/conformance/yaml*.jsonl")
	var cases []*value.Dict
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			c, err := value.FromJSON(line)
			if err != nil {
				t.Fatal(err)
			}
			cases = append(cases, c.(*value.Dict))
		}
	}
	if len(cases) == 0 {
		t.Fatal("no recorded cases")
	}
	return cases
}

// accepted are texts that YAML allows and Ansible rejects, with what Drover reads.
var accepted = map[string]string{
	"a: &a.b 1":                `{"a":1}`,
	"v: [:a]":                  `{"v":[":a"]}`,
	"v: [a:]":                  `{"v":[{"a":null}]}`,
	"-\ta":                     `["a"]`,
	"a:\n  b: 1\n  \t\n  c: 2": `{"a":{"b":1,"c":2}}`,
	"a: 'x'\n\t\nb: 2":         `{"a":"x","b":2}`,
	"a: 1\n\t# c\nb: 2":        `{"a":1,"b":2}`,
	"v: |\n  \ta\n":            `{"v":"\ta\n"}`,
}

func TestRecordedCases(t *testing.T) {
	for _, c := range recordedCases(t) {
		text := c.Value("yaml").(string)
		v, err := yaml.Parse([]byte(text), "f.yml")
		got, _ := value.ToJSON(v)
		want, _ := value.ToJSON(c.Value("want"))
		wantError := c.Has("error")
		if read, ok := accepted[text]; ok {
			want, wantError = []byte(read), false
		}
		if (err != nil) != wantError || err == nil && !bytes.Equal(got, want) {
			t.Errorf("%s: %q\n got %s, %v\nwant %s, error %v", c.Value("id"), text, got, err, want, wantError)
		}
	}
}

func TestErrorsSayWhereAndWhatToDo(t *testing.T) {
	for _, c := range []struct{ text, pos, hint string }{
		{"a: 1\nv: {{ app }}\n", "2:5", "starts with {{"},
		{"- v: {{ app }}/bin\n", "1:15", "starts with {{"},
		{"a:\n\t- b\n", "2:1", "no tabs"},
		{"msg: note: this\n", "1:10", `holds ": "`},
		{"when: \"a\" in b\n", "1:11", "must end with it"},
		{"a: \"open\nb: 1\n", "1:4", "never closed"},
		{"a: \"\\d\"\n", "1:5", "backslash"},
		{"a: 1\nb:2\nc: 3\n", "2:1", "space after the colon"},
		{"a:\n    b: 1\n  c: 2\n", "3:3", "indentation"},
		{"a: *.txt\n", "1:4", "needs quotes"},
		{"a: 1\n<<<<<<< HEAD\nb: 2\n", "2:1", "merge conflict"},
		{"a: 1\nb: caf\xe9\n", "2:7", "UTF-8"},
		{"a: 1\n---\nb: 2\n", "2:1", "---"},
		{"a:\u00a01\nb: 2\n", "2:2", "no-break space"},
		{"a: !important\n", "1:4", "quotes"},
	} {
		_, err := yaml.Parse([]byte(c.text), "f.yml")
		e, ok := errors.AsType[*diag.Error](err)
		if !ok {
			t.Errorf("%q: got %v", c.text, err)
		} else if e.Pos.String() != "f.yml:"+c.pos || !strings.Contains(e.Hint, c.hint) {
			t.Errorf("%q: got %v with the hint %q; want %s and %q", c.text, err, e.Hint, c.pos, c.hint)
		}
	}
}

func TestLimits(t *testing.T) {
	bomb, chain := "a0: &a0 [x, x]\n", "a0: &a0 [x]\n"
	for i := 1; i < 300; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
		chain += fmt.Sprintf("a%d: &a%d [*a%d]\n", i, i, i-1)
	}
	for text, want := range map[string]string{
		bomb:                              "aliases in this document expand past the limit",
		chain:                             "nested deeper",
		strings.Repeat("- ", 500) + "x":   "nested deeper",
		strings.Repeat("[", 1_000_000):    "depth",
		"a: &a [*a]":                      "inside its own anchor",
		"a: " + strings.Repeat("9", 5000): "at most 4300 digits",
	} {
		if _, err := yaml.Parse([]byte(text), "f.yml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyTheUsersSafeTextIsATemplate(t *testing.T) {
	for text, raw := range map[string]bool{
		`v: "{{ a }}"`:                           true,
		`{"v": ["{{ a }}"]}`:                     true,
		`v: !unsafe "{{ a }}"`:                   false,
		`v: !unsafe {k: ["{{ a }}"]}`:            false,
		`v: {"{{ a }}": 1}`:                      false,
		"a: &a ['{{ a }}']\nv: !unsafe [*a]":     false,
		`{"v": {"__ansible_unsafe": "{{ a }}"}}`: false,
	} {
		v, err := yaml.Parse([]byte(text), "f.yml")
		if err != nil || value.IsRaw(v.(*value.Dict).Value("v")) != raw {
			t.Errorf("%s: got error %v; want raw=%v", text, err, raw)
		}
		if data, err := yaml.ParseData([]byte(text)); err != nil || value.IsRaw(data) {
			t.Errorf("%s as data: got a template, or %v", text, err)
		}
	}
}

func TestPositionsAndDuplicates(t *testing.T) {
	var heard []string
	parser := yaml.Parser{Duplicate: func(e *diag.Error) error {
		heard = append(heard, e.Error())
		return nil
	}}
	v, err := parser.Parse([]byte("a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\na:  [p, q]\n"), "f.yml")
	if err != nil {
		t.Fatal(err)
	}
	key, item := v.(*value.Dict).Where("a")
	got := fmt.Sprint(key, item, v.(*value.Dict).Value("a").(*value.List).Where(1), heard)
	if want := "f.yml:5:1 f.yml:5:5 f.yml:5:9 [f.yml:5:1: Found duplicate mapping key 'a', which is already set on line 1]"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range recordedCases(f) {
		f.Add([]byte(c.Value("yaml").(string)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := yaml.Parse(data, "f.yml"); err != nil && !strings.HasPrefix(err.Error(), "f.yml") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
