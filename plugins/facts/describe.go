package facts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/safefile"
)

// describe returns what the first of the programs that works prints about
// itself. Starting one takes longer than all the other facts together, so the
// answer is kept in the user's cache folder until a program changes. A wrapper
// script can change what it runs unseen, so no answer is kept past an hour.
func (h *host) describe(ctx context.Context, programs []string, args ...string) (answer string, err error) {
	name := sha256.Sum256(fmt.Append(nil, programs, args))
	stamp := []byte("drover facts 1")
	for _, program := range programs {
		if info, err := os.Stat(program); err == nil {
			stamp = fmt.Appendf(stamp, " %d/%d", info.Size(), info.ModTime().UnixNano())
		}
	}
	home := h.task.Getenv("HOME")
	path := filepath.Join(home, ".cache", "drover", fmt.Sprintf("facts-%x", name[:8]))
	if info, err := os.Stat(path); err == nil && owned(info) && time.Since(info.ModTime()).Abs() < time.Hour {
		if answer, ok := strings.CutPrefix(tree("").text(path), string(stamp)+"\n"); ok {
			return answer, nil
		}
	}
	for _, program := range programs {
		var out []byte
		if out, err = h.task.Output(ctx, append([]string{program}, args...)...); err == nil {
			if !h.task.CheckMode() {
				remember(home, path, string(stamp)+"\n"+string(out))
			}
			return strings.TrimSpace(string(out)), nil
		}
	}
	return "", err
}

// remember may fail, which only costs time. It makes no home, and leaves another user's alone.
func remember(home, path, content string) {
	if info, err := os.Stat(home); err == nil && owned(info) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = safefile.Write(path, []byte(content), 0o600)
	}
}

func owned(info os.FileInfo) bool { return safefile.Stat(info).UID == os.Geteuid() }
