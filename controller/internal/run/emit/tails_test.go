package emit

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/secret"
)

func TestATailShowsNoPieceOfASecretWhereverItIsCut(t *testing.T) {
	const password = "QWERTY UIOP ASDFGH"
	var secrets secret.Set
	secrets.Add(password)
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var output string
		for len(output) < 3*tailKept {
			output += strings.Repeat("x", random.IntN(300)) + password + []string{"", "", " ", "\n"}[random.IntN(4)]
		}
		var tails Tails
		tail := &Tail{Events: New(nil, &secrets), Host: "web1"}
		tails.Open(tail)
		for output != "" {
			n := min(1+random.IntN(400), len(output))
			tail.Write(false, []byte(output[:n]))
			output = output[n:]
			shown := string(tails.Peek([]string{"web1"})[0].GetStdout())
			if shown == "" || strings.ToLower(shown) != shown || len(shown) > tailBytes {
				t.Fatalf("the tail is %q", shown)
			}
		}
		tails.Close(tail)
		if left := tails.Peek([]string{"web1"}); len(left) > 0 {
			t.Fatalf("a call that has ended still has %v", left)
		}
	}
}
