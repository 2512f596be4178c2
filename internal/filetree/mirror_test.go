package filetree

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// grow makes a tree from few names, sizes and times, so that two trees collide in every way.
func grow(t *testing.T, random *rand.Rand, dir string, depth int) {
	must(t, os.Mkdir(dir, 0o755))
	for _, name := range []string{"a", "b.log", "c", "keep"} {
		path := filepath.Join(dir, name)
		switch kind := random.IntN(8); {
		case kind < 3:
			must(t, os.WriteFile(path, []byte([]string{"one", "two", "three"}[random.IntN(3)]), []os.FileMode{0o644, 0o700}[random.IntN(2)]))
		case kind < 6 && depth > 0 && name != "b.log":
			grow(t, random, path, depth-1)
		case kind == 6:
			must(t, os.Symlink([]string{"a", "none"}[random.IntN(2)], path))
		default:
			continue
		}
		must(t, safefile.SetTimes(path, time.Time{}, time.Unix(1e9+random.Int64N(2)*100, 0)))
	}
}

func snapshot(t *testing.T, dir string) (lines []string) {
	m, err := Scan(dir, ".", ScanOptions{Specials: true})
	must(t, err)
	m.markHardLinks()
	for _, e := range m.Entries {
		line := fmt.Sprintf("%s %c %o %s", e.Path, e.Kind, e.Perm, e.Target)
		if e.Kind == File {
			content, _ := os.ReadFile(e.Origin)
			line += fmt.Sprint(string(content), " ", e.Modified)
		}
		lines = append(lines, line)
	}
	return lines
}

func mirror(t *testing.T, src, dest string, words []string) []string {
	var options Options
	must(t, options.Parse(words))
	listed, err := options.List(t.Context(), src, func(string) {})
	must(t, err)
	for _, e := range listed.Entries {
		if options.Checksum && e.Kind == File {
			e.Digest, err = e.SumOrigin()
			must(t, err)
		}
	}
	m, err := Decode(listed.Encode())
	must(t, err)
	plan, err := PlanMirror(t.Context(), m, dest, &options)
	must(t, err)
	must(t, plan.Apply(t.Context(), &nearSender{src: options.Anchor(src)}))
	return plan.Report
}

// nearSender sends from src as a host would, and counts the bytes.
type nearSender struct {
	src   string
	bytes int
	// between, if set, runs before content is sent.
	between func()
}

func (s *nearSender) send(files []*Entry, send func(io.Writer, []*Entry) error) (io.Reader, error) {
	wanted, err := DecodeWanted((&Manifest{Entries: files}).Encode(), s.src)
	if err != nil {
		return nil, err
	}
	for i, e := range wanted {
		e.Missing = files[i].Missing
		e.Skip = files[i].Skip
	}
	var stream bytes.Buffer
	err = send(&stream, wanted)
	s.bytes += stream.Len()
	return &stream, err
}

func (s *nearSender) Indexes(_ context.Context, files []*Entry) (Parts, error) {
	stream, err := s.send(files, SendIndexes)
	return SplitIndexes(stream, files), err
}

func (s *nearSender) Content(_ context.Context, files []*Entry) (Parts, error) {
	if s.between != nil {
		s.between()
	}
	stream, err := s.send(files, Send)
	return Split(stream, files), err
}

func TestMirrorAgreesWithRsync(t *testing.T) {
	rsync := testkit.NeedProgram(t, "rsync")
	choices := []string{
		"", "--delete", "--delete --checksum", "--size-only", "--no-perms", "--no-links", "--chmod=D750,Fgo-r", "--existing", "--ignore-existing", "--update",
		"--delete --exclude=*.log", "--delete --exclude=/a/", "--delete --exclude=a/c", "--exclude=keep --delete-excluded",
		"--delete --exclude=a/**/c", "--include=*/ --include=[ab]* --exclude=*", "--include=/a/*** --exclude=*", "--delete --no-r --dirs",
		"--prune-empty-dirs --exclude=c", "-m --delete --exclude=keep", "--hard-links", "-H --delete --sparse", "--safe-links", "--delete --max-size=3",
		"--min-size=4", "--modify-window=100", "--no-D", "-x -J --bwlimit=1m --timeout 9 --info=progress2", "--copy-dirlinks",
		"--delete --filter=:-~.ignore", "--include=a --filter=:-~.ignore --exclude=keep",
	}
	for seed := range uint64(2 * len(choices)) {
		words := append([]string{"-a", "--force", "-F"}, strings.Fields(choices[int(seed)%len(choices)])...)
		dir := t.TempDir()
		grow(t, rand.New(rand.NewPCG(seed, 1)), dir+"/src", 2)
		grow(t, rand.New(rand.NewPCG(seed, 2)), dir+"/ours", 2)
		grow(t, rand.New(rand.NewPCG(seed, 2)), dir+"/theirs", 2)
		if seed%5 == 0 {
			must(t, os.WriteFile(dir+"/src/.rsync-filter", []byte("- /c\n"), 0o644))
		}
		for _, name := range []string{"first", "second"} {
			must(t, os.WriteFile(dir+"/src/"+name, []byte("a\n# remark\n*.log\n"), 0o644))
		}
		must(t, os.Link(dir+"/src/first", dir+"/src/.ignore"))
		must(t, os.Symlink("../out", dir+"/src/unsafe"))
		must(t, syscall.Mkfifo(dir+"/src/fifo", 0o640))
		var theirs []string
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "~", " ")
			theirs = append(theirs, words[i])
			if words[i] == "--delete" {
				theirs[i] = "--delete-after"
			}
		}
		if output, err := exec.Command(rsync, append(theirs, dir+"/src/", dir+"/theirs")...).CombinedOutput(); err != nil {
			t.Logf("seed %d, %q: passed over, since rsync fails: %s", seed, words, output)
			continue
		}
		mirror(t, dir+"/src/", dir+"/ours", words)
		if diff := cmp.Diff(snapshot(t, dir+"/theirs"), snapshot(t, dir+"/ours")); diff != "" {
			t.Errorf("seed %d, %q: -rsync +ours\n%s", seed, words, diff)
		}
		if again := mirror(t, dir+"/src/", dir+"/ours", words); again != nil {
			t.Errorf("seed %d, %q: a second run changes %q", seed, words, again)
		}
	}
}

func TestMirrorWithDeleteMakesTreesEqual(t *testing.T) {
	for seed := range uint64(15) {
		dir := t.TempDir()
		grow(t, rand.New(rand.NewPCG(seed, 3)), dir+"/src", 2)
		must(t, os.Mkdir(dir+"/dest", 0o755))
		grow(t, rand.New(rand.NewPCG(seed, 4)), dir+"/dest/src", 2)
		mirror(t, dir+"/src", dir+"/dest", []string{"-ac", "--delete"})
		if diff := cmp.Diff(snapshot(t, dir+"/src"), snapshot(t, dir+"/dest/src")); diff != "" {
			t.Errorf("seed %d: -source +mirror\n%s", seed, diff)
		}
	}
}

func TestExcludedFilesAreNeverDeletedToMakeWay(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/dest/f", 0o755))
	must(t, os.WriteFile(dir+"/dest/f/own.log", nil, 0o644))
	options := &Options{Recursive: true, Delete: true, Rules: []string{"- *.log"}}
	_, err := PlanMirror(t.Context(), &Manifest{Entries: []*Entry{{Path: ".", Kind: Dir}, {Path: "f", Kind: File}}}, dir+"/dest", options)
	if err == nil || !strings.Contains(err.Error(), "holds excluded files") {
		t.Errorf("got %v", err)
	}
}

func TestParseLaunch(t *testing.T) {
	for text, want := range map[string]Launch{
		"": {}, "/usr/local/bin/rsync": {}, "sudo rsync": {User: "root"}, "/usr/bin/sudo -nH -u app /usr/bin/rsync": {User: "app"},
		"mkdir -p /a && sudo --user=app rsync": {Before: "mkdir -p /a", User: "app"},
	} {
		if got, err := ParseLaunch(text); err != nil || got != want {
			t.Errorf("%q: got %+v (%v)", text, got, err)
		}
	}
	for _, text := range []string{"sudo", "sudo -u", "sudo -u rsync", "sudo -i rsync", "rsync --fake-super", "cd /a && rsync", "chroot /a rsync"} {
		if _, err := ParseLaunch(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
