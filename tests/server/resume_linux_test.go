package server

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

// rolling logs what it does. On h1 its gate fails until the file open exists, and h2 waits for h1.
const rolling = `- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - set_fact: {drawn: "{{ 1000000000 | random }}"}
    - name: first
      shell: echo {{ inventory_hostname }} first {{ drawn }} | tee -a {{ dir }}/log
      register: first
      notify: restart
    - include_tasks: "{{ playbook_dir }}/rest.yml"
  handlers:
    - {name: restart, shell: "echo {{ inventory_hostname }} handler >> {{ dir }}/log"}
`

const rest = `- template: {src: conf.j2, dest: "{{ dir }}/conf-{{ inventory_hostname }}"}
- {name: gate, shell: "test -e {{ dir }}/open"}
- shell: echo {{ inventory_hostname }} last {{ drawn }} {{ first.stdout.split()[2] }} {{ word }} >> {{ dir }}/log
`

// hereAndAsJobs runs a test with local runs, and with a server's jobs.
func hereAndAsJobs(t *testing.T, test func(t *testing.T, r *rig, isJob bool), files ...string) {
	t.Parallel()
	t.Run("here", func(t *testing.T) {
		t.Parallel()
		r := &rig{}
		r.Dir, r.home = proc.NewDir(t, files...).Lab("--hosts 2")
		test(t, r, false)
	})
	t.Run("job", func(t *testing.T) {
		t.Parallel()
		test(t, newRig(t, "", files...), true)
	})
}

func TestAFailedRollingRunResumes(t *testing.T) {
	hereAndAsJobs(t, func(t *testing.T, r *rig, _ bool) {
		proc.Match(t, r.Run(2, play+"-e word=kept site.yml"),
			`failed: h1\n  never started: h2\n  pending handler 'restart': h1\n  to continue: drover resume \S+`)
		r.Run(1, "grep -rqa -e word=kept "+r.home)

		r.Write("conf.j2", "other\n")
		proc.Match(t, r.Run(1, "drover resume"), `'template' would now send other content than when it finished on h1`)
		r.Write("conf.j2", "{{ drawn }} {{ playbook_dir }}\n")
		proc.Match(t, r.Run(2, "drover resume"), `TASK \[gate\]`, `to continue`)

		r.Write("rest.yml", strings.Replace(rest, "test -e {{ dir }}/open", "true", 1))
		r.Run(0, "drover resume")
		log := strings.Fields(r.Read("log"))
		one, two := log[2], log[12]
		want := "h1 first " + one + " h1 last " + one + " " + one + " kept h1 handler h2 first " + two + " h2 last " + two + " " + two + " kept h2 handler"
		if got := strings.Join(log, " "); got != want {
			t.Errorf("the hosts did\n%s\nand not\n%s", got, want)
		}
		proc.Match(t, r.Run(1, "drover resume"), `no unfinished`)
	}, "site.yml", rolling, "rest.yml", rest, "conf.j2", "{{ drawn }} {{ playbook_dir }}\n")
}

func TestAKilledControllerResumes(t *testing.T) {
	hereAndAsJobs(t, func(t *testing.T, r *rig, isJob bool) {
		running := r.Start(play + "--stream -l h1 site.yml")
		running.Await(`holding`)
		proc.Match(t, r.Run(1, "drover resume"), `under way`)
		if isJob {
			r.server.Signal(syscall.SIGKILL)
			r.server.Exits(-1)
			r.start()
			proc.Match(t, running.Exits(250), `to continue: drover resume`)
		} else {
			running.Signal(syscall.SIGKILL)
			running.Exits(-1)
		}
		proc.Match(t, r.Run(1, "drover resume"), `the outcome of 'shell'.* is unknown on h1`)

		running = r.Start("drover resume --unknown run")
		running.Await(`holding`)
		running.Signal(syscall.SIGINT)
		proc.Match(t, running.Exits(99), `stopped part way: h1`)
		proc.Match(t, r.Run(1, "drover resume"), `is unknown on h1`)

		r.Run(0, "drover resume --unknown h1=skip")
		if got := r.Read("count"); got != "h1\nh1\n" {
			t.Errorf("the tasks before and after left %q", got)
		}
	}, "site.yml", head+count+hold+count)
}

// The job's process is the one that dies, and its server lives.
func TestAKilledJobResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+count+hold+count)
	id := r.detach("site.yml --stream -l h1")
	watch := r.holding(id)
	r.Run(0, fmt.Sprintf("kill -KILL $(cat /proc/%d/task/*/children)", r.server.Process.Pid))
	proc.Match(t, watch.Exits(250), `to continue: drover resume `+id)
	proc.Match(t, r.Run(1, "drover resume"), `the outcome of 'shell'.* is unknown on h1`)
	r.Run(0, "drover resume --unknown skip")
	if got := r.Read("count"); got != "h1\nh1\n" {
		t.Errorf("the tasks before and after left %q", got)
	}
	proc.Match(t, r.Run(0, "find "+r.home+" -name '*.journal'"), `\A\z`)
}

func TestAJobResumesOnAnotherReplicaAfterItsOwnWasKilled(t *testing.T) {
	const site = head + `    - {shell: "echo {{ 1000000000 | random }} | tee {{ dir }}/first-{{ inventory_hostname }}", register: first, notify: last}
` + count + hold + count + `  handlers:
    - {name: last, shell: "echo {{ first.stdout }} >> {{ dir }}/last-{{ inventory_hostname }}"}
`
	c := newCluster(t, "lease: 6s\n", "site.yml", site)
	killed := c.replica()
	id := killed.detach("site.yml --stream")
	watch := killed.holding(id)
	watch.Await(`(?s)\] holding.*\] holding`)
	one, two := c.replica(), c.replica()
	proc.Match(t, one.Run(1, "drover resume "+id), `still under way`)
	killed.server.Signal(syscall.SIGKILL)
	proc.Match(t, one.Run(250, "drover jobs watch "+id), `to continue: drover resume `+id)
	proc.Match(t, one.Run(1, "drover resume "+id), `the outcome of 'shell'.* is unknown on h1, h2`)

	resumed := two.Start("drover resume --unknown run --unknown h2=skip " + id)
	resumed.Await(`^\[h1\] holding`)
	proc.Match(t, one.Run(1, "drover resume --unknown run "+id), `being resumed already`)
	c.Write("go", "")
	proc.Match(t, resumed.Exits(0), `!\[h2\] holding`)
	proc.Match(t, c.Run(0, "sort count; cmp first-h1 last-h1 && cmp first-h2 last-h2"), `\Ah1\nh1\nh2\nh2\n\z`)
	proc.Match(t, one.Run(1, "drover resume "+id), `no unfinished job`)
}

func TestARunWithNoJournalCannotBeResumed(t *testing.T) {
	hereAndAsJobs(t, func(t *testing.T, r *rig, _ bool) {
		proc.Match(t, r.Run(2, play+"--no-journal site.yml"), `failed: h1, h2`, `!to continue`)
		proc.Match(t, r.Run(1, "drover resume"), `no unfinished`)
	}, "site.yml", head+count+"    - fail:\n")
}

func TestOnlyItsCallerResumesAJob(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+"    - fail:\n")
	id := r.detach("site.yml")
	r.Run(2, "drover jobs watch "+id)
	proc.Match(t, r.as("admin", "other").Run(1, "drover resume "+id), `you have no unfinished job`)
	r.Run(2, "drover resume "+id)
}

func TestARunNeedsNoJournal(t *testing.T) {
	t.Parallel()
	dir := proc.NewDir(t, "site.yml", head+"    - {fail: , when: broken is defined}\n", "home/runs", "in the way")
	dir = dir.With("DROVER_HOME=" + dir.Path + "/home")
	dir.Run(0, "drover play -i localhost, site.yml")
	proc.Match(t, dir.Run(2, "drover play -i localhost, site.yml -e broken=1"), `can't be resumed: its journal could not be written`)
}
