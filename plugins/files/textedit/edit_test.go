package textedit

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// texts yields seeded texts of those lines, some with no final newline.
func texts(pool ...string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		random := rand.New(rand.NewPCG(5, 6))
		for range 500 {
			var picked []string
			for range random.IntN(8) {
				picked = append(picked, pool[random.IntN(len(pool))])
			}
			if !yield(strings.Join(picked, "\n") + strings.Repeat("\n", random.IntN(2))) {
				return
			}
		}
	}
}

func TestLineSettlesAndTouchesNoOtherLine(t *testing.T) {
	for _, l := range []Line{
		{}, {Regexp: new("^a=")}, {Search: new("a="), FirstMatch: true}, {InsertAfter: "^b"}, {InsertBefore: "^b", FirstMatch: true},
		{InsertAfter: "^b", FirstMatch: true}, {InsertBefore: start},
	} {
		l.Text = new("a=1")
		for text := range texts("a=1", "a=2", "b", "", "\xff") {
			once, _, err := l.Ensure(text)
			twice, outcome, _ := l.Ensure(once)
			if err != nil || twice != once || outcome != "" || !strings.Contains("\n"+once, "\na=1\n") {
				t.Fatalf("%+v on %q gives %q, then %q (%v)", l, text, once, twice, err)
			}
			others := Line{Search: new("a=")}
			before, _, _ := others.Remove(text)
			if after, _, _ := others.Remove(once); strings.TrimRight(before, "\n") != strings.TrimRight(after, "\n") {
				t.Fatalf("%+v turns %q into %q", l, text, once)
			}
		}
	}
}

func TestBlockSettlesAndComesOutAgain(t *testing.T) {
	for _, b := range []Block{{}, {InsertAfter: "^a"}, {InsertBefore: "b"}, {InsertAfter: "(?m)^a\nb"}, {InsertBefore: start}} {
		b.Text, b.Begin, b.End = "a\nb", "<", ">"
		for text := range texts("a", "b", "", "c\r") {
			once, err := b.Apply(text)
			twice, _ := b.Apply(once)
			removed, _ := Block{Begin: "<", End: ">"}.Apply(once)
			if err != nil || twice != once || !strings.Contains(once, "<\na\nb\n>\n") || removed != text && removed != text+"\n" {
				t.Fatalf("%+v on %q gives %q, then %q, and %q once removed (%v)", b, text, once, twice, removed, err)
			}
		}
	}
}

func TestSettingSettlesAndComesOutAgain(t *testing.T) {
	for _, section := range []*string{nil, new("s")} {
		s := Setting{Section: section, Option: "a", Values: []string{"1", "3"}, Exclusive: true, ModifyInactive: true}
		for text := range texts("[s]", "[t]", "a=1", "a = 2", "#a = 3", "ab = 1", "") {
			once, _ := s.Ensure(text)
			twice, message := s.Ensure(once)
			removed, _ := s.Remove(once)
			if twice != once || message != "OK" || len(once)-len(removed) != len("a = 1\na = 3\n") || strings.Count(removed, "ab") != strings.Count(text, "ab") {
				t.Fatalf("%q gives %q, then %q, and %q once removed", text, once, twice, removed)
			}
		}
	}
}

func BenchmarkLineInLongFile(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		text := strings.Repeat("some_option = some value\n", count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := (Line{Text: new("port = 1"), Regexp: new(`^#?\s*port\s*=`)}).Ensure(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
