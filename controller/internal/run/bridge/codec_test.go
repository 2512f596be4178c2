package bridge

import (
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/testkit"
)

func randomScalar(r *rand.Rand) value.Value {
	moment := time.Date(2024, 2, 29, 1, 2, 3, 4000*r.IntN(2), time.FixedZone("", 3600*r.IntN(3)))
	scalars := []value.Value{
		nil, true, false, r.Int(), -r.IntN(9), new(big.Int).Lsh(big.NewInt(3), 90), 1.0, r.NormFloat64(), math.Inf(1),
		"", "$", "v", "{{ 7 * 7 }}", "line\nbreak\u2028", "\xff\x00é😀", jinja.Timedelta(r.IntN(1e12)),
		value.Date{Time: moment, HasTime: true, HasZone: true}, value.Date{Time: time.Date(1999, 1, 2, 0, 0, 0, 0, time.UTC)},
	}
	return scalars[r.IntN(len(scalars))]
}

func randomValue(r *rand.Rand, depth int) value.Value {
	if depth == 0 || r.IntN(3) == 0 {
		return randomScalar(r)
	}
	items := make([]value.Value, r.IntN(4))
	for i := range items {
		items[i] = randomValue(r, depth-1)
	}
	switch r.IntN(3) {
	case 0:
		return value.NewList(items...)
	case 1:
		return value.Tuple(items)
	}
	dict := value.NewDict(len(items))
	for _, item := range items {
		dict.Set([]value.Value{"$", "v", "z", "a", 2, nil, 2.5, value.Tuple{1, "a"}}[r.IntN(8)], item)
	}
	return dict
}

func TestValuesComeBackFromPythonUnchanged(t *testing.T) {
	testkit.NeedProgram(t, "ansible-playbook")
	settings := config.Default()
	settings.FilterPluginPath = []string{t.TempDir()}
	code := "class FilterModule:\n    def filters(self):\n        return {'same': lambda value: value}\n"
	if err := os.WriteFile(filepath.Join(settings.FilterPluginPath[0], "same.py"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	unexpected := func(text string) { t.Error(text) }
	b := New(Options{Config: settings, Content: content.New(settings), Files: source.NewLoader(source.Options{}), Warn: unexpected, Print: unexpected})
	defer b.Close()
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		sent := randomValue(r, 4)
		got, err := b.call(t.Context(), &call{request: value.DictOf("op", "filter", "name", "same", "args", value.NewList(sent), "kwargs", value.NewDict(0))})
		if err != nil || value.Repr(got) != value.Repr(sent) || value.IsRaw(got) {
			t.Fatalf("sent %s, got %s, %v", value.Repr(sent), value.Repr(got), err)
		}
	}
}
