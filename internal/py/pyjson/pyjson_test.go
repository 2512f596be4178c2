package pyjson

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

type object []any

type builder struct{}

func (builder) Object(pairs []any) any { return object(slices.Clone(pairs)) }
func (builder) Array(items []any) any  { return append([]any{}, items...) }

func TestAnyBytesSurviveTheRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "\"", "\\", "\n", "\x00", "\xff", "\xc3", "é", "\U0001F411", "\uFFFD", "\xed\xb2\x80"}
	for range 2000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, written := range [][]byte{AppendString(nil, text), AppendASCII(nil, text)} {
			if got, err := Parse(written, builder{}); err != nil || got != text || !json.Valid(written) {
				t.Fatalf("%q was written as %s and read as %q, %v", text, written, got, err)
			}
		}
	}
}

func TestParseKeepsOrderAndKindsOfNumber(t *testing.T) {
	got, err := Parse([]byte(` {"z": [1, 1.0, -2e0, null, true], "a": {}} `), builder{})
	want := object{"z", []any{1, 1.0, -2.0, nil, true}, "a", object{}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestFloatsAreWrittenAsPythonWritesThem(t *testing.T) {
	for f, want := range map[float64]string{1: "1.0", 0.1: "0.1", 1e15: "1000000000000000.0", 1e16: "1e+16", 1e-5: "1e-05", math.Inf(-1): "-Infinity"} {
		if got := string(AppendFloat(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\" 1}":            "line 2, column 5: expected ':'",
		"[1,]":                   "column 4: expected a value",
		"01":                     "more text",
		`"\x"`:                   "unknown escape",
		strings.Repeat("[", 600): "limit of 500 levels",
	} {
		if _, err := Parse([]byte(text), builder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.5e3, "\ud83d\udc11\udcff", null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Parse(data, builder{})
		pythonOnly := strings.Contains(string(data), "NaN") || strings.Contains(string(data), "Infinity")
		if (err == nil) != json.Valid(data) && !pythonOnly && len(data) < MaxDepth {
			t.Errorf("%q: error %v, but encoding/json says valid is %t", data, err, json.Valid(data))
		}
	})
}
