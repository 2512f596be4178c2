package server

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// fillProject adds enough files for a server to share them.
func fillProject(r *rig) {
	for i := range 120 {
		r.Write(fmt.Sprintf("many/%d/%d", i/10, i), fmt.Sprintln(i))
	}
}

func onLocalhost(command string) string {
	return "- hosts: localhost\n  gather_facts: false\n  tasks:\n    - shell: |\n        " + command + "\n"
}

func TestAJobsChangesToSharedFilesAreItsOwn(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	r := newRig(t, "", "private", "as sent\n", "site.yml",
		onLocalhost(`stat -f -c %T .; stat -c '%U %a' private; cat private; echo changed > private; rm -r many`))
	fillProject(r)
	r.Run(0, "chmod 600 private")
	for range 2 {
		output := r.Run(1, "drover jobs watch "+r.detach("site.yml --stream")) // The client takes no change from these.
		if strings.Contains(r.server.Output(), "jobs can't share") {
			t.Skip("this machine has no overlays over a mapped tmpfs")
		}
		proc.Match(t, output, `\] overlay`, `\] drover-job 600`, `\] as sent`)
	}
}

func TestEveryKindOfChangeToSharedFilesComesBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", onLocalhost(`cd many; echo more >> 0/1; chmod 700 0/2; rm 0/3; ln -s 4 0/link; ln 0/5 0/hard; `+
		`rm -r 1 2; mkdir 2; echo new > 2/20; mv 3 moved; mv swap/a swap/c; mv swap/b swap/a; mv swap/c swap/b; rm 0/6; mkdir 0/6`),
		"many/swap/a/in/same", "a", "many/swap/b/in/same", "b")
	fillProject(r)
	const describe = ` >/dev/null 2>&1 && find many -printf '%p %y %m %l\n' | sort && grep -r . many | sort`
	r.Run(0, "touch -r site.yml many/swap/*/in/same && cp -a . ../local")
	want := r.Run(0, "cd ../local && "+play+"--server= site.yml"+describe)
	if got := r.Run(0, play+"site.yml"+describe); got != want {
		t.Errorf("the job left\n%s\nand the local run\n%s", got, want)
	}
}

func TestSwappedFoldersOfASmallProjectComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", onLocalhost(`mv a c; mv b a; mv c b`), "a/in/same", "a", "b/in/same", "b")
	r.Run(0, "touch -r site.yml */in/same && "+play+"site.yml")
	if got := r.Read("a/in/same") + r.Read("b/in/same"); got != "ba" {
		t.Errorf("the files hold %q", got)
	}
}

func TestWhatAJobLeavesInTmpComesBack(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	r := newRig(t, "", "site.yml", onLocalhost(`mkdir -p {{ out }}; echo made > {{ out }}/report; mktemp`))
	out := strings.TrimSpace(r.Run(0, "mktemp -d /var/tmp/drover-test-XXXXXX"))
	defer r.Run(0, "rm -r "+out)
	line := play + "site.yml -e out=" + out
	proc.Match(t, r.With("TMPDIR=/tmp").Run(1, line), `--receive `+out)
	r.Run(0, line+" --receive "+out+" && grep made "+out+"/report")
}

func TestAReplicaGetsALargeFileFromTheOneThatFetchedIt(t *testing.T) {
	c := newCluster(t, "", "site.yml", head+`    - fetch: {src: "{{ dir }}/../large", dest: got, flat: true}`+"\n")
	first := c.replica()
	c.Run(0, "head -c 3000000 /dev/urandom > ../large")
	id := first.detach("site.yml -l h1")
	first.Run(0, "drover jobs watch "+id)
	first.Run(0, "test $(cat $DROVER_HOME/server/fetched-v1/"+id+"/* | wc -c) -gt 3000000")
	for _, r := range []*rig{first, c.replica()} {
		r.Run(0, "rm -rf ../saved; drover jobs show "+id+" --files ../saved && cmp ../saved$PWD/got ../large")
	}
}

func TestLargeFilesComeBackWithTheirHashes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", onLocalhost(`cp ../new/a a; cp ../new/b b; cp ../new/c c`))
	// The first is new, the second keeps its size, and the third is at the least size of a large file.
	r.Run(0, "mkdir ../new; for f in ../new/a ../new/b b; do head -c 700001 /dev/urandom > $f; done; head -c 262144 /dev/urandom > ../new/c")
	const line = play + "site.yml --bundle ../new --request-key one"
	id := regexp.MustCompile(`job (\w+) on`).FindStringSubmatch(r.Run(0, line+" 2>&1 && for f in a b c; do cmp $f ../new/$f || exit; done"))[1]
	proc.Match(t, r.Run(0, line+" 2>&1"), "job "+id+" on")
	count := 0
	proc.Must(t, r.dial(r.admin()).Download(testkit.Context(t), id, func(file *controllerv1.File, content io.Reader) error {
		data, err := io.ReadAll(content)
		if sum := sha256.Sum256(data); bytes.Equal(sum[:], file.GetSha256()) {
			count++
		}
		return err
	}))
	if count != 3 {
		t.Errorf("%d of 3 files have their SHA-256", count)
	}
}
