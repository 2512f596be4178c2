package filetree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/testkit"
)

// decorate gives some of a tree's entries an attribute, an ACL that names a user, or a default ACL.
func decorate(t *testing.T, random *rand.Rand, dir string) {
	m, err := Scan(dir, ".", ScanOptions{})
	must(t, err)
	for _, e := range m.Entries {
		const none = "\xff\xff\xff\xff"
		acl := "\x02\x00\x00\x00" + "\x01\x00\x07\x00" + none + "\x02\x00\x05\x00" + string(rune(1+random.IntN(2))) + "\x00\x00\x00" +
			"\x04\x00\x04\x00" + none + "\x10\x00\x05\x00" + none + "\x20\x00\x00\x00" + none
		switch kind := random.IntN(5); {
		case e.Kind == Link:
		case kind < 2:
			err = unix.Setxattr(e.Origin, "user."+[]string{"one", "two"}[kind], fmt.Append(nil, random.IntN(2)), 0)
		case kind == 2:
			err = unix.Setxattr(e.Origin, accessACL, []byte(acl), 0)
		case kind == 3 && e.Kind == Dir:
			err = unix.Setxattr(e.Origin, defaultACL, []byte(acl), 0)
		}
		if err != nil {
			t.Skipf("the temporary folder keeps no attributes: %v", err)
		}
	}
}

func attributesIn(t *testing.T, dir string, options *Options) map[string]Attributes {
	m, err := Scan(dir, ".", ScanOptions{})
	must(t, err)
	must(t, options.readAttributes(m))
	all := map[string]Attributes{}
	for _, e := range m.Entries {
		all[e.Path] = e.Attributes
	}
	return all
}

func TestBackupsNamesAndAttributesAgreeWithRsync(t *testing.T) {
	rsync := testkit.NeedProgram(t, "rsync")
	// Each has the source first. A backup directory is beside the destination.
	choices := []string{
		"src/ --inplace", "src/ --inplace -b", "src/ -b", "src/ -b --delete", "src/ -b --suffix=.old --delete-excluded --exclude=keep",
		"src/ --backup-dir=../saved --delete", "src/ --backup-dir=../saved/now --suffix=.1 --inplace",
		"src/ -A", "src/ -X", "src/ -AX --delete --inplace", "src/ -A --chmod=go-rx",
		"./src/a -R", "./src/a/ -R --delete", "src/./a/c -R --delete", "src/./ -R --delete", "./src/a -R --no-r -d --delete", "./src/a/c -R --no-r",
		"src --files-from=LIST", "src/ --files-from=LIST -r --delete", "src --files-from=LIST --delete --exclude=*.log",
	}
	for seed := range uint64(2 * len(choices)) {
		dir := t.TempDir()
		choice := strings.Replace(choices[int(seed)%len(choices)], " ", " -a --force ", 1)
		words := strings.Fields(strings.ReplaceAll(choice, "LIST", dir+"/list"))
		src, options := dir+"/"+words[0], &Options{ACLs: slices.Contains(words, "-A") || slices.Contains(words, "-AX")}
		options.Attributes = slices.Contains(words, "-X") || slices.Contains(words, "-AX")
		for i, tree := range []string{"/src", "/ours/dest", "/theirs/dest"} {
			random := rand.New(rand.NewPCG(seed, uint64(min(i, 1))))
			must(t, os.MkdirAll(path.Dir(dir+tree), 0o755))
			grow(t, random, dir+tree, 2)
			if i == 0 { // The choices name what is in it.
				must(t, os.RemoveAll(dir+"/src/a"))
				grow(t, random, dir+"/src/a", 1)
			}
			if options.ACLs || options.Attributes {
				decorate(t, random, dir+tree)
			}
		}
		must(t, os.WriteFile(dir+"/list", someNames(t, seed, dir+"/src"), 0o644))
		theirs := strings.Fields(strings.ReplaceAll(strings.Join(words[1:], " ")+" ", "--delete ", "--delete-after "))
		if output, err := exec.Command(rsync, append(theirs, src, dir+"/theirs/dest")...).CombinedOutput(); err != nil {
			t.Logf("seed %d, %q: passed over, since rsync fails: %s", seed, words, output)
			continue
		}
		mirror(t, src, dir+"/ours/dest", words[1:])
		if diff := cmp.Diff(snapshot(t, dir+"/theirs"), snapshot(t, dir+"/ours")); diff != "" {
			t.Errorf("seed %d, %q: -rsync +ours\n%s", seed, words, diff)
		}
		if diff := cmp.Diff(attributesIn(t, dir+"/theirs", options), attributesIn(t, dir+"/ours", options)); diff != "" {
			t.Errorf("seed %d, %q: attributes, -rsync +ours\n%s", seed, words, diff)
		}
		if again := mirror(t, src, dir+"/ours/dest", words[1:]); again != nil && !slices.Contains(words, "--delete-excluded") {
			t.Errorf("seed %d, %q: a second run changes %q", seed, words, again)
		}
	}
}

// someNames is a list for --files-from, as a person may save it.
func someNames(t *testing.T, seed uint64, dir string) []byte {
	m, err := Scan(dir, ".", ScanOptions{})
	must(t, err)
	random, list := rand.New(rand.NewPCG(seed, 2)), "# a remark\n\n"
	for _, e := range m.Entries[1:] {
		if form := random.IntN(6); form < 2 || form == 2 && e.Kind == Dir {
			list += []string{e.Path + "\n", "/" + e.Path + "\r\n", e.Path + "/\r"}[form]
		}
	}
	return []byte(list)
}

func TestInPlaceReachesAFilesOtherNames(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/new", []byte("new"), 0o644))
	must(t, os.WriteFile(dir+"/old", []byte("longer"), 0o644))
	must(t, os.Link(dir+"/old", dir+"/other"))
	mirror(t, dir+"/new", dir+"/old", []string{"-ab", "--inplace"})
	for name, want := range map[string]string{"other": "new", "old~": "longer"} {
		if got, _ := os.ReadFile(dir + "/" + name); string(got) != want {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestASentLinkLeadsNoBackupOutOfTheDestination(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"/src", "/dest", "/outside"} {
		must(t, os.Mkdir(dir+name, 0o755))
	}
	must(t, os.Symlink("../outside", dir+"/src/backups"))
	must(t, os.WriteFile(dir+"/src/file", []byte("new"), 0o644))
	must(t, os.WriteFile(dir+"/dest/file", []byte("older"), 0o644))
	var options Options
	must(t, options.Parse([]string{"-a", "--backup-dir=backups"}))
	m, err := options.List(t.Context(), dir+"/src/", func(string) {})
	must(t, err)
	plan, err := PlanMirror(t.Context(), m, dir+"/dest", &options)
	must(t, err)
	err = plan.Apply(t.Context(), &nearSender{src: dir + "/src/"})
	if strayed, _ := os.ReadDir(dir + "/outside"); err == nil || len(strayed) > 0 {
		t.Errorf("got %v, and %v outside", err, strayed)
	}
}
