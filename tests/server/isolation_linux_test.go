package server

import (
	"crypto/rand"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// The search finds all three from a lab host, which is this machine and runs as the server's user.
const searching = `- hosts: "{{ where }}"
  gather_facts: false
  vars:
    search: >-
      grep -rqs 'PRIVATE KEY' {{ home }} && echo found key;
      grep -qs . {{ home }}/server/drover.db && echo found database;
      grep -rqs 'other job' /tmp/drover-job-{{ other }} && echo found job; echo searched
  tasks:
    - shell: "{{ search }}"
    - debug: {msg: "{{ lookup('pipe', search) }}"}
      when: where == 'localhost'
`

const searchScript = `set -e
other=$(drover play other/site.yml -e dir=$PWD --stream --detach)
until [ -e held ]; do sleep 0.02; done
echo JOB; drover play search.yml --stream -e "where=localhost home=$DROVER_HOME other=$other"
echo HOST; drover play search.yml --stream -e "where=h2 home=$DROVER_HOME other=$other"
`

func TestAJobFindsNoKeyNoDatabaseAndNoOtherJob(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"root", "not root"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			// A folder that another user can reach, with its own copy of the binary.
			dir, err := os.MkdirTemp("/tmp", "drover-test-")
			proc.Must(t, err)
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			d := proc.Dir{T: t, Path: dir, Env: []string{"PATH=" + dir + "/bin:/usr/bin:/bin", "HOME=" + dir}}
			d.Write("work/search.yml", searching, "work/search.sh", searchScript,
				"work/other/site.yml", "- {name: other job, hosts: h1, gather_facts: false, tasks: [shell: 'touch {{ dir }}/held; sleep 600']}\n")
			d.Run(0, "mkdir bin && cp "+testkit.Binaries(t)+"/drover bin && chmod -R a+rX . && chmod 777 work")
			cmd := d.Command("cd work && exec drover lab --hosts 2 --server -- sh search.sh")
			if user == "root" {
				testkit.Need(t, os.Geteuid() == 0, "root")
			} else if testkit.Need(t, testkit.HasLandlock(), "Landlock"); os.Geteuid() == 0 {
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
			}
			job, host, _ := strings.Cut(proc.Start(t, cmd).Exits(0), "HOST\n")
			proc.Match(t, job, `^\[localhost\] searched`, `"msg": "searched"`, `!found`)
			proc.Match(t, host, `found key`, `found database`, `found job`)
		})
	}
}

func TestNothingOfARootServersJobOutlivesIt(t *testing.T) {
	t.Parallel()
	testkit.Need(t, os.Geteuid() == 0, "root")
	r := newRig(t, "")
	run := r.Start(`drover run localhost -m shell -a 'setsid sleep 600 >/dev/null 2>&1 & echo pid $!'`)
	pid, _ := strconv.Atoi(run.Await(`pid (\d+)\n`))
	id := run.Await(`^job (\w+)`)
	run.Exits(0)
	if !proc.Eventually(func() bool {
		state, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		_, err := os.Stat("/tmp/drover-job-" + id)
		return len(state) == 0 && err != nil
	}) {
		t.Error("the job's daemon or its folder is still there")
	}
}

// Each job leaves a file and a process, says what it finds of any job's, and waits for the test.
const sharing = `- hosts: localhost
  gather_facts: false
  tasks:
    - shell: |
        for dir in /tmp /var/tmp /dev/shm; do echo {{ me }} > $dir/{{ mark }}-{{ me }}; done
        sh -c 'sleep 600; : {{ mark }}-{{ me }}' >/dev/null 2>&1 &
        echo files: $(cat /tmp/{{ mark }}* /var/tmp/{{ mark }}* /dev/shm/{{ mark }}*)
        echo processes: $(cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ao '{{ mark }}-[a-z]*' | sort -u)
        echo shown: $(cat {{ shown }}/note) hidden: $(cat {{ shown }}/server.yml {{ shown }}/../note 2>/dev/null) .
    - pause: {prompt: Done}
`

func TestARootServersJobsShareNoTemporaryFolder(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	outer, err := os.MkdirTemp("/tmp", "drover-test-")
	proc.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(outer) })
	shown, mark := outer+"/shown", "mark"+rand.Text()
	r := newRig(t, "", "site.yml", sharing)
	proc.Dir{T: t, Path: outer}.Write("note", "machine's", "shown/note", "for jobs", "shown/server.yml", "job_read_paths: ["+shown+"]\n")
	r.Run(0, "chmod -R a+rX "+outer)
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	r.start("--config", shown+"/server.yml")
	for _, me := range []string{"first", "second"} {
		id := r.detach("site.yml --stream --wait-for-answers 1h -e 'me=" + me + " mark=" + mark + " shown=" + shown + "'")
		defer r.Run(0, "drover jobs cancel "+id)
		watch := r.Start("drover jobs watch " + id)
		watch.Await(`^prompt: Done`)
		proc.Match(t, watch.Output(), `files:( `+me+`){3}$`, `processes: (`+mark+`- )?`+mark+`-`+me+`$`, `shown: for jobs hidden: \.$`)
	}
	proc.Match(t, r.Run(0, "ls /tmp /var/tmp /dev/shm"), "!"+mark)
}

func TestARootServersJobHasAnAccountWhoseHomeIsItsOwn(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	r := newRig(t, "", "site.yml", `- hosts: localhost
  gather_subset: [min]
  tasks:
    - assert: {that: [ansible_facts.user_id == 'drover-job', "ansible_facts.user_dir == lookup('env', 'HOME')"]}
    - shell: id; test -f ~/site.yml -a ! -w /etc/passwd -a ! -w /etc/group && grep 'NoNewPrivs:.1' /proc/self/status
`)
	proc.Match(t, r.With("HOME="+r.Path).Run(0, play+"site.yml --stream"), `uid=\d+\(drover-job\) gid=\d+\(drover-job\)`, `!WARNING`)
	proc.Match(t, r.Run(0, "cat /etc/passwd"), `!drover-job`)
}

func TestARootServerThatMayNotMountKeepsJobsOutOfTemporaryFolders(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	testkit.Need(t, testkit.HasLandlock(), "Landlock")
	out := proc.NewDir(t).Run(0, testkit.NeedProgram(t, "setpriv")+` --bounding-set -sys_admin drover lab --hosts 1 --server -- `+
		`drover run localhost -m shell -a 'echo uid $(id -u); touch $TMPDIR/x && echo own; ls /tmp || ls /var/tmp || ls /dev/shm || echo refused'`)
	proc.Match(t, out, `uid 6\d{4}$`, `own$`, `refused$`)
}

func TestAnyServerClearsWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	work, err := os.MkdirTemp("/tmp", "drover-test-")
	proc.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	proc.Must(t, os.Chmod(work, 0o755))
	settings := "work_dir: " + work + "\nshutdown_grace: 0s\n"
	const site = head + "    - {shell: 'setsid sleep 600 >/dev/null 2>&1 & echo pid $!', delegate_to: localhost}\n" + hold
	killed, alive := newRig(t, settings, "site.yml", site), newRig(t, settings, "site.yml", head+hold+"    - debug: {msg: \"{{ lookup('file', 'site.yml') }}\"}\n")
	lost, kept := killed.detach("site.yml --stream -l h1"), alive.holding(alive.detach("site.yml --stream -l h1"))
	pid, _ := strconv.Atoi(killed.holding(lost).Await(`pid (\d+)\n`))
	killed.server.Signal(syscall.SIGKILL)
	if !gone(work + "/drover-job-" + lost) {
		t.Error("the lost job's folder is still there")
	}
	if os.Geteuid() != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	} else if line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); len(line) > 0 {
		t.Error("the lost job's daemon still runs")
	}
	alive.Write("go", "")
	kept.Exits(0)
}

func TestABundleStaysInsideItsRoot(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+"    - debug: {msg: \"{{ lookup('file', 'inward') }}\"}\n    - debug: {msg: \"{{ lookup('file', 'outward') }}\"}\n", "real", "inside")
	link := func(path, target string) *controllerv1.File {
		return &controllerv1.File{Path: []byte(path), Kind: &controllerv1.File_Link{Link: []byte(target)}}
	}
	c := r.dial(r.admin())
	for _, files := range [][]*controllerv1.File{
		{inline("/a/../../x", "")}, {inline("../x", "")}, {link("/a", r.home)}, {link("/a/b", "../..")},
		{link("/a/b", ".."), link("/a/b/c", "..")}, {link("/a/b", ".."), link("/a/c", "b/..")}, {link("/a", "b"), inline("/a/x", "")},
	} {
		req := playRequest("site.yml")
		req.Spec.Files = files
		if _, err := c.Submit(testkit.Context(t), req); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%v: %v", files, err)
		}
	}
	r.Run(0, "ln -s $PWD/real inward; ln -s $DROVER_HOME/identity/key.pem outward")
	proc.Match(t, r.Run(2, play+"site.yml -l h1"), `"msg": "inside"`, `outward was left out of the job.s bundle, as it is a link out of the project`, `!PRIVATE KEY`)
}

func TestSecretsAreNeverStoredInTheClear(t *testing.T) {
	t.Parallel()
	r := newRig(t, "max_jobs: 1\n", "password", "MARKER-password\n", "vault.yml", "vaulted: MARKER-vaulted\n", "plain.txt", "MARKER-file", "hold.yml", head+hold, "site.yml", `- hosts: h2
  gather_facts: false
  vars_files: [vault.yml]
  vars_prompt: [{name: asked}]
  tasks:
    - {shell: "echo {{ vaulted }}; test ! -r passwor?", delegate_to: localhost}
    - {shell: "echo {{ item }}; exit 1", loop: ["{{ typed }}", "{{ asked }}", "{{ lookup('env', 'SENT') }}"], no_log: true}
`)
	const search = `! grep -rlas 'MARKER[-]' $DROVER_HOME`
	r.Run(0, "drover vault encrypt vault.yml --vault-password-file password")
	r.holding(r.detach("hold.yml --stream -l h1"))
	id := strings.TrimSpace(r.With("SENT=MARKER-env").Run(0, play+"site.yml -vvvv --diff --detach --wait-for-answers 1h --vault-id password -e typed=MARKER-typed"))
	r.Run(0, search) // While it is queued.
	r.Write("go", "")
	watch := r.Start("drover jobs watch -vvvv " + id)
	watch.Await(`^prompt: asked`)
	r.Run(0, "echo MARKER-asked | drover jobs answer "+id)
	proc.Match(t, watch.Exits(2)+r.server.Output()+r.Run(0, "drover jobs show --json "+id), `censored`, `!MARKER`)
	r.Run(0, search)
}
