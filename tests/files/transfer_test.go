//go:build linux

package files

import (
	"crypto/sha1"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit/relay"
)

// large is more than can be in flight, so that a transfer that is held up has not been read to its end.
const large = 40 << 20

var copyBig = []string{`copy: {src: big, dest: "{{ d }}/out/big"}`}

func TestTransfersSurviveCuts(t *testing.T) {
	l := startLab(t)
	content := noise(12 << 20)
	l.write("big", content)
	l.write("out/big", "old")
	link := relay.New(t, l.agentAddress())
	link.CutEvery(5 << 20)
	l.expect("changed=2 unreachable=0 failed=0", []string{
		copyBig[0],
		`fetch: {src: "{{ d }}/out/big", dest: back/, flat: true}`,
	}, viaPort(link.Port())...)
	if link.Connections() < 3 {
		t.Errorf("only %d connections were made, so the link was not cut both ways", link.Connections())
	}
	l.holds("out/big", content)
	l.holds("back/big", content)
	l.lists("out", "big")
}

func TestLargeFileIsComparedByContent(t *testing.T) {
	l := startLab(t)
	content := noise(3 << 20)
	l.write("big", content)
	l.write("out/big", content[:len(content)-1]+"x")
	tasks := []string{
		`{copy: {src: big, dest: "{{ d }}/out/big"}, register: r}`,
		fmt.Sprintf(`assert: {that: "r.checksum == '%x'"}`, sha1.Sum([]byte(content))),
	}
	l.expect(changedOnce, tasks)
	l.holds("out/big", content)
	l.expect(unchanged, tasks)
}

func TestSourceThatChangesMidwayIsRefused(t *testing.T) {
	l := startLab(t)
	l.write("big", noise(large))
	l.write("out/big", "old")
	flags := l.gate(func() {
		file, err := os.OpenFile(l.path("big"), os.O_WRONLY, 0)
		for _, offset := range []int64{0, large - 8} {
			if err == nil {
				_, err = file.WriteAt([]byte("changed!"), offset)
			}
		}
		if err != nil || file.Close() != nil {
			t.Errorf("change the source: %v", err)
		}
	})
	l.expect("the source changed while it was being copied", copyBig, flags...)
	l.holds("out/big", "old")
	l.lists("out", "big")
}

func TestSourceThatChangesBetweenTasksIsReadAgain(t *testing.T) {
	l := startLab(t)
	l.write("big", "one")
	l.write("out/big", "old")
	l.expect("changed=3 unreachable=0 failed=0", []string{copyBig[0], `shell: "printf two > {{ d }}/big"`, copyBig[0]})
	l.holds("out/big", "two")
}

func TestPluginKilledMidwayLeavesNothing(t *testing.T) {
	l := startLab(t)
	l.write("big", noise(large))
	l.write("out/big", "old")
	flags := l.gate(func() {
		text, _ := os.ReadFile(l.path("pid"))
		pid, err := strconv.Atoi(string(text))
		if err == nil {
			err = syscall.Kill(pid, syscall.SIGKILL)
		}
		if err != nil {
			t.Errorf("kill the plugin: %v", err)
		}
	})
	l.expect("unreachable=0 failed=1", []string{
		`{stat: {path: /proc/self}, register: plugin}`,
		`copy: {content: "{{ plugin.stat.lnk_target }}", dest: "{{ d }}/pid"}`,
		copyBig[0],
	}, flags...)
	l.holds("out/big", "old")
	l.lists("out", "big")
}

func TestLeftoverOfAKilledPluginIsSwept(t *testing.T) {
	l := startLab(t)
	l.write("big", "new")
	l.write("out/big", "old")
	l.expect("unreachable=0 failed=1", []string{`copy: {src: big, dest: "{{ d }}/out/big", validate: "sh -c 'kill -9 $PPID' %s"}`})
	l.holds("out/big", "old")
	l.expect(changedOnce, copyBig)
	l.holds("out/big", "new")
	l.lists("out", "big")
}

func TestFailedTreeCopyLeavesNoTemporaryFiles(t *testing.T) {
	l := startLab(t)
	for name, content := range map[string]string{"tree/a": "good", "tree/b": "bad", "out/a": "old", "out/b": "old"} {
		l.write(name, content)
	}
	l.expect("failed to validate", []string{`copy: {src: tree/, dest: "{{ d }}/out", validate: "grep -q good %s"}`})
	l.holds("out/b", "old")
	l.lists("out", "a", "b")
}

func TestNamesArriveExactly(t *testing.T) {
	l := startLab(t)
	names := []string{"\x1b[2Jescape", " spaced ", "$HOME", "-dash", "new\nline", "{{ 7 * 7 }}", "é", "\xff\xfe"}
	for _, name := range names {
		l.write("tree/"+name+"/"+name, name+"\x00")
	}
	l.expect("changed=3 unreachable=0 failed=0", []string{
		`copy: {src: tree/, dest: "{{ d }}/copied"}`,
		`synchronize: {src: tree/, dest: "{{ d }}/pushed"}`,
		`synchronize: {src: "{{ d }}/pushed/", dest: pulled, mode: pull}`,
		`{find: {paths: "{{ d }}/copied", recurse: true, excludes: ["$*"]}, register: found}`,
		`{stat: {path: "{{ item.path }}"}, loop: "{{ found.files }}", register: seen, failed_when: not seen.stat.exists}`,
		`assert: {that: found.matched == 7}`,
	})
	for _, dir := range []string{"copied", "pushed", "pulled"} {
		l.lists(dir, names...)
		for _, name := range names {
			l.holds(dir+"/"+name+"/"+name, name+"\x00")
		}
	}
}

func TestFetchStaysInsideDest(t *testing.T) {
	l := startLab(t)
	l.write("host/secret", "data")
	l.write("controller/keep", "")
	// The path is the host's own answer, and climbs further than dest is deep.
	l.expect(changedOnce, []string{
		`{command: "echo /{{ '../' * 20 }}{{ d }}/host/secret", register: answer, changed_when: false}`,
		`fetch: {src: "{{ answer.stdout }}", dest: controller/got}`,
	})
	l.holds("controller/got/a"+l.path("host/secret"), "data")
	l.lists("controller", "got", "keep")
	l.lists("controller/got", "a")
}

func TestFetchTakesEmptyAndKernelFiles(t *testing.T) {
	l := startLab(t)
	l.write("empty", "")
	l.expect("changed=3 unreachable=0 failed=0", []string{
		`fetch: {src: "{{ d }}/empty", dest: got/, flat: true}`,
		`fetch: {src: /proc/sys/kernel/ostype, dest: got/, flat: true}`,
		`{copy: {src: /proc/sys/kernel/ostype, dest: "{{ d }}/got/copied", remote_src: true}, loop: [1, 2], register: r}`,
		`assert: {that: "r.results[1] is not changed"}`,
	})
	l.holds("got/empty", "")
	l.holds("got/ostype", "Linux\n")
	l.holds("got/copied", "Linux\n")
}

func TestARegisteredCopyHasItsMD5(t *testing.T) {
	l := startLab(t)
	l.write("big", strings.Repeat("a", 2<<20))
	l.expect("ok=3 changed=2 unreachable=0 failed=0", []string{
		`{copy: {src: big, dest: "{{ d }}/out"}, register: copied}`,
		`{fetch: {src: "{{ d }}/out", dest: back, flat: true}, register: fetched}`,
		`assert: {that: "copied.md5sum == fetched.md5sum == lookup('file', 'big') | hash('md5')"}`,
	})
}
