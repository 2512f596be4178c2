package pgp

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func testKeys(t *testing.T) (string, []Certificate) {
	text, err := os.ReadFile("testdata/keys.asc")
	if err != nil {
		t.Fatal(err)
	}
	certificates, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(text), certificates
}

// The fingerprints are those that gpg lists.
func TestKeysAreReadAsGPGReadsThem(t *testing.T) {
	const want = `0 99CD7D6132FD580F28D01EC4EE756E0455E3D45B false
1 3B25728FC117DB38195C4F7198E89D4902D82F33 false
1 A6837FB9065433C6CC2ED8732A7E326C056A584C false
2 DCD18D16D68936A9D40A26FFC46F378CA1C8B5A4 true
3 64661948892A38F0FD53E8EADB3C32097715BC1C false
`
	text, certificates := testKeys(t)
	for _, data := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n  "), string(Encode(certificates, false)), string(Encode(certificates, true))} {
		again, err := Parse([]byte(data))
		var got strings.Builder
		for i, c := range again {
			for _, key := range c.Keys {
				fmt.Fprintln(&got, i, key.Fingerprint, key.Expired(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)))
			}
		}
		if err != nil || got.String() != want {
			t.Errorf("%v:\n%s", err, &got)
		}
	}
	if first := string(Encode(certificates[:1], true)); !strings.HasPrefix(text, first) {
		t.Errorf("gpg armours it otherwise:\n%s", first)
	}
}

func TestDamagedKeysAreRefusedOrKeptWhole(t *testing.T) {
	_, certificates := testKeys(t)
	whole, random := Encode(certificates, false), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		data := slices.Clone(whole[:1+random.IntN(len(whole))])
		data[random.IntN(len(data))] = byte(random.Uint32())
		if parsed, err := Parse(data); err == nil && !slices.Equal(Encode(parsed, false), data) {
			t.Fatalf("bytes were lost from %x", data)
		}
	}
	if _, err := ParseSome([]byte("<html>Not found</html>")); err == nil {
		t.Error("a page was taken for a key")
	}
}
