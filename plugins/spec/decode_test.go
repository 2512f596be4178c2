package spec_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-project/drover/plugins/spec"
)

type limits struct {
	Soft int `arg:"soft,required"`
}

type sample struct {
	Name    string            `arg:"name,required" alias:"pkg,package"`
	State   string            `arg:"state" default:"present" choices:"present,absent,no,yes"`
	Force   *bool             `arg:"force"`
	Count   int               `arg:"count" default:"3"`
	Ratio   float64           `arg:"ratio"`
	Groups  []string          `arg:"groups"`
	Kinds   []string          `arg:"kinds" choices:"a,b"`
	Headers map[string]string `arg:"headers"`
	Limits  []limits          `arg:"limits"`
	Path    spec.Path         `arg:"path"`
}

func (sample) Rules() spec.Rules {
	return spec.Rules{
		Exclusive: [][]string{{"ratio", "count"}},
		If:        []spec.RequiredIf{{Param: "state", Is: "absent", Needs: []string{"force"}}},
	}
}

func decode(t *testing.T, text string) (got sample, err error) {
	t.Helper()
	values, err := spec.ParseValues([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	err = (&spec.Decoding{Module: "sample", ExpandPath: strings.ToUpper}).Decode(values, &got)
	return got, err
}

func TestCoercions(t *testing.T) {
	for text, change := range map[string]func(*sample){
		`{"name": "x", "force": null}`:                       func(*sample) {},
		`{"pkg": 1.0, "force": "Off"}`:                       func(s *sample) { s.Name, s.Force = "1.0", new(false) },
		`{"name": [1, "a", true, {"k": null}]}`:              func(s *sample) { s.Name = "[1, 'a', True, {'k': None}]" },
		`{"name": "x", "state": false, "count": " 7"}`:       func(s *sample) { s.State, s.Count = "no", 7 },
		`{"name": "x", "ratio": "1e3", "path": "p"}`:         func(s *sample) { s.Ratio, s.Path = 1000, "P" },
		`{"name": "x", "groups": "a,b", "count": 2.0}`:       func(s *sample) { s.Groups, s.Count = []string{"a", "b"}, 2 },
		`{"name": "x", "groups": 5}`:                         func(s *sample) { s.Groups = []string{"5"} },
		`{"name": "x", "headers": "a=1, b='two words'"}`:     func(s *sample) { s.Headers = map[string]string{"a": "1", "b": "two words"} },
		`{"name": "x", "limits": [{"soft": "2"}, "soft=3"]}`: func(s *sample) { s.Limits = []limits{{2}, {3}} },
	} {
		want := sample{Name: "x", State: "present", Count: 3}
		change(&want)
		got, err := decode(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                    "missing required arguments: name",
		`{"name": "x", "z": 1, "nmae": null}`:   "Unsupported parameters for (sample) module: nmae, z. Supported parameters include: count,",
		`{"name": "x", "state": "gone"}`:        "value of state must be one of: present, absent, no, yes, got: gone",
		`{"name": "x", "kinds": ["a", "c"]}`:    "got: c",
		`{"name": "x", "force": "maybe"}`:       "argument 'force' is not a valid bool: 'maybe'",
		`{"name": "x", "count": 1.5}`:           "1.5 is not a whole number",
		`{"name": "x", "groups": {"a": 1}}`:     "argument 'groups' is not a valid list",
		`{"name": "x", "limits": [{}]}`:         "item 1: missing required arguments: soft",
		`{"name": "x", "ratio": 1, "count": 1}`: "mutually exclusive: ratio|count",
		`{"name": "x", "state": "absent"}`:      "state is absent but all of the following are missing: force",
	} {
		if _, err := decode(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestValuesKeepOrderAndBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := spec.Values{}
		for _, key := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "keys") {
			want.Set(string(key), []any{string(key), rapid.Int().Draw(t, "number"), nil, true})
		}
		got, err := spec.ParseValues(spec.AppendJSON(nil, want))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestEveryModuleIsDescribed(t *testing.T) {
	for _, module := range spec.All() {
		if found, _ := spec.Lookup(module.FullName()); found != module || module.Summary == "" {
			t.Errorf("%s has no summary, or shares its name", module.Name)
		}
		for _, param := range module.Params() {
			for _, name := range append([]string{param.Name}, param.Aliases...) {
				if found, _ := module.Param(name); found.Name != param.Name || param.Doc == "" && param.Name[0] != '_' {
					t.Errorf("%s of %s has no doc, or shares its name", name, module.Name)
				}
			}
		}
	}
}
