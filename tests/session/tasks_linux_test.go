package session

import (
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

func TestTasksGetTheSSHAgentOnlyWhereItIsForwarded(t *testing.T) {
	testkit.NeedProgram(t, "ssh-agent")
	s := newSite(t, "forwarded.ini", "web1 ansible_ssh_common_args='-o ForwardAgent=yes'\n", "plain.ini", "web1\n",
		"sign.yml", head+`    - shell: |
        echo $SSH_AUTH_SOCK >{{ dir }}/socket
        ssh-add -T {{ dir }}/public && ssh-add -l && echo "$SSH_CONNECTION"
      loop: [1, 2]
`)
	s.Run(0, "ssh-keygen -q -t ed25519 -N '' -C deploy-key -f key && mv key.pub public")
	const play = `ssh-agent sh -c 'ssh-add -q key && drover play sign.yml -v -e dir=$PWD "$@"' - `
	proc.Match(t, s.Run(0, play+"-i forwarded.ini"), `deploy-key \(ED25519\)`, `127\.0\.0\.1 \d+ 127\.0\.0\.1 \d+`)
	s.Run(0, `test -n "$(cat socket)" && ! test -e "$(dirname "$(cat socket)")"`)
	s.Run(2, play+"-i plain.ini")
	proc.Match(t, s.Read("socket"), `\A\n\z`)

	s.Run(0, play+"-i plain.ini --ssh-common-args -A")

	s.Run(0, "rm socket")
	server := s.serve("")
	proc.Match(t, server.Run(1, play+"-i forwarded.ini"), `ForwardAgent is set for web1`)
	s.Run(1, "test -e socket")
	server.Run(0, "drover run web1 -i forwarded.ini -m ping -e ansible_ssh_extra_args=-a")
}

func TestATasksBashReadsNoProfileThoughItHasTheClientsAddress(t *testing.T) {
	s := newSite(t, ".bashrc", "echo from bashrc\n")
	proc.Match(t, s.Run(0, `drover run --enrolled web1 -m shell -a "HOME=$PWD bash -c 'echo \$SSH_CLIENT'"`), `127\.0\.0\.1 \d+ \d+`, `!bashrc`)
}

func TestAWarmPythonHasEachRunsOwnConnection(t *testing.T) {
	testkit.NeedProgram(t, "ansible-playbook")
	s := newSite(t, "library/where.py", `import os
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json(parent=os.getppid(), connection=os.environ["SSH_CONNECTION"])
`, "site.yml", head+`    - {where: , register: python}
    - {shell: echo $SSH_CONNECTION, register: sh}
    - assert: {that: python.connection == sh.stdout, success_msg: "parent={{ python.parent }}"}
`)
	parent := regexp.MustCompile(`parent=\d+`)
	first, second := s.Run(0, "drover play --enrolled site.yml"), s.Run(0, "drover play --enrolled site.yml")
	if parent.FindString(first) == "" || parent.FindString(first) != parent.FindString(second) {
		t.Errorf("Python was started again:\n%s%s", first, second)
	}
}

func TestAKeyShowsWhatAHungTaskHasPrinted(t *testing.T) {
	const hung = head + `    - name: Hang
      shell: |
        seq -f 'line%g' 5000; echo {{ ansible_become_password }} >&2; printf 'Go on? '
        touch {{ dir }}/hung; until [ -e {{ dir }}/one ]; do sleep 0.05; done
    - name: Hide
      shell: echo private$((1+1)); until [ -e {{ dir }}/two ]; do sleep 0.05; done
      no_log: true
    - pause: {prompt: Sure}
`
	bothWays(t, func(s *site, d proc.Dir) {
		d.Write("project/site.yml", hung, "project/hosts", "web1 ansible_become_password=hunter2hunter2\n")
		term := d.StartOnTerminal("exec drover play -i project/hosts project/site.yml -e dir=$PWD")
		term.Await(`press Enter`)
		d.Run(0, "until [ -e hung ]; do sleep 0.05; done")
		press := func(until string) {
			if !proc.Eventually(func() bool {
				term.Type("\n")
				time.Sleep(200 * time.Millisecond)
				return regexp.MustCompile(until).MatchString(term.Output())
			}) {
				d.T.Fatalf("%q never came:\n%s", until, term.Output())
			}
		}
		press(`\[web1\] line5000\s+\[web1\] Go on\? \s+\[web1 stderr\] \*+`)
		if s.server != nil {
			watchers(s, d, term.Await(`^job (\w+)`))
		}
		d.Write("one", "")
		press(`web1, Hide: hidden, since the task has no_log`)
		d.Write("two", "")
		term.Await(`Sure.*: `)
		term.Type("yes\n")
		proc.Match(d.T, term.Exits(0), `--- web1, Hang:`, `!hunter2`, `!private2`, `!line4900`)
		if !term.Restored() {
			d.T.Error("the terminal's modes are not put back")
		}
		if s.server != nil {
			proc.Match(d.T, d.Run(0, "drover jobs watch --output json "+term.Await(`^job (\w+)`)), `!line5000`)
		}
	})
}

// watchers checks who else may peek at a job.
func watchers(s *site, server proc.Dir, id string) {
	s.Write("home/server.yml", "rules:\n- {name: see, certificate: 'client/*', actions: [view], jobs: ['*']}\n"+
		"- {name: run, certificate: client/runner, actions: [run], hosts: [web1], users: ['*']}\n")
	s.server.Signal(syscall.SIGHUP)
	s.server.Await(`rules read again`)
	for name, want := range map[string]string{"runner": `line5000`, "viewer": `hidden, since you did not submit`} {
		term := s.as(server, name, "--role client").StartOnTerminal("exec drover jobs watch " + id)
		term.Await(`press Enter`)
		term.Type("\n")
		term.Await(want)
	}
}
