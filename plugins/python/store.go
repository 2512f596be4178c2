package python

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	week = 7 * 24 * time.Hour
	// programFile is the name of a payload that is not a zip.
	programFile = "module"
)

// store returns the folder that holds a payload, and pulls it only if there is none.
func store(ctx context.Context, t *sdk.Task, payload spec.Payload) (string, error) {
	if hash, err := hex.DecodeString(payload.Hash); err != nil || len(hash) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256", payload.Hash)
	}
	cache, err := t.CacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "modules-1")
	dir := filepath.Join(root, generation(), payload.Hash)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	source, err := t.Open(ctx, 0)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(source)
	if err != nil {
		return "", err
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != payload.Hash {
		return "", errors.New("its content does not match its checksum")
	}
	sweep(root)
	return dir, unpack(dir, payload.Style, data)
}

// generation changes with each boot, since nothing here is synced, and each
// week, before a cleaner of temporary folders would take single files away.
func generation() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%d-%.8s", time.Now().Unix()/int64(week.Seconds()), boot)
}

func sweep(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 2*week {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}

// unpack makes dir appear whole or not at all.
func unpack(dir, style string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	staged, err := os.MkdirTemp(filepath.Dir(dir), "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staged)
	if style == spec.StylePython {
		var archive *zip.Reader
		if archive, err = zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
			err = os.CopyFS(staged, archive)
		}
	} else {
		err = os.WriteFile(filepath.Join(staged, programFile), data, 0o700)
	}
	if err != nil {
		return err
	}
	if err := os.Rename(staged, dir); !errors.Is(err, fs.ErrExist) { // Another task was quicker.
		return err
	}
	return nil
}
