package callback

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestASpoolKeepsEachWritersLinesWholeAndInOrder(t *testing.T) {
	const writers, each = 8, 200
	s, err := newSpool()
	if err != nil {
		t.Fatal(err)
	}
	line := func(writer, n int) string {
		return fmt.Sprintf("%d %d %s\n", writer, n, strings.Repeat("x", n%50/49*3*batchSize))
	}
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			for n := range each {
				if err := s.add([]byte(line(writer, n))); err != nil {
					t.Error(err)
				}
				if n == each/2 {
					s.awaitReader()
				}
			}
		})
	}
	var seen [writers]int
	for total := 0; total < writers*each; {
		lines, err := s.next(time.Millisecond)
		if err != nil {
			t.Fatal(err)
		}
		for got := range strings.Lines(string(lines)) {
			writer := int(got[0] - '0')
			if got != line(writer, seen[writer]) {
				t.Fatalf("line %d of writer %d is %.40q", seen[writer], writer, got)
			}
			seen[writer]++
			total++
		}
	}
	s.close()
	writing.Wait()
}
