package server

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// deploy is a last task, which must not run once a job has needed what it was not given.
const deploy = "    - shell: echo {{ value | default('the default') | quote }} > {{ dir }}/../deployed\n"

// stopsUntilSent runs a task that ignores its errors: the job must stop and name the flag, and succeed with that.
func stopsUntilSent(t *testing.T, d proc.Dir, task, flag string) {
	t.Helper()
	d.Write("site.yml", head+"    - {ignore_errors: true, "+task+"}\n"+deploy)
	name, operand, _ := strings.Cut(flag, " ")
	proc.Match(t, d.Run(2, "rm -f ../deployed; "+play+"site.yml -l h1"), name+` \S*`+operand)
	d.Run(0, "test ! -e ../deployed")
	proc.Match(t, d.Run(0, play+"site.yml -l h1 "+flag), `ignored=0`)
}

func TestAJobStopsAtAPathThatWasLeftOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", ".droverignore", "secrets/\n*.key\n", "secrets/db.yml", "value: real\n", "tree/a", "a", "tree/b.key", "b", "../beside/x", "x")
	for task, path := range map[string]string{
		`debug: {msg: "{{ lookup('file', 'secrets/db.yml', errors='ignore') }}"}`:         "secrets",
		`debug: {msg: "{{ query('fileglob', 'secrets/*') }}"}`:                            "secrets",
		`debug: {msg: "{{ query('first_found', 'tree/b.key', 'tree/a') }}"}`:              "tree/b.key",
		`debug: {msg: "{{ (playbook_dir ~ '/secrets/db.yml') is exists }}"}`:              "secrets",
		`debug: {msg: "{{ lookup('password', 'secrets/db.yml') | length }}"}`:             "secrets",
		`debug: {msg: "{{ lookup('pipe', 'cat tree/b.key || true') }}"}`:                  "tree/b.key",
		`include_vars: secrets/db.yml`:                                                    "secrets",
		`shell: "test -f secrets/db.yml || true", delegate_to: localhost`:                 "secrets",
		`synchronize: {src: tree/, dest: "{{ dir }}/../mirror", delete: true}`:            "tree/b.key",
		`copy: {src: tree/, dest: "{{ dir }}/../copy"}`:                                   "tree/b.key",
		`synchronize: {src: ./, dest: "{{ dir }}/../all", rsync_opts: [--exclude=*.key]}`: "secrets",
	} {
		stopsUntilSent(t, r.Dir, task, "--bundle "+path)
	}
	for _, test := range []string{"query('first_found', '../beside/x', skip=true)", "(dir ~ '/../beside/x') is file"} {
		r.Write("site.yml", head+`    - assert: {that: "(`+test+`) is truthy"}`+"\n")
		proc.Match(t, r.Run(2, play+"site.yml -l h1"), `beside/x is not in the job's bundle`)
		r.Run(0, play+"site.yml -l h1 --bundle ../beside")
	}

	r.Write("site.yml", head+`    - synchronize: {mode: pull, src: "{{ dir }}/tree/", dest: secrets, delete: true}`+"\n")
	proc.Match(t, r.Run(2, play+"site.yml -l h1"), `--bundle \S+/secrets`)
	r.Run(0, play+"site.yml -l h1 --bundle secrets && test -e secrets/a -a ! -e secrets/db.yml")

	r.Write(".git/HEAD", "")
	stopsUntilSent(t, r.Dir, `debug: {msg: "{{ lookup('pipe', 'git describe || echo unknown') }}"}`, "--bundle .git")

	// What is missing on the client too is only missing, and what a task leaves out is not needed.
	r.Write("site.yml", head+`    - assert: {that: ["query('first_found', 'tree/none', skip=true) == []", "'secrets' is directory"]}
    - synchronize: {src: tree/, dest: "{{ dir }}/../rest", rsync_opts: [--exclude=*.key]}
`)
	r.Run(0, play+"site.yml -l h1")
}

func TestAJobNeverTakesTheServersFileForTheClients(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, task := range []string{
		`debug: {msg: "{{ lookup('file', '/etc/passwd') | length }}"}`,
		`copy: {src: /etc/passwd, dest: "{{ dir }}/../copy"}`,
		`include_vars: /etc/passwd`,
		`include_tasks: /etc/passwd`,
	} {
		r.Write("site.yml", head+"    - {ignore_errors: true, "+task+"}\n"+deploy)
		proc.Match(t, r.Run(0, "! "+play+"site.yml -l h1 && test ! -e ../deployed"), `/etc/passwd is not in the job's bundle`)
	}
	r.Write("site.yml", head+`    - copy: {src: /etc/passwd, dest: "{{ dir }}/../copy"}`+"\n")
	r.Run(0, play+"site.yml -l h1 --bundle /etc/passwd && cmp /etc/passwd ../copy")
}

func TestARetryGetsTheJobThatChangedItsProject(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "old", "", "log", "", "site.yml", head+
		"    - {shell: 'mkdir -p out; date +%N > out/new; echo ran >> log; rm old', delegate_to: localhost}\n")
	const line = play + "site.yml -l h1 --request-key 77-1"
	r.Run(0, line+" && "+line)
	if got := r.Read("log"); got != "ran\n" {
		t.Errorf("the key's job ran as %q", got)
	}
	for _, other := range []string{line + " -e a=1", "touch more; " + line, "rm more; echo x >> log; " + line} {
		proc.Match(t, r.Run(1, other), `which had other`)
	}
}

func TestVariablesAndHostsBehindALinkOutOfTheProjectStopAJob(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "../outside/all.yml", "value: real\n", "../outside/hosts", "h1\n", "inventory/first", "h2\n", "site.yml", head+deploy)
	for _, link := range []string{"group_vars", "group_vars/all.yml", "host_vars/h1/all.yml", "inventory/hosts"} {
		target := map[string]string{"group_vars": "", "inventory/hosts": "hosts"}
		name, special := target[link]
		if !special {
			name = "all.yml"
		}
		r.Run(0, fmt.Sprintf("rm -rf *_vars ../deployed; mkdir -p $(dirname %s); ln -s $PWD/../outside/%s %[1]s", link, name))
		line := play + "site.yml -l h1"
		if name == "hosts" {
			line += " -i inventory"
		}
		proc.Match(t, r.Run(0, "! "+line+" && test ! -e ../deployed"), `--bundle \S+/`+link)
		r.Run(0, line+" --bundle "+link)
		if got := r.Read("../deployed"); name != "hosts" && got != "real\n" {
			t.Errorf("through %s, the host got %q", link, got)
		}
	}
}

func TestAJobStopsAtAVariableThatWasNotSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "hosts.sh", "#!/bin/sh\necho \"{\\\"all\\\": [\\\"h${NUMBER:-2}\\\"], \\\"_meta\\\": {\\\"hostvars\\\": {}}}\"\n")
	d := r.With("DB_PASSWORD=hunter22", "NUMBER=1")
	for _, task := range []string{
		`debug: {msg: "{{ lookup('env', 'DB_' ~ 'PASSWORD', default='x') }}"}`,
		`debug: {var: item}, with_env: [DB_PASSWORD]`,
		`debug: {msg: "{{ '$DB_PASSWORD' | expandvars }}"}`,
		`debug: {msg: "{{ lookup('pipe', 'echo $DB_PASSWORD') }}"}`,
		`shell: "printenv DB_PASSWORD", delegate_to: localhost`,
		`stat: {path: "x/$DB_PASSWORD"}, delegate_to: localhost`,
	} {
		stopsUntilSent(t, d, task, "--send-env DB_PASSWORD")
	}
	for _, read := range []string{"ansible_env.DB_PASSWORD is defined", "ansible_facts.env.get('DB_PASSWORD')", "'DB_PASSWORD' in ansible_env"} {
		stopsUntilSent(t, d, `block: [{setup: {gather_subset: ["!all", "!min", env]}, delegate_to: localhost}, {debug: {msg: "{{ `+read+` }}"}}]`,
			"--send-env DB_PASSWORD")
	}
	d.Write("site.yml", head+`    - assert: {that: "lookup('env', 'NOT_' ~ 'SET') == ''"}`+"\n")
	proc.Match(t, d.Run(1, "chmod +x hosts.sh; "+play+"site.yml -i hosts.sh"), `--send-env NUMBER`)
	proc.Match(t, d.Run(0, play+"site.yml -i hosts.sh --send-env NUMBER"), `^h1 +: ok=1`)
}

func TestAPythonPluginStopsAtWhatWasNotSent(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ansible-playbook")
	r := newRig(t, "", ".droverignore", "secrets/\n", "secrets/db", "x", "lookup_plugins/peek.py", `import os
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [os.environ.get(terms[0], ""), os.path.exists(terms[0])]
`, "library/cloud.py", `#!/usr/bin/python
import os
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json(profile=os.environ.get("TOKEN", "default"))
`)
	d := r.With("TOKEN=abc")
	stopsUntilSent(t, d, `debug: {msg: "{{ query('peek', 'TOKEN') }}"}`, "--send-env TOKEN")
	stopsUntilSent(t, d, `cloud: {}, delegate_to: localhost`, "--send-env TOKEN")
	stopsUntilSent(t, d, `debug: {msg: "{{ query('peek', 'secrets/db') }}"}`, "--bundle secrets")
}

func TestWhatAJobWritesComesBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "ansible.cfg", "[defaults]\nretry_files_enabled = true\n", ".droverignore", "*.retry\ngot/\n", "site.retry", "h1\n",
		"got/old", "old", "gone/file", "", "tool", "", "site.yml", head+`    - {shell: {cmd: "head -c9 /dev/urandom | base64 > ca.key; rm -r gone; chmod 750 tool", creates: ca.key}, delegate_to: localhost, run_once: true}
    - shell: echo {{ lookup('password', 'secrets/db chars=digits') }} {{ lookup('file', 'ca.key') }} >> {{ dir }}/../used
    - fetch: {src: "{{ dir }}/site.yml", dest: got/new, flat: true}
    - {fail: , when: inventory_hostname == 'h2'}
`)
	proc.Match(t, r.Run(2, "umask 027; "+play+"site.yml"), `to retry, use`)
	proc.Match(t, r.Run(0, "stat -c '%n %a' * secrets/db got/*"), `^ca.key 640`, `^secrets 700`, `^secrets/db 600`, `^tool 750`, `^got/new`, `^got/old`, `!^gone`)
	r.Run(0, play+"site.yml -l h1")
	want := strings.TrimSpace(r.Read("secrets/db")) + " " + r.Read("ca.key")
	if used, retry := r.Read("../used"), r.Read("site.retry"); used != want+want+want || retry != "h2\n" {
		t.Errorf("the client has %q, the jobs used %q, and the retry file holds %q", want, used, retry)
	}
}

func TestAJobFailsIfWhatItWritesCanNotComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "../unseen", "mine", "notes", "mine")
	local := func(command string) {
		r.Write("site.yml", head+"    - {shell: '"+command+"', delegate_to: localhost}\n"+hold)
	}
	r.Write("go", "")
	local("echo theirs > .envrc")
	proc.Match(t, r.Run(1, play+"site.yml -l h1"), `--receive \S+/.envrc`)
	proc.Match(t, r.Run(0, "test ! -e .envrc && drover jobs list"), `failed`)
	r.Run(0, play+"site.yml -l h1 --receive .envrc && grep theirs .envrc")

	local("echo theirs > report")
	proc.Match(t, r.Run(1, "drover jobs watch "+r.detach("site.yml -l h1")), `changed \S+/report, and its client has not waited`)

	local("cd ..; echo theirs > unseen")
	proc.Match(t, r.Run(1, play+"site.yml -l h1"), `unseen would replace a file that was not in its bundle`)

	local("echo theirs > notes")
	r.Run(0, "rm go")
	job := r.Start(play + "site.yml -l h1 --stream")
	job.Await(`holding`)
	r.Write("notes", "edited", "go", "")
	proc.Match(t, job.Exits(1), `notes was changed both here and by the job`)
	r.Run(0, "grep mine ../unseen && grep edited notes && grep theirs drover-fetched/$PWD/notes")

	// A password that would be lost is never deployed.
	r.Write("site.yml", head+"    - set_fact: {value: \"{{ lookup('password', where) }}\"}\n"+deploy)
	proc.Match(t, r.Run(2, play+"site.yml -l h1 -e where=.secrets/db"), `--receive \S+/.secrets/db`)
	proc.Match(t, r.Run(2, "drover jobs watch "+r.detach("site.yml -l h1 -e where=db")), `without --detach`)
	r.Run(0, "test ! -e ../deployed")
	r.Run(0, play+"site.yml -l h1 -e where=.secrets/db --receive .secrets && cmp .secrets/db ../deployed")
}

func TestAPromptForATerminalNeverPassesByItself(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rules: [{name: ci, certificate: client/ci, actions: [play], hosts: ['*'], users: ['*']}]\n",
		"site.yml", head+hold+"    - pause: {prompt: Enter wipes the database}\n"+count)
	term := r.StartOnTerminal("exec " + play + "site.yml -l h1 --stream")
	id := term.Await(`job (\w+) on`)
	term.Await(`holding`)
	term.Signal(syscall.SIGHUP)
	term.Exits(99)
	r.Write("go", "")
	proc.Match(t, r.Run(2, "drover jobs watch "+id), `that has gone|has gone without answering`)

	proc.Match(t, r.as("client", "ci").StartOnTerminal("exec "+play+"site.yml -i h1,").Exits(2), `lacks the action answer`)
	if got := r.Read("count"); got != "" {
		t.Errorf("what went past the prompt: %q", got)
	}
}

func TestARequestKeyStandsForOneSpec(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+"    - shell: echo ran >> {{ dir }}/../count\n")
	const line = play + "site.yml -l h1 --request-key 77-1"
	r.Run(0, line)
	r.With("OTHER=1").Run(0, "touch site.yml; "+line+" -v")
	for _, other := range []string{line + " --check", line + " -e a=1", "echo x > new; " + line} {
		proc.Match(t, r.Run(1, other), `that request key made the job \w+, which had other`)
	}
	if got := r.Read("../count"); got != "ran\n" {
		t.Errorf("the key's job ran as %q", got)
	}

	_, err := r.dial(r.admin()).Submit(testkit.Context(t), &controllerv1.SubmitRequest{})
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "upgrade drover") {
		t.Errorf("a request with no spec, as from an earlier client, got %v", err)
	}
}
