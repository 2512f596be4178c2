package server

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

func TestAJobReadsLikeALocalRunAndIsRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t, "metrics_listen: 127.0.0.1:0\n", "vars.yml", "word: hello\n", "inventory/hosts", "h1\n", "site.yml", head+`    - include_tasks: more.yml
    - debug: {msg: "{{ lookup('env', 'RELEASE') }} {{ lookup('env', name) }} {{ word }} {{ nope }}"}
`, "more.yml", "- debug: {msg: \"{{ lookup('env', 'RELEASE') }} {{ lookup('env', name) }} {{ word }}\"}\n")
	d := r.With("RELEASE=1.4", "OTHER=x", "GITHUB_SHA=abc123", "ANSIBLE_CALLBACK_RESULT_FORMAT=yaml")
	line := "drover play $PWD/site.yml -i $PWD/inventory -e @$PWD/vars.yml -e name=OTHER --send-env OTHER -vv 2>/dev/null"
	local, remote := d.With("DROVER_SERVER=").Run(2, line), d.Run(2, line)
	resumed := regexp.MustCompile(`drover resume .*`) // Each run has an id of its own.
	if resumed.ReplaceAllString(local, "") != resumed.ReplaceAllString(remote, "") || !strings.Contains(remote, "msg: 1.4 x hello") {
		t.Errorf("here:\n%s\nas a job:\n%s", local, remote)
	}
	id := strings.Fields(strings.Split(r.Run(0, "drover jobs list --state failed --host h1 --search SITE"), "\n")[1])[0]
	if replay := d.Run(2, "drover jobs watch -vv "+id+" 2>/dev/null"); replay != remote {
		t.Errorf("replayed:\n%s", replay)
	}
	proc.Match(t, r.Run(0, "drover jobs show "+id), `^state: +failed`, `^exit code: +2`, `^caller: +admin/lab`, `^revision: +abc123`, `^h1 +failed`)
	proc.Match(t, r.Run(0, "drover jobs list --host h2 --json"), `!id`)
	proc.Match(t, r.Run(1, "drover jobs show nothing"), `no job "nothing"`)

	address := r.server.Await(`serving metrics\t\{"address": "(\S+)"`)
	r.server.Await(`job ended`)
	var metrics []byte
	proc.Eventually(func() bool {
		response, err := newVisitor().Get("http://" + address + "/metrics")
		proc.Must(t, err)
		defer response.Body.Close()
		metrics, _ = io.ReadAll(response.Body)
		return strings.Contains(string(metrics), "drover_jobs_total")
	})
	proc.Match(t, string(metrics), `^drover_jobs_total\{state="failed"\} 1$`, `^drover_hosts 2$`, `^drover_calls_total\{code="NotFound",method="GetJob"\} 1$`)

	// A backup taken while it runs holds the history.
	r.Run(0, "drover serve backup copy.db")
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	r.Run(0, "rm $DROVER_HOME/server/drover.db*; cp copy.db $DROVER_HOME/server/drover.db")
	r.start()
	r.Run(2, "drover jobs watch "+id)
}

func TestOnlyWhatTheServerLacksIsSentAndFetchedFilesComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", ".git/config", "", ".droverignore", "*.log\n", "big.log", "", "files/\xff odd", "\x00\xff", "site.yml", head+`    - copy: {src: files/, dest: "{{ dir }}/../copied-{{ inventory_hostname }}/"}
    - fetch: {src: "{{ dir }}/big.log", dest: "got/{{ inventory_hostname }}", flat: true}
    - fetch: {src: "{{ dir }}/site.yml", dest: .git/hooks/pre-commit, flat: true}
    - {command: ls -A, delegate_to: localhost, run_once: true}
`)
	proc.Match(t, r.Run(1, play+"site.yml --stream"), `^\[h1\] site.yml`, `may not change \S+/.git/hooks/pre-commit`)
	r.Run(0, `test -f got/h2 -a ! -e .git/hooks && find drover-fetched -name pre-commit | grep -q . && diff -r files ../copied-h2`)

	c, req := r.dial(r.admin()), playRequest("site.yml")
	r.Write("new", "new")
	var err error
	req.Spec.Files, err = client.Files(r.Path+"/files", r.Path+"/site.yml", r.Path+"/new")
	proc.Must(t, err)
	if response, err := c.API.Submit(testkit.Context(t), req); err != nil || len(response.GetMissing()) != 1 {
		t.Errorf("the server should lack one file: %v, %v", response, err)
	}
}

func TestAClientCarriesOnAfterCutsAndMakesOneJob(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", ".droverignore", "count\n", "site.yml", head+count+"    - command: seq 60000\n"+hold)
	r.relay.CutEvery(600_000)
	first := r.Start(play + "site.yml --stream -l h1 --request-key deploy-7")
	first.Await(`^\[h1\] holding`)
	r.relay.CutEvery(0)
	// Neither a cut, nor its client's death, nor the loss of its terminal ends a job.
	r.relay.Cut()
	first.Await(`trying again`)
	first.Signal(syscall.SIGHUP)
	var want strings.Builder
	for i := range 60000 {
		fmt.Fprintf(&want, "[h1] %d\n", i+1)
	}
	if !strings.Contains(first.Exits(99), "may still be running") {
		t.Error("the client did not say that the job goes on")
	}
	var lines []string
	for line := range strings.Lines(first.Output()) {
		if strings.HasPrefix(line, "[h1] ") {
			lines = append(lines, line)
		}
	}
	if strings.Join(lines, "") != want.String()+"[h1] holding\n" {
		t.Errorf("%d lines came, with a gap or a repeat", len(lines))
	}
	again := r.Start(play + "site.yml --stream -l h1 --request-key deploy-7")
	again.Await(`^\[h1\] holding`)
	r.Write("go", "")
	again.Exits(0)
	if got := r.Read("count"); got != "h1\n" {
		t.Errorf("the job ran as %q", got)
	}
}

func TestAnUploadGoesOnFromWhereItWasCut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", "- {hosts: localhost, gather_facts: false, tasks: [shell: sha256sum --quiet -c sums]}\n")
	r.Run(0, "head -c 40000000 /dev/urandom | split -b 1000000 - part && sha256sum part* >sums")
	r.relay.CutEvery(30_000_000)
	proc.Match(t, r.Run(0, play+"site.yml"), `trying again`)
}

func TestAJobThatWasQueuedInABackupNeverStartsFromIt(t *testing.T) {
	t.Parallel()
	restores := func(t *testing.T, r *rig, backUp, restore string) {
		r.holding(r.detach("hold.yml --stream -l h1"))
		id := r.detach("count.yml -l h2")
		r.Run(0, backUp)
		r.Write("go", "")
		r.Run(0, "drover jobs watch "+id)
		r.server.Signal(syscall.SIGTERM)
		r.server.Exits(0)
		r.Run(0, restore)
		r.configure("")
		r.start()
		proc.Match(t, r.Run(99, "drover jobs watch "+id), `it comes from a backup`)
		proc.Match(t, r.Read("count"), `\Ah2\n\z`)
	}
	files := []string{"hold.yml", head + hold, "count.yml", head + count}
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		restores(t, newRig(t, "max_jobs: 1\n", files...), "drover serve backup copy.db", "rm $DROVER_HOME/server/drover.db*; cp copy.db $DROVER_HOME/server/drover.db")
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		c := newCluster(t, "max_jobs: 1\n", files...)
		restores(t, c.replica(), c.db.Program("pg_dump")+` --clean -f dump "$DROVER_DATABASE_URL"`,
			c.db.Program("psql")+` -Xq -v ON_ERROR_STOP=1 -f dump "$DROVER_DATABASE_URL"`)
	})
}

func TestAStalledWatcherSlowsNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	c := r.dial(r.admin())
	job, err := c.Submit(testkit.Context(t), runRequest("h1", "shell", "head -c 24000000 /dev/zero | tr '\\0' x"))
	proc.Must(t, err)
	_, err = r.dial(r.admin()).API.Watch(testkit.Context(t), &controllerv1.WatchRequest{JobId: job.GetId()}) // It never reads.
	proc.Must(t, err)
	var watchers sync.WaitGroup
	for range 2 {
		watchers.Go(func() {
			if output, code, err := follow(testkit.Context(t), c, job.GetId()); len(output) != 24_000_000 || code != 0 || err != nil {
				t.Errorf("%d bytes, exit code %d, %v", len(output), code, err)
			}
		})
	}
	watchers.Wait()
}

func TestAJobNeverStartsAgainAfterItsServerStops(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]struct {
		server, job int
		state       string
	}{syscall.SIGKILL: {-1, 250, "lost"}, syscall.SIGTERM: {0, 99, "cancelled"}} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "shutdown_grace: 100ms\nmax_jobs: 1\n", "site.yml", head+count+"    - shell: echo $$ > {{ dir }}/pid; echo holding; exec sleep 600\n"+count)
			id := r.detach("site.yml --stream -l h1")
			watch := r.holding(id)
			queued, dropped := r.Run(0, "drover run h2 -m ping --detach"), r.Run(0, "drover run h2 -m ping --detach")
			proc.Match(t, r.Run(0, "drover jobs cancel "+dropped), "is over: cancelled")
			r.server.Signal(signal)
			r.server.Exits(want.server)
			if !gone("/proc/" + strings.TrimSpace(r.Read("pid"))) {
				t.Error("the job's task outlived the server")
			}
			r.start()
			watch.Exits(want.job)
			r.Run(0, "drover jobs watch "+queued)
			r.Run(99, "drover jobs watch "+dropped)
			proc.Match(t, r.Run(0, "drover jobs show "+id), `^state: +`+want.state, `^cause: .*server stopped`)
			if !gone("/tmp/drover-job-"+id) || r.Read("count") != "h1\n" {
				t.Errorf("the job ran as %q, or its folder was left", r.Read("count"))
			}
		})
	}
}

func TestAFrozenServersJobSendsNoMoreTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t, "lease: 6s\n", "site.yml", head+"    - shell: echo $$ > {{ dir }}/pid; echo holding; exec sleep 600\n      ignore_errors: true\n"+count)
	id := r.detach("site.yml --stream -l h1")
	watch := r.holding(id)
	r.server.Signal(syscall.SIGSTOP)
	ended := gone("/proc/" + strings.TrimSpace(r.Read("pid")))
	r.server.Signal(syscall.SIGCONT)
	proc.Match(t, watch.Exits(250), `the job is lost`)
	if !ended || r.Read("count") != "" {
		t.Error("the job worked on past its lease")
	}
}

func TestAPauseIsAnApprovalGate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+"    - {pause: {prompt: Ship it}, register: gate}\n    - assert: {that: gate.user_input == 'yes'}\n"+count)
	id := r.detach("site.yml -l h1 --wait-for-answers 1h")
	watch := r.Start("drover jobs watch " + id)
	watch.Await(`^prompt: Ship it`)
	proc.Match(t, r.Run(0, "drover jobs list"), `running \(asking\)`)
	// A prompt that is answered from elsewhere leaves the terminals that show it.
	term := r.StartOnTerminal("exec drover jobs watch " + id)
	term.Await(`Ship it: `)
	r.Run(0, "drover jobs answer "+id+" yes")
	proc.Match(t, watch.Exits(0), `^answered by admin/lab`)
	term.Exits(0)
	proc.Match(t, r.Run(1, "drover jobs answer "+id+" no"), `not waiting`)

	proc.Match(t, r.Run(2, play+"site.yml -l h2 --wait-for-answers 1s"), `nobody answered the prompt within 1s`)
	if got := r.Read("count"); got != "h1\n" {
		t.Errorf("what went past the gate: %q", got)
	}
}

func TestTwoPlaybooksNeverWorkOnOneHostAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "first.yml", head+hold+"    - {shell: 'echo first >> {{ dir }}/count', delegate_to: \"{{ 'h' ~ 2 }}\"}\n",
		"second.yml", head+"    - {shell: 'echo second >> {{ dir }}/count', delegate_to: h1}\n", "aliases", "web ansible_host=h2\n")
	first := r.detach("first.yml --stream -l h1")
	watch := r.holding(first)
	second := r.Start(play + "second.yml -i aliases")
	second.Await(`^waiting: job ` + first + ` of admin/lab has h1, h2`)
	r.Run(0, "drover run all -m ping && "+play+"second.yml --check")
	r.Write("go", "")
	watch.Exits(0)
	second.Exits(0)
	if got := r.Read("count"); got != "first\nsecond\n" {
		t.Errorf("the order was %q", got)
	}
}

func TestJobsThatFindEachOthersHostsLateDoNotDeadlock(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+hold+"    - set_fact: {late: '{{ other }}'}\n    - {ping: , delegate_to: '{{ late }}'}\n")
	ids := []string{r.detach("site.yml --stream -l h1 -e other=h2"), r.detach("site.yml --stream -l h2 -e other=h1")}
	r.holding(ids[0])
	r.holding(ids[1])
	r.Write("go", "")
	both := r.Run(0, "for id in "+strings.Join(ids, " ")+"; do drover jobs watch $id; echo exit $?; done")
	proc.Match(t, both, `^exit 0`, `^exit 2`, `waits in turn for a host of this job`)
}

func TestOldJobsAreDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, "retention: 1s\n")
	r.Run(0, "drover run h1 -m ping --detach")
	if !proc.Eventually(func() bool { return r.Run(0, "drover jobs list --json") == "" }) {
		t.Error("the job is still listed")
	}
}

func TestAPulledTreeComesBackToTheClient(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "../tree/sub/new", "new", "../tree/same", "same", "../tree/changed", "later", "got/same", "same", "got/changed", "old",
		"got/extra/file", "", "site.yml", head+`    - synchronize: {src: "{{ dir }}/../tree/", dest: got, mode: pull, delete: true}`+"\n")
	r.Run(0, "cd ../tree; mkdir empty; chmod +x sub/new; ln -s sub/new link")
	proc.Match(t, r.Run(0, play+"site.yml -l h1"), `changed=1`)
	r.Run(0, "diff -r --no-dereference ../tree got && test -x got/sub/new -a ! got/sub/new -nt ../tree/sub/new")
	proc.Match(t, r.Run(0, play+"site.yml -l h1"), `changed=0`)
	r.Run(0, "ln -s /etc ../tree/outward")
	proc.Match(t, r.Run(1, play+"site.yml -l h1"), `may not make \S+/got/outward a link to /etc`)
	r.Run(0, "test ! -L got/outward")
}
