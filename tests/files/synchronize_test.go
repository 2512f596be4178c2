//go:build linux

package files

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

func TestSynchronizeInEachDirection(t *testing.T) {
	l := startLab(t)
	big := noise(2 << 20)
	l.write("tree/sub/big", big)
	l.write("tree/small", "small")
	l.write("tree/skip.log", "not sent")
	const options = `delete: true, rsync_opts: ["--exclude '*.log'"]`
	for dest, task := range map[string]string{
		"pushed":  `synchronize: {src: tree/, dest: "{{ d }}/pushed", ` + options + `}`,
		"pulled":  `ansible.posix.synchronize: {src: "{{ d }}/tree/", dest: pulled, mode: pull, checksum: true, ` + options + `}`,
		"local":   `{synchronize: {src: tree/, dest: "{{ d }}/local", ` + options + `}, delegate_to: localhost}`,
		"relayed": `{synchronize: {src: "{{ d }}/tree/", dest: "{{ d }}/relayed", ` + options + `}, delegate_to: b}`,
	} {
		l.write(dest+"/extra/file", "")
		l.write(dest+"/own.log", "kept")
		l.expect(changedOnce, []string{task}, "--check")
		l.lists(dest, "extra", "own.log")
		l.expect(changedOnce, []string{task})
		l.lists(dest, "own.log", "small", "sub")
		l.holds(dest+"/sub/big", big)
		l.holds(dest+"/small", "small")
		l.expect(unchanged, []string{task})
	}
}

func TestSynchronizeByNameWithBackupsInEachDirection(t *testing.T) {
	l := startLab(t)
	l.write("tree/sub/listed", "new")
	l.write("tree/sub/other", "")
	l.write("names", "\ufeffsub/listed\r\n")
	for way, task := range map[string]string{
		"pushed":  `synchronize: {ARGS}`,
		"pulled":  `synchronize: {ARGS, mode: pull}`,
		"relayed": `{synchronize: {ARGS}, delegate_to: b}`,
	} {
		for dest, args := range map[string]string{
			way + "-list":     `src: "{{ d }}/tree", rsync_opts: [--files-from=names, -bAX, --inplace]`,
			way + "-relative": `src: "{{ d }}/tree/./sub/listed", rsync_opts: [-Rb]`,
		} {
			if way == "pushed" {
				args = strings.Replace(args, "{{ d }}/", "", 1)
			}
			l.write(dest+"/sub/listed", "older")
			tasks := []string{strings.Replace(task, "ARGS", args+`, dest: "{{ d }}/`+dest+`"`, 1)}
			l.expect(changedOnce, tasks)
			l.lists(dest+"/sub", "listed", "listed~")
			l.holds(dest+"/sub/listed", "new")
			l.holds(dest+"/sub/listed~", "older")
		}
	}
}

func TestSynchronizeRefusesWhatItCannotHonour(t *testing.T) {
	l := startLab(t)
	l.write("tree/f", "")
	for argument, want := range map[string]string{
		`rsync_opts: [--append]`:       `"--append" is not supported`,
		`rsync_opts: [-aC]`:            `"-aC" is not supported`,
		`rsync_opts: ["--filter=P_x"]`: `"P_x" is not supported`,
		`rsync_path: chroot /a rsync`:  `"chroot /a rsync" is not supported`,
	} {
		l.expect(want, []string{`synchronize: {src: tree, dest: "{{ d }}/out", ` + argument + `}`})
		if output, err := l.drover("check", "play.yml").CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("check is silent on %s:\n%s", argument, output)
		}
	}
	l.lists(".", "play.yml", "tree")
}

func TestSynchronizeTakesEverydayOptions(t *testing.T) {
	l := startLab(t)
	l.write("tree/page", "x")
	must(t, os.Mkdir(l.path("tree/empty"), 0o755))
	task := `synchronize: {src: tree/, dest: "{{ d }}/new/out", rsync_path: "mkdir -p {{ d }}/new && rsync", rsync_opts: [-mH, ` +
		`--bwlimit=1000, --timeout=60, --compress-level=9, --info=progress2, --delete-before, --safe-links, "{{ '--sparse' }}"]}`
	l.expect(changedOnce, []string{task})
	l.lists("new/out", "page")
	if output, err := l.drover("check", "play.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestSudoInRsyncPathPicksTheUser(t *testing.T) {
	testkit.NeedRoot(t)
	l := startLab(t)
	l.write("tree/page", "x")
	shared, err := os.MkdirTemp("", "drover-test")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(shared) })
	must(t, os.Chmod(shared, 0o777))
	must(t, os.Symlink(shared, l.path("shared")))
	for name, uid := range map[string]int{"sudo rsync": 0, "sudo -u daemon rsync": 1} {
		l.expect(changedOnce, []string{
			`{synchronize: {src: tree/page, dest: "` + shared + `/` + name + `", rsync_path: ` + name + `}, remote_user: nobody}`,
		})
		l.has("shared/"+name, 0o644, uid)
	}
}

func TestAMissingSourceHasRsyncsStatus(t *testing.T) {
	l := startLab(t)
	l.expect("ok=1 "+unchanged, []string{
		`{synchronize: {src: "{{ d }}/none", dest: "{{ d }}/out", mode: "{{ item }}"}, loop: [push, pull], register: r, failed_when: r.rc != 23}`,
	})
}

func TestLinkDestSharesEqualFiles(t *testing.T) {
	l := startLab(t)
	l.write("tree/same", "same")
	l.write("tree/edited", "old")
	l.expect(changedOnce, []string{`synchronize: {src: tree/, dest: "{{ d }}/one"}`})
	l.write("tree/edited", "newer")
	for dest, option := range map[string]string{"two": `link_dest: ["{{ d }}/one"]`, "three": `rsync_opts: [--link-dest=../one]`} {
		task := []string{`{synchronize: {src: tree/, dest: "{{ d }}/` + dest + `", ` + option + `}, register: r, failed_when: "'--times' not in r.cmd"}`}
		l.expect(changedOnce, task)
		l.expect(unchanged, task)
		l.holds(dest+"/edited", "newer")
		l.holds("one/edited", "old")
		first, _ := os.Stat(l.path("one/same"))
		second, _ := os.Stat(l.path(dest + "/same"))
		if !os.SameFile(first, second) {
			t.Errorf("%s made a copy of an equal file", option)
		}
	}
}
