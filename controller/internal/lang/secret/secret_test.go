package secret

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func setOf(secrets ...string) *Set {
	s := new(Set)
	for _, secret := range secrets {
		s.Add(secret)
	}
	return s
}

func TestMask(t *testing.T) {
	long := strings.Repeat("0123456789-", 70)
	s := setOf("hunter2", "80", "true", "test", "line one\r\n  line two\n", `it's "é"`, long)
	for text, want := range map[string]string{
		"port 80 is true, hunt":    "port 80 is true, hunt",
		"-phunter2 a:hunter2@b":    "-******** a:********@b",
		"the contest":              "the ********",
		"> line two\n":             "> ********\n",
		`['it\'s "é"']`:            "['********']",
		`{"a": "it's \"\u00e9\""}`: `{"a": "********"}`,
		"<" + long + ">":           "<********>",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestMatchesAreThoseOfAPlainSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(size int) string {
		letters := make([]byte, size)
		for i := range letters {
			letters[i] = "a-"[random.IntN(2)]
		}
		return string(letters)
	}
	for range 500 {
		var secrets []string
		for range 8 {
			secrets = append(secrets, word(4+random.IntN(5)))
		}
		s, text := setOf(secrets...), word(40)
		for at := range text {
			want := 0
			for _, secret := range secrets {
				if strings.HasPrefix(text[at:], secret) {
					want = max(want, len(secret))
				}
				if strings.Contains(s.Mask(text[at:]), secret) {
					t.Fatalf("%q shows in %q", secret, s.Mask(text[at:]))
				}
			}
			if got := s.pieces.longest(text[at:]); got != want {
				t.Fatalf("%q among %q: got %d, want %d", text[at:], secrets, got, want)
			}
		}
	}
}

func TestMaskValue(t *testing.T) {
	s := setOf("first-key", "other-key", "482913", "open the door")
	v := value.DictOf("first-key", 482913, "other-key", 80, "cmd", value.NewList("echo", "open", "the", "door", "now"))
	want := "{'********': '********', '******** (2)': 80, 'cmd': ['echo', '********', '********', '********', 'now']}"
	if got := value.Repr(s.MaskValue(v)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDeriveHidesOnlyWhatTheSecretWentInto(t *testing.T) {
	s := setOf("hunter2")
	s.Derive("aHVudGVyMg==", "hunter2")
	s.Derive("workers: 1024\npassword: hunter2\n", value.DictOf("workers", 1024, "password", "hunter2"))
	s.Derive("version-12", "version-12 hunter2", `\S+`)
	s.Derive("PUBLIC", "public")
	s.Derive(value.NewList("hunt", "r2xx", "public"), value.NewList("hunter2", "public"))
	got := s.Mask("aHVudGVyMg== workers: 1024 version-12 PUBLIC public r2xx")
	if want := "******** workers: 1024 version-12 PUBLIC public ********"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestDeriveFollowsEachCopyOfASecret(t *testing.T) {
	s := setOf("open the door")
	s.Derive("a: open the door\nb: open\n  the door\n", value.DictOf("a", "open the door", "b", "open the door"))
	if got := s.Mask("  the door"); got != "  "+Stars {
		t.Errorf("got %q", got)
	}
}

func TestASecretIsMaskedOnceAddedWhateverOthersAdd(t *testing.T) {
	var s Set
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			for j := range 200 {
				secret := fmt.Sprintf("secret-%d-%d", j, i)
				s.Add(secret)
				if got := s.Mask(secret); got != Stars {
					t.Errorf("%s gives %s", secret, got)
				}
			}
		})
	}
	all.Wait()
}
