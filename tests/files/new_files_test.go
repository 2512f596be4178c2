//go:build linux

package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/testkit"
)

func (l *lab) hasFolder(name string, perm uint32, uid, gid int) {
	l.t.Helper()
	var stat syscall.Stat_t
	must(l.t, syscall.Lstat(l.path(name), &stat))
	if stat.Mode != syscall.S_IFDIR|perm || int(stat.Uid) != uid || int(stat.Gid) != gid {
		l.t.Errorf("%s has %o and %d:%d, want a folder with %o and %d:%d", name, stat.Mode, stat.Uid, stat.Gid, perm, uid, gid)
	}
}

func TestADefaultACLGivesNewFilesWhatItDoesUnderAnsible(t *testing.T) {
	l := startLab(t)
	l.write("out/keep", "")
	l.write("from", "secret")
	testkit.Need(t, unix.Setxattr(l.path("out"), "system.posix_acl_default", readableByStranger(), 0) == nil, "a filesystem with ACLs")
	const home = `, environment: {HOME: "{{ d }}"}}`
	l.expect("changed=4 unreachable=0 failed=0", []string{
		`{copy: {content: secret, dest: "{{ d }}/out/copy", mode: "0640"}` + home,
		`{lineinfile: {line: secret, path: "{{ d }}/out/line", create: true}` + home,
		`{copy: {content: secret, dest: "{{ d }}/out/far"}, environment: {HOME: /dev}}`,
		`fetch: {src: "{{ d }}/from", dest: "{{ d }}/out/fetched", flat: true}`,
	})
	for name, want := range map[string]bool{"copy": false, "line": false, "far": true, "fetched": true} {
		if _, err := unix.Getxattr(l.path("out/"+name), "system.posix_acl_access", nil); (err == nil) != want {
			t.Errorf("asking for the ACL of %s gives %v", name, err)
		}
	}
	l.has("out/fetched", 0o640, os.Geteuid())
}

func TestATreeCopiedOnTheHostKeepsItsModesAndInheritsAGroup(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("tree/private/key", "secret")
	l.write("out/keep", "")
	must(t, os.Chmod(l.path("tree/private"), 0o700))
	must(t, os.Chown(l.path("out"), 0, stranger))
	must(t, unix.Chmod(l.path("out"), 0o2755))
	l.expect(changedOnce, []string{`copy: {src: "{{ d }}/tree", dest: "{{ d }}/out/", remote_src: true, directory_mode: "0755"}`})
	l.hasFolder("out/tree/private", 0o700, 0, stranger)
}

func TestATreeThatIsSentInheritsAGroupAsFarAsUnderAnsible(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("tree/way/to/file", "")
	l.write("tree/way/to/below/file", "")
	l.write("out/keep", "")
	must(t, os.Mkdir(l.path("tree/empty"), 0o755))
	must(t, os.Chown(l.path("out"), 0, stranger))
	must(t, unix.Chmod(l.path("out"), 0o2755))
	l.expect("changed=2 unreachable=0 failed=0", []string{
		`copy: {src: tree, dest: "{{ d }}/out/", directory_mode: "0750"}`,
		`copy: {src: tree/empty, dest: "{{ d }}/out/new/deep", directory_mode: "0750"}`,
	})
	for name, group := range map[string]int{
		"tree": stranger, "tree/way": stranger, "tree/way/to": stranger, "tree/way/to/below": 0, "tree/empty": 0,
		"new": stranger, "new/deep": 0,
	} {
		l.hasFolder("out/"+name, 0o750, 0, group)
	}
}

func TestUnpackingLeavesTheFoldersThatAnsibleLeaves(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	var zipped, tarred bytes.Buffer
	zipper := zip.NewWriter(&zipped)
	folder := &zip.FileHeader{Name: "private/"}
	folder.SetMode(os.ModeDir | 0o777)
	_, err := zipper.CreateHeader(folder)
	must(t, err)
	must(t, zipper.Close())
	tarrer := tar.NewWriter(&tarred)
	must(t, tarrer.WriteHeader(&tar.Header{Name: "top/below/file", Mode: 0o644}))
	must(t, tarrer.Close())
	l.write("a.zip", zipped.String())
	l.write("a.tar", tarred.String())
	for _, name := range []string{"out/private", "out/top/below"} {
		must(t, os.MkdirAll(l.path(name), 0o700))
	}
	l.expect("unreachable=0 failed=0", []string{
		`unarchive: {src: a.zip, dest: "{{ d }}/out"}`,
		`unarchive: {src: a.tar, dest: "{{ d }}/out", owner: "54321"}`,
	})
	l.hasFolder("out/private", 0o700, 0, 0)
	l.hasFolder("out/top", 0o700, stranger, 0)
	l.hasFolder("out/top/below", 0o700, 0, 0)
}
