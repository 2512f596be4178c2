package facts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// describe returns what the first of the programs that works prints about
// itself. Starting one takes longer than all the other facts together, so the
// answer is kept in the cache folder until a program or state changes. A wrapper
// script can change what it runs unseen, so no answer is kept past an hour.
func (h *host) describe(ctx context.Context, state string, programs []string, args ...string) (answer string, err error) {
	name := sha256.Sum256(fmt.Append(nil, programs, args))
	stamp := []byte("drover facts 1" + state)
	for _, program := range programs {
		if info, err := os.Stat(program); err == nil {
			stamp = fmt.Appendf(stamp, " %d/%d", info.Size(), info.ModTime().UnixNano())
		}
	}
	cache, noCache := h.task.CacheDir()
	path := filepath.Join(cache, fmt.Sprintf("facts-%x", name[:8]))
	if info, err := os.Stat(path); noCache == nil && err == nil && time.Since(info.ModTime()).Abs() < time.Hour {
		if answer, ok := strings.CutPrefix(tree("").text(path), string(stamp)+"\n"); ok {
			return answer, nil
		}
	}
	for _, program := range programs {
		var out []byte
		if out, err = h.task.Output(ctx, append([]string{program}, args...)...); err == nil {
			if noCache == nil {
				_ = safefile.Write(path, fmt.Appendf(stamp, "\n%s", out), 0o600) // A failure only costs time.
			}
			return strings.TrimSpace(string(out)), nil
		}
	}
	return "", err
}
