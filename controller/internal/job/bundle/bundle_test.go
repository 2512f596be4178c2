package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProjectArrivesLessWhatIsIgnoredOrPrivate(t *testing.T) {
	const ignore = "# Comment\n*.log\n!keep.log\n/top\n\nbuild/\ndocs/**/*.png\n"
	for name, saved := range map[string]string{"plain": ignore, "Windows": "\ufeff" + strings.ReplaceAll(ignore, "\n", " \r\n")} {
		t.Run(name, func(t *testing.T) {
			dir, root := filepath.Join(t.TempDir(), "my [project]"), t.TempDir()
			want := []string{"docs/a.md", "keep.log", "sub/build", "sub/top"}
			for _, file := range append([]string{"a.log", "sub/b.log", "top", "build/x", "docs/a.png", "docs/a/b/c.png", ".git/HEAD", "password"}, want...) {
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
				must(t, os.WriteFile(filepath.Join(dir, file), []byte(file), 0o751))
			}
			must(t, os.WriteFile(filepath.Join(dir, IgnoreFile), []byte(saved), 0o644))
			must(t, os.Symlink(filepath.Join(dir, "sub"), filepath.Join(dir, "link")))
			must(t, os.Link(filepath.Join(dir, "password"), filepath.Join(dir, "other name")))
			files, err := Collect(Selection{Paths: []string{dir, dir + "/link/top", dir + "/sub", "/nowhere"}, Private: []string{dir + "/password"}})
			must(t, err)
			must(t, Check(files))
			var content bytes.Buffer
			for _, file := range files {
				if file.GetSha256() != nil {
					must(t, Send(string(file.GetPath()), file.GetSize(), func(part []byte) error { content.Write(part); return nil }))
				}
			}
			must(t, Unpack(root, files, &content))
			var got, leftOut []string
			for _, file := range files {
				if info, err := os.Stat(root + string(file.GetPath())); file.GetLeftOut() != nil && err == nil && info.Mode().Perm() == 0 {
					leftOut = append(leftOut, string(file.GetPath()[len(dir)+1:]))
				}
			}
			slices.Sort(leftOut)
			if got := strings.Join(leftOut, ","); got != ".git,a.log,build,docs/a.png,docs/a/b/c.png,other name,password,sub/b.log,top" {
				t.Errorf("there are stand-ins for %s", got)
			}
			must(t, fs.WalkDir(os.DirFS(root+dir), ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() && name != IgnoreFile && !slices.Contains(leftOut, name) {
					got = append(got, name)
				}
				if slices.Contains(leftOut, name) {
					return nil
				}
				return err
			}))
			text, _ := os.ReadFile(root + dir + "/link/top")
			if info, _ := os.Stat(root + dir + "/keep.log"); !slices.Equal(got, want) || string(text) != "sub/top" || info.Mode() != 0o751 {
				t.Errorf("got %q; through the link, %q", got, text)
			}
		})
	}
}

func TestNoLinkThatPassesTheCheckLeadsOut(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	path := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(p []string) string { return strings.Join(p, "/") })
	}
	rapid.Check(t, func(t *rapid.T) {
		var files []*controllerv1.File
		for range 6 {
			link := &controllerv1.File_Link{Link: []byte(path("a", "b", "..", "..", ".").Draw(t, "target"))}
			if more := append(slices.Clip(files), &controllerv1.File{Path: []byte("/" + path("a", "b").Draw(t, "name")), Kind: link}); Check(more) == nil {
				files = more
			}
		}
		root, err := os.MkdirTemp(base, "")
		must(t, err)
		_ = Unpack(root, files, nil) // Two may have one name.
		for _, file := range files {
			if end, err := filepath.EvalSymlinks(root + string(file.GetPath())); err == nil && !Within(end, root) {
				t.Fatalf("%s leads to %s", file.GetPath(), end)
			}
		}
	})
}

func TestAnyMixOfSizesAndModesArrivesAsItWas(t *testing.T) {
	dir, root, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for i := range 5 * batchFiles {
		name := filepath.Join(dir, fmt.Sprint(random.IntN(3), "/", random.IntN(3), "/", i))
		size := random.IntN(3) * random.IntN(1000)
		if i%40 == 0 {
			size = PartSize/2*(1+i/40%3) + i/40%2
		}
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, bytes.Repeat([]byte{byte(i)}, size), 0o600))
		must(t, errors.Join(os.Chmod(name, 0o400|fs.FileMode(random.IntN(0o1000))), os.Chmod(filepath.Dir(name), 0o700|fs.FileMode(random.IntN(0o100)))))
	}
	files, err := Collect(Selection{Paths: []string{dir}})
	must(t, err)
	var content bytes.Buffer
	for _, file := range files {
		if file.GetSha256() != nil {
			must(t, Send(string(file.GetPath()), file.GetSize(), func(part []byte) error { content.Write(part); return nil }))
		}
	}
	must(t, Unpack(root, files, io.MultiReader(&content)))
	copies, err := Collect(Selection{Paths: []string{root + dir}})
	must(t, err)
	if len(files) < 5*batchFiles || !slices.EqualFunc(files, copies, func(a, b *controllerv1.File) bool { b.Path = b.GetPath()[len(root):]; return proto.Equal(a, b) }) {
		t.Errorf("%d files were sent, and the %d copies differ", len(files), len(copies))
	}
}
