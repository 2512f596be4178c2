package safefile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

func TestModesAgreeWithChmod(t *testing.T) {
	testkit.Need(t, runtime.GOOS == "linux", "GNU chmod")
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var script strings.Builder
	want := make([]uint32, 150)
	texts := make([]string, len(want))
	for i := range want {
		var clauses []string
		for range 1 + random.IntN(3) {
			clauses = append(clauses, pick("u", "g", "o", "a", "go", "ug")+pick("+", "-", "=")+pick("r", "rw", "X", "rwX", "x", "u", "g", "s", "t", "")+pick("", "", "-w", "+x"))
		}
		texts[i] = strings.Join(clauses, ",")
		mode, err := ParseMode(texts[i])
		if err != nil {
			t.Fatal(err)
		}
		start := random.Uint32N(PermBits + 1)
		want[i] = mode.Apply(start, false)
		fmt.Fprintf(&script, ": > %[1]d; chmod %[2]o %[1]d; chmod %[3]s %[1]d\n", i, start, texts[i])
	}
	cmd := exec.Command("sh", "-ec", script.String())
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for i, perm := range want {
		info, err := os.Stat(filepath.Join(dir, fmt.Sprint(i)))
		if err != nil {
			t.Fatal(err)
		}
		if got := MetaOf(info).Perm; got != perm {
			t.Errorf("%s: chmod gives %o, Apply %o", texts[i], got, perm)
		}
	}
}

func TestBadModesAreRefused(t *testing.T) {
	for _, text := range []string{"", "999", "17777", "-1", "u", "u=q", "z+r", "u=r,", "rw-r--r--"} {
		if _, err := ParseMode(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
