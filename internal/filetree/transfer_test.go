package filetree

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"testing"

	"github.com/drover-project/drover/internal/delta"
)

// mirrorEdited mirrors count large files onto versions that lack their first byte.
func mirrorEdited(t *testing.T, count int, between func(dest string)) (sent int) {
	src, dest := t.TempDir()+"/", t.TempDir()
	content := make([]byte, delta.MinSize+1)
	_, _ = rand.Read(content)
	must(t, os.WriteFile(src+"0", content, 0o644))
	must(t, os.WriteFile(dest+"/0", content[1:], 0o644))
	for i := 1; i < count; i++ {
		must(t, os.Link(src+"0", fmt.Sprint(src, i)))
		must(t, os.Link(dest+"/0", fmt.Sprint(dest, "/", i)))
	}
	options := &Options{Recursive: true}
	listed, err := options.List(t.Context(), src, nil)
	must(t, err)
	OfferDeltas(listed.Entries)
	manifest, err := Decode(listed.Encode())
	must(t, err)
	plan, err := PlanMirror(t.Context(), manifest, dest, options)
	must(t, err)
	sender := &nearSender{src: src, between: func() { between(dest) }}
	must(t, plan.Apply(t.Context(), sender))
	for i := range count {
		if got, _ := os.ReadFile(fmt.Sprint(dest, "/", i)); !bytes.Equal(got, content) {
			t.Fatalf("file %d differs", i)
		}
	}
	return sender.bytes
}

func TestDeltasGoOnPastOneRound(t *testing.T) {
	const count = maxPatched + 2
	if sent := mirrorEdited(t, count, func(string) {}); sent > count*delta.MinSize/10 {
		t.Errorf("%d bytes were sent", sent)
	}
}

func TestAnOldFileMayChangeDuringADelta(t *testing.T) {
	replaced := mirrorEdited(t, 1, func(dest string) { must(t, os.Remove(dest+"/0")) })
	overwritten := mirrorEdited(t, 1, func(dest string) { must(t, os.WriteFile(dest+"/0", make([]byte, delta.MinSize), 0o644)) })
	if replaced > delta.MinSize/10 || overwritten < delta.MinSize {
		t.Errorf("%d bytes were sent over a removed file, and %d over an overwritten one", replaced, overwritten)
	}
}
