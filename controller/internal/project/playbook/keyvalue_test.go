package playbook

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Each line of the file has a text and what ansible-core 2.20 makes of it, as
// arguments and as a command. null stands for an error.
func TestPairsMatchAnsible(t *testing.T) {
	data, err := os.ReadFile("testdata/pairs.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		parsed, err := value.FromJSON(line)
		if err != nil {
			t.Fatal(err)
		}
		recorded := parsed.(*value.Dict)
		text := recorded.Value("text").(string)
		for form, freeForm := range map[string]bool{"arguments": false, "command": true} {
			var got value.Value
			if pairs, err := parsePairs(authored{text: text}, freeForm); err == nil {
				got = pairs
			}
			expect(t, value.Repr(text)+" as "+form, fingerprint(got), fingerprint(recorded.Value(form)))
		}
	}
}

func TestQuotedValuesComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringMatching(`[a-zé =\n'$]*`).Draw(t, "value")
		pairs, err := KeyValues(`a="`+want+`" b=1`, diag.Pos{})
		if err != nil || pairs.Value("a") != want || pairs.Value("b") != "1" {
			t.Fatalf("got %s, %v", value.Repr(pairs), err)
		}
	})
}

func FuzzKeyValues(f *testing.F) {
	f.Add("a=1 b=\"x y\" {{ c }} \\\n d\\=e \\u00e9")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, err := parsePairs(authored{text: text}, true)
		if err != nil || strings.ContainsAny(text, `=\`) {
			return
		}
		command, _ := pairs.Value(RawParams).(string)
		expect(t, "the command's words", strings.Join(strings.Fields(command), " "), strings.Join(strings.Fields(text), " "))
	})
}
