package filetree

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sample() *Manifest {
	return &Manifest{Users: map[int]string{0: "root", 7: ""}, Groups: map[int]string{}, Entries: []*Entry{
		{Path: ".", Kind: Dir, Perm: 0o755, Rules: "- *.o\n"},
		{Path: "\xff dir", Kind: Dir, UID: 7, Modified: -1},
		{Path: "\xff dir/f", Kind: File, Size: 1 << 40, Source: 1, Digest: SumBytes([]byte("x"))},
		{Path: "link", Kind: Link, Target: "../\x01"},
	}}
}

func TestManifestSurvivesTheWire(t *testing.T) {
	got, err := Decode(sample().Encode())
	if diff := cmp.Diff(sample(), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestManifestCannotLeadOut(t *testing.T) {
	for _, path := range []string{"", ".", "..", "../x", "/", "/etc", "link", "link/x", "\xff dir/../../x", "\xff dir//x", "\xff dir/f/x", "none/x", "a\x00"} {
		m := sample()
		m.Entries = append(m.Entries, &Entry{Path: path, Kind: Dir})
		if _, err := Decode(m.Encode()); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestDamagedManifestIsRefusedOrSound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		data := sample().Encode()
		data[random.IntN(len(data))] = byte(random.Uint32())
		m, err := Decode(data[:len(data)-random.IntN(3)])
		if err != nil {
			continue
		}
		if again, err := Decode(m.Encode()); err != nil || !cmp.Equal(m, again) {
			t.Fatalf("%q was accepted, but doesn't survive the wire: %v", data, err)
		}
	}
}
