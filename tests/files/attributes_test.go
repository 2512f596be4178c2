//go:build linux

package files

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/testkit"
)

// stranger is an id that needs no account.
const stranger = 54321

func (l *lab) has(name string, perm uint32, uid int) {
	l.t.Helper()
	var stat syscall.Stat_t
	must(l.t, syscall.Lstat(l.path(name), &stat))
	if stat.Mode != syscall.S_IFREG|perm || int(stat.Uid) != uid {
		l.t.Errorf("%s has mode %o and owner %d, want a file with %o and %d", name, stat.Mode, stat.Uid, perm, uid)
	}
}

// readableByStranger is an ACL that lets the owner do all, the stranger read and run, and nobody else anything.
func readableByStranger() []byte {
	const owner, user, group, mask, other, anyone = 1, 2, 4, 0x10, 0x20, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{owner, 7, anyone}, {user, 5, stranger + 1}, {group, 0, anyone}, {mask, 5, anyone}, {other, 0, anyone}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16), entry[2])
	}
	return acl
}

func TestReplacementKeepsAttributes(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("out/f", "old")
	must(t, os.Chown(l.path("out/f"), stranger, stranger))
	attributes := map[string][]byte{"user.note": []byte("kept"), "system.posix_acl_access": readableByStranger()}
	for name, value := range attributes {
		testkit.Need(t, unix.Setxattr(l.path("out/f"), name, value, 0) == nil, "a filesystem with ACLs and extended attributes")
	}
	must(t, unix.Chmod(l.path("out/f"), 0o4750))
	// The validator sees the file as it is before the rename.
	l.expect("changed=2 unreachable=0 failed=0", []string{
		`copy: {content: "new\n", dest: "{{ d }}/out/f", validate: "sh -c 'stat -c %a:%u:%g $0 > {{ d }}/seen' %s"}`,
		`lineinfile: {path: "{{ d }}/out/f", line: more}`,
	})
	l.holds("seen", "4750:54321:54321\n")
	l.holds("out/f", "new\nmore\n")
	l.has("out/f", 0o4750, stranger)
	for name, want := range attributes {
		got := make([]byte, 256)
		if n, err := unix.Getxattr(l.path("out/f"), name, got); err != nil || !bytes.Equal(got[:n], want) {
			t.Errorf("%s was not kept: %v", name, err)
		}
	}
	// Under another owner the setuid bit would grant other rights.
	l.expect(changedOnce, []string{`copy: {content: other, dest: "{{ d }}/out/f", owner: root}`})
	l.has("out/f", 0o750, 0)
}

func TestACopyOnTheHostKeepsNothingOfTheFileThatItReplaces(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	for _, name := range []string{"secret", "shared", "setuid", "tree/f"} {
		l.write("from/"+name, "newer")
		l.write("to/"+name, "old")
		must(t, os.Chown(l.path("to/"+name), stranger, stranger))
	}
	must(t, unix.Chmod(l.path("from/secret"), 0o600))
	must(t, unix.Chmod(l.path("from/tree/f"), 0o705))
	must(t, os.Chown(l.path("from/setuid"), stranger, stranger))
	must(t, unix.Chmod(l.path("from/setuid"), 0o4755))
	const acl = "system.posix_acl_access"
	testkit.Need(t, unix.Setxattr(l.path("from/shared"), acl, readableByStranger(), 0) == nil, "a filesystem with ACLs")
	must(t, unix.Setxattr(l.path("to/secret"), acl, readableByStranger(), 0))
	l.expect(changedOnce, []string{
		`{copy: {src: "{{ d }}/from/{{ item }}", dest: "{{ d }}/to/{{ item }}", remote_src: true}, loop: [secret, shared, setuid, tree/]}`,
	})
	l.has("to/secret", 0o600, 0)
	l.has("to/shared", 0o750, 0)
	l.has("to/setuid", 0o755, 0)
	l.has("to/tree/f", 0o705, stranger)
	for name, want := range map[string]bool{"to/secret": false, "to/shared": true} {
		if _, err := unix.Getxattr(l.path(name), acl, nil); (err == nil) != want {
			t.Errorf("asking for the ACL of %s gives %v", name, err)
		}
	}
}

func TestDefaultACLDoesNotOpenUpAReplacedFile(t *testing.T) {
	l := startLab(t)
	l.write("out/f", "old")
	testkit.Need(t, unix.Setxattr(l.path("out"), "system.posix_acl_default", readableByStranger(), 0) == nil, "a filesystem with ACLs")
	l.expect(changedOnce, []string{`copy: {content: new, dest: "{{ d }}/out/f"}`})
	if _, err := unix.Getxattr(l.path("out/f"), "system.posix_acl_access", nil); err == nil {
		t.Error("the file gained an ACL")
	}
}

func TestLinkInAUsersDirectoryIsNotFollowed(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("protected", "root's")
	l.write("tree/c", "root's")
	l.write("tree/d", "theirs")
	l.write("home/keep", "")
	must(t, os.Chmod(l.path("protected"), 0o600))
	must(t, os.Chown(l.path("home"), stranger, stranger))
	for _, name := range []string{"a", "b", "c", "d"} {
		must(t, os.Symlink(l.path("protected"), l.path("home/"+name)))
	}
	const theirs = `owner: "54321", mode: "0666"`
	l.expect("changed=3 unreachable=0 failed=0", []string{
		`copy: {content: theirs, dest: "{{ d }}/home/a", ` + theirs + `}`,
		`copy: {content: "root's", dest: "{{ d }}/home/b", unsafe_writes: true, ` + theirs + `}`,
		`copy: {src: tree/, dest: "{{ d }}/home", ` + theirs + `}`,
	})
	l.holds("protected", "root's")
	l.has("protected", 0o600, 0)
	for _, name := range []string{"a", "b", "c", "d"} {
		l.has("home/"+name, 0o666, stranger)
	}
}

func TestAUserReplacesWhatItMayNotOwn(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("tree/sub/f", "new")
	l.write("tree/g", "new")
	l.write("shared/g", "old")
	l.write("closed/f", "old")
	for path, perm := range map[string]uint32{"..": 0o755, ".": 0o755, "shared": 0o777, "shared/g": 0o4755, "closed/f": 0o666} {
		must(t, unix.Chmod(l.path(path), perm))
	}
	nobody, err := user.Lookup("nobody")
	testkit.Need(t, err == nil, "the user nobody")
	l.expect("changed=2 unreachable=0 failed=0 skipped=0 rescued=0 ignored=3", []string{
		`copy: {src: tree/, dest: "{{ d }}/shared"}`,
		`{file: {path: "{{ d }}/shared/refused", state: touch, owner: root}, ignore_errors: true}`,
		`{copy: {content: refused, dest: "{{ d }}/shared/g", owner: root}, ignore_errors: true}`,
		`{copy: {content: refused, dest: "{{ d }}/closed/f"}, ignore_errors: true}`,
		`copy: {content: new, dest: "{{ d }}/closed/f", unsafe_writes: true}`,
	}, "--become", "--become-user", "nobody")
	uid, _ := strconv.Atoi(nobody.Uid)
	l.has("shared/g", 0o755, uid)
	l.has("closed/f", 0o666, 0)
	for _, name := range []string{"shared/g", "shared/sub/f", "closed/f"} {
		l.holds(name, "new")
	}
	l.lists("shared", "g", "sub")
}
