package bundle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFileIsReadAgainOnlyIfItHasChangedOrMatters(t *testing.T) {
	t.Parallel()
	project, sums := t.TempDir(), filepath.Join(t.TempDir(), "sums")
	past := time.Now().Add(-time.Hour)
	write := func(path, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil || os.Chtimes(path, past, past) != nil {
			t.Fatal(err)
		}
	}
	expectReads := func(want int64) {
		t.Helper()
		var reads atomic.Int64
		files, err := Collect(Selection{Paths: []string{project}, Sums: sums, See: func(content []byte) bool {
			reads.Add(1)
			return string(content) == "7"
		}})
		if err != nil || reads.Load() != want {
			t.Fatalf("%d files were read, not %d: %v", reads.Load(), want, err)
		}
		for _, file := range files[1:] {
			content, _ := os.ReadFile(string(file.GetPath()))
			if sum := sha256.Sum256(content); !bytes.Equal(sum[:], file.GetSha256()) {
				t.Errorf("%s has the wrong sum", file.GetPath())
			}
		}
	}
	const count = fewestSums + 10
	for i := range count {
		write(filepath.Join(project, fmt.Sprint(i)), fmt.Sprint(i))
	}
	time.Sleep(settleTime)
	expectReads(count)
	expectReads(1)
	write(filepath.Join(project, "1"), "x") // With the same size and time.
	expectReads(2)
	stored, _ := os.ReadFile(sums)
	stored[stampSize]++
	write(sums, string(stored))
	expectReads(count)
}
