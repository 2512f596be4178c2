package safefile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// stageNamed is Stage as it goes on a filesystem that has no nameless files.
func stageNamed(dest string) (*Staged, error) {
	s := &Staged{Model: dest, dest: dest, fd: -1}
	return s, s.takeName(s.create)
}

func TestRivalWritersNeverMix(t *testing.T) {
	dir := t.TempDir()
	dest := filepath.Join(dir, strings.Repeat("n", 255))
	if err := os.WriteFile(tempName(dest, 0), []byte("left by a killed writer"), 0o600); err != nil {
		t.Fatal(err)
	}
	var writers sync.WaitGroup
	for i, stage := range []func(string) (*Staged, error){Stage, stageNamed, Stage, stageNamed} {
		writers.Go(func() {
			for range 10 {
				s, err := stage(dest)
				if err == nil {
					_, err = s.Write(bytes.Repeat([]byte{byte(i)}, 5000))
				}
				if err == nil {
					err = s.Commit()
				}
				s.Close()
				got, _ := os.ReadFile(dest)
				if err != nil || len(got) != 5000 || bytes.Count(got, got[:1]) != 5000 {
					t.Errorf("read %d bytes after a commit that gave %v", len(got), err)
					return
				}
			}
		})
	}
	writers.Wait()
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestNamedContentIsPrivateAndGoesWhenClosed(t *testing.T) {
	dir := t.TempDir()
	s, err := stageNamed(filepath.Join(dir, "f"))
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(s.temp); err != nil || info.Mode().Perm()&0o077 != 0 {
		t.Errorf("the temporary file is %v (%v)", info, err)
	}
	s.Close()
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestRealPath(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for link, target := range map[string]string{"dangling": "sub/none", "chain": "dangling", "self": "self", "deep": "deep/x"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := RealPath(dir + "/chain"); got != dir+"/sub/none" {
		t.Errorf("chain leads to %q (%v)", got, err)
	}
	for _, circle := range []string{"self", "deep"} {
		if got, err := RealPath(dir + "/" + circle); err == nil {
			t.Errorf("%s leads to %q", circle, got)
		}
	}
}

func TestUncachedContentOfAnySizeIsWhole(t *testing.T) {
	for _, size := range []int{0, 1, uncachedBlock, 2*uncachedBlock + 77} {
		for _, partSize := range []int{100_001, uncachedBlock + 1} {
			dest := filepath.Join(t.TempDir(), "f")
			content := bytes.Repeat([]byte("0123456"), size)[:size]
			s, err := Stage(dest)
			if err != nil {
				t.Fatal(err)
			}
			w := s.Uncached()
			for part := range slices.Chunk(content, partSize) {
				_, _ = w.Write(part) // Flush gives the error.
			}
			err = errors.Join(w.Flush(), s.Commit())
			s.Close()
			if got, _ := os.ReadFile(dest); err != nil || !bytes.Equal(got, content) {
				t.Errorf("of %d bytes in parts of %d, %d were written: %v", size, partSize, len(got), err)
			}
		}
	}
}
