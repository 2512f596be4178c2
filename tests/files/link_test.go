//go:build linux

package files

import (
	"os"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// plant makes private/target, which only root may read, and the stranger's link to it at home/link.
func (l *lab) plant(content string) {
	l.t.Helper()
	must(l.t, os.RemoveAll(l.path("home")))
	l.write("private/target", content)
	l.write("home/other", "")
	must(l.t, os.Chmod(l.path("private/target"), 0o600))
	must(l.t, os.Symlink("../private/target", l.path("home/link")))
	must(l.t, os.Lchown(l.path("home/link"), stranger, stranger))
}

func TestAUsersLinkNeverHandsOverItsTarget(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("source", "old\n")
	const (
		give     = `owner: "54321", mode: "0666"}`
		link     = `"{{ d }}/home/link", `
		refused  = "which is not theirs"
		modeLeft = "mode is not applied"
		sum      = "sha1:281bac2b704617e807850e07e54bae3469f6a2e7"
	)
	for task, want := range map[string]string{
		`lineinfile: {line: new, path: ` + link + give:                                           modeLeft,
		`lineinfile: {line: old, path: ` + link + give:                                           modeLeft,
		`blockinfile: {block: new, path: ` + link + give:                                         modeLeft,
		`replace: {regexp: old, replace: new, path: ` + link + give:                              modeLeft,
		`ini_file: {option: a, value: b, follow: true, path: ` + link + give:                     refused,
		`copy: {content: new, follow: true, dest: ` + link + give:                                refused,
		`template: {src: source, follow: true, dest: ` + link + give:                             refused,
		`file: {path: ` + link + give:                                                            refused,
		`file: {state: touch, path: ` + link + give:                                              refused,
		`file: {state: hard, path: "{{ d }}/home/hard", src: ` + link + give:                     refused,
		`file: {recurse: true, path: "{{ d }}/home", ` + give:                                    refused,
		`get_url: {url: "file://{{ d }}/source", dest: ` + link + give:                           unchanged,
		`get_url: {url: "file://{{ d }}/source", checksum: "` + sum + `", dest: ` + link + give:  unchanged,
		`known_hosts: {name: h, key: h ssh-ed25519 AAAAkey, path: ` + link + `state: present}`:   changedOnce,
		`copy: {src: "{{ d }}/home/other", remote_src: true, follow: true, dest: ` + link + give: refused,
	} {
		l.plant("old\n")
		l.expect(want, []string{task})
		l.has("private/target", 0o600, 0)
	}
}

func TestAnEditGivesItsOwnerToTheLink(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.plant("old\n")
	task := []string{`lineinfile: {path: "{{ d }}/home/link", line: new, owner: "54322"}`}
	l.expect(changedOnce, task)
	l.expect(unchanged, task)
	l.holds("private/target", "old\nnew\n")
	var link syscall.Stat_t
	must(t, syscall.Lstat(l.path("home/link"), &link))
	if link.Uid != stranger+1 {
		t.Errorf("the link belongs to %d", link.Uid)
	}
}

func TestContentThatReplacesALinkIsNoMoreOpen(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("source", "new\n")
	for _, task := range []string{
		`get_url: {url: "file://{{ d }}/source", dest: "{{ d }}/home/link", force: true}`,
		`ini_file: {path: "{{ d }}/home/link", option: a, value: b}`,
		`known_hosts: {path: "{{ d }}/home/link", name: h, key: h ssh-ed25519 AAAAkey}`,
	} {
		l.plant("old\n")
		l.expect(changedOnce, []string{task})
		l.has("home/link", 0o600, 0)
		l.holds("private/target", "old\n")
	}
}

func TestACopyOnTheHostHasItsSourcesMode(t *testing.T) {
	l := startLab(t)
	for _, modes := range [][2]uint32{{0o600, 0o644}, {0o644, 0o600}, {0o755, 0o644}} {
		l.write("source", "new")
		l.write("dest", "old")
		must(t, syscall.Chmod(l.path("source"), modes[0]))
		must(t, syscall.Chmod(l.path("dest"), modes[1]))
		l.expect(changedOnce, []string{`copy: {src: "{{ d }}/source", dest: "{{ d }}/dest", remote_src: true}`})
		l.has("dest", modes[0], os.Geteuid())
	}
}

func TestLinksThatStayInATreeAreNoObstacle(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("app/z-tool", "")
	l.write("outside", "")
	must(t, os.Symlink("z-tool", l.path("app/a-users")))
	must(t, os.Lchown(l.path("app/a-users"), stranger, stranger))
	must(t, os.Symlink("../outside", l.path("app/a-roots")))
	task := []string{`file: {path: "{{ d }}/app", recurse: true, owner: "54321"}`}
	l.expect(changedOnce, task)
	l.expect(unchanged, task)
	l.has("app/z-tool", 0o644, stranger)
	l.has("outside", 0o644, stranger)
}

func TestAUsersLinkToAFolderOpensNothingInIt(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.plant("")
	must(t, os.Symlink("../private", l.path("folder")))
	must(t, os.Rename(l.path("folder"), l.path("home/link")))
	must(t, os.Lchown(l.path("home/link"), stranger, stranger))
	l.expect("which is not theirs", []string{`file: {path: "{{ d }}/home", recurse: true, mode: a+r}`})
	l.has("private/target", 0o600, 0)
}
