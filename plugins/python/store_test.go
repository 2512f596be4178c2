package python

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/plugins/spec"
)

func zipOf(t *testing.T, name string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	if _, err := archive.Create(name); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestUnpackingTwiceLeavesOnePrivateFolder(t *testing.T) {
	root := t.TempDir()
	for range 2 {
		if err := unpack(filepath.Join(root, "hash"), spec.StylePython, zipOf(t, "ansible/__init__.py")); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(root)
	if info, err := os.Stat(filepath.Join(root, "hash")); err != nil || len(entries) != 1 || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v, %v", entries, info, err)
	}
}

func TestAPayloadStaysInItsFolder(t *testing.T) {
	root := t.TempDir()
	_ = unpack(filepath.Join(root, "hash"), spec.StylePython, zipOf(t, "../outside"))
	if _, err := os.Stat(filepath.Join(root, "outside")); err == nil {
		t.Error("a file was written beside the payload's folder")
	}
}
