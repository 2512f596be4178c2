package job

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run"
)

func TestAJobNeverTakesAClientsPathForMissing(t *testing.T) {
	base := t.TempDir()
	names := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", ".git"}), 1, 3), func(parts []string) string {
		return strings.Join(parts, "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		top, err := os.MkdirTemp(base, "")
		must(err)
		client := filepath.Join(top, "client's")
		must(os.Mkdir(client, 0o755))
		for _, name := range rapid.SliceOfN(names, 1, 6).Draw(t, "files") {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(client, name)), 0o755) // A file may be in the way.
			_ = os.WriteFile(filepath.Join(client, name), nil, 0o644)
		}
		_ = os.Symlink(filepath.Join(client, names.Draw(t, "target")), filepath.Join(client, names.Draw(t, "link")))
		_ = os.WriteFile(filepath.Join(client, "a", bundle.IgnoreFile), []byte(names.Draw(t, "ignored")), 0o644)
		selection := bundle.Selection{Paths: []string{filepath.Join(client, "a"), filepath.Join(client, names.Draw(t, "also sent"))}}
		if rapid.Bool().Draw(t, "partial") {
			selection.Partial = []string{client}
		}
		files, err := bundle.Collect(selection)
		must(err)
		must(bundle.Check(files))
		list, err := bundle.Encode(files)
		if err != nil {
			t.Fatal(err)
		}
		g := newGuard(top, &run.Spec{}, bundle.NewIndex(list))
		var content bytes.Buffer
		for _, file := range files {
			if file.GetSha256() != nil {
				must(bundle.Send(string(file.GetPath()), file.GetSize(), func(part []byte) error { content.Write(part); return nil }))
			}
		}
		must(bundle.Unpack(g.root, files, &content))

		for _, name := range rapid.SliceOfN(names, 20, 20).Draw(t, "asked for") {
			path := filepath.Join(client, name)
			_, missing := os.Stat(path)
			located, refusal := g.Locate(g.root + path)
			if _, err := os.Stat(located); missing == nil && refusal == nil && err != nil {
				t.Fatalf("the client has %s, and the job finds: %v", name, err)
			}
		}
		_ = filepath.WalkDir(g.root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700) // So that it can be removed.
			}
			return nil
		})
	})
}
