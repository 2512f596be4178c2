package yaml

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func dumpTestValue(random *rand.Rand, depth int) value.Value {
	pieces := []string{"a", " ", "  ", "\n", ": ", " #", "- ", "'", `"`, `\`, "é", "😀", "\t", "1", "yes", "~", "[", ",", "some longer words "}
	text := func() string {
		var b strings.Builder
		for range random.IntN(1 << random.IntN(6)) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	switch kind := random.IntN(6); {
	case kind == 0 && depth < 4:
		list := value.NewList()
		for range random.IntN(5) {
			list.Append(dumpTestValue(random, depth+1))
		}
		return list
	case kind == 1 && depth < 4:
		dict := value.NewDict(0)
		for range random.IntN(5) {
			dict.Set(text(), dumpTestValue(random, depth+1))
		}
		return dict
	case kind == 2:
		return []value.Value{nil, true, -7, 1e20, 0.5}[random.IntN(5)]
	}
	return text()
}

func TestWhatIsDumpedLoadsAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		v := dumpTestValue(random, 0)
		options := DumpOptions{Layout: DumpLayout(random.IntN(3)), Indent: random.IntN(10), Width: random.IntN(60) - 1}
		text, err := Dump(v, options)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := ParseData([]byte(text)); err != nil || value.Repr(again) != value.Repr(v) {
			t.Fatalf("%s with %+v gave\n%s\nwhich loads as %s, %v", value.Repr(v), options, text, value.Repr(again), err)
		}
	}
}

func TestDumpKeepsVaultedValuesEncrypted(t *testing.T) {
	parser := Parser{Decrypt: func([]byte) ([]byte, error) { return []byte("secret"), nil }}
	secret, err := parser.vaulted("$ANSIBLE_VAULT;1.1;AES256\n00\n", diag.Pos{}).Force()
	if err != nil {
		t.Fatal(err)
	}
	got, err := Dump(value.DictOf("a", secret, "b", "secret", "c", Unmarked(value.Str(secret))), DumpOptions{Layout: DumpFlowLeaves})
	if want := "a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00\nb: secret\nc: secret\n"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestDumpWritesAFilesAliasesInFull(t *testing.T) {
	v, err := Parse([]byte("a: &x [1]\nb: *x\n"), "vars.yml")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Dump(v, DumpOptions{Layout: DumpFlowLeaves}); err != nil || got != "a: [1]\nb: [1]\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDumpRefusesAListThatHoldsItself(t *testing.T) {
	list := value.NewList()
	list.Append(list)
	if _, err := Dump(list, DumpOptions{}); err == nil || !strings.Contains(err.Error(), "holds itself") {
		t.Errorf("got %v", err)
	}
}
