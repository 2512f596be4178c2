package emit

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMaskIsTheSameHoweverOutputIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(size int) string {
		letters := make([]byte, size)
		for i := range letters {
			letters[i] = "abc"[random.IntN(3)]
		}
		return string(letters)
	}
	for range 2000 {
		secrets := []string{word(4), word(5), word(7)}
		mask := newMask(secrets)
		text := word(random.IntN(20)) + secrets[2] + word(random.IntN(20))
		whole := mask.String(text)
		for _, secret := range secrets {
			if strings.Contains(whole, secret) {
				t.Fatalf("%q shows in %q", secret, whole)
			}
		}
		var chunks Chunks
		var got []byte
		for rest := text; rest != ""; {
			size := 1 + random.IntN(len(rest))
			got = append(got, chunks.Next(mask, []byte(rest[:size]), false)...)
			rest = rest[size:]
		}
		if got = append(got, chunks.Next(mask, nil, true)...); string(got) != whole {
			t.Fatalf("secrets %q in %q: cut gives %q, whole gives %q", secrets, text, got, whole)
		}
	}
}

func TestMaskLeavesOtherTextAndHoldsNoFinishedLine(t *testing.T) {
	mask := newMask([]string{"hunter2", "80", "line one\n  line two\n"})
	var chunks Chunks
	got := string(chunks.Next(mask, []byte("port 80 hunter2 hunt\n> line two\n"), false))
	if want := "port 80 ******** hunt\n> ********\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
