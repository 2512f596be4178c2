package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

const (
	head     = "- hosts: all\n  gather_facts: false\n  vars: {at: '{{ root }}/{{ inventory_hostname }}'}\n  tasks:\n"
	makePlan = "cd project && drover plan site.yml -e root=$OLDPWD -o ../site.plan "
	apply    = "drover apply site.plan "
)

// newLab has the hosts h1 and h2, each with a folder of that name, and a project beside them.
func newLab(t *testing.T, playbook string, files ...string) proc.Dir {
	return labOf(t, 2, playbook, append(files, "h1/conf", "a=1\n", "h2/conf", "a=1\n")...)
}

func labOf(t *testing.T, hosts int, playbook string, files ...string) proc.Dir {
	t.Parallel()
	d, _ := proc.NewDir(t, append(files, "project/site.yml", playbook)...).Lab(fmt.Sprint("--hosts ", hosts))
	return d
}

func want(t *testing.T, d proc.Dir, name, content string) {
	t.Helper()
	if got := d.Read(name); got != content {
		t.Errorf("%s holds %q, want %q", name, got, content)
	}
}

func TestApplyRunsThePlanWhateverTheFolderHolds(t *testing.T) {
	d := newLab(t, head+`
    - {name: Shared, file: {path: "{{ root }}/shared/{{ inventory_hostname }}", state: directory}}
    - {name: Motd, template: {src: motd.j2, dest: "{{ at }}/motd"}, notify: reload}
    - {name: Same, copy: {content: "a=1\n", dest: "{{ at }}/conf"}}
    - {name: Forced, shell: "echo once >> {{ at }}/forced", check_mode: false}
    - {name: Real, copy: {content: real, dest: "{{ at }}/real"}, when: not ansible_check_mode}
    - {name: Where, copy: {content: "{{ playbook_dir }}", dest: "{{ at }}/where"}}
    - {name: Line, lineinfile: {line: "{{ playbook_dir }}", path: "{{ at }}/line", create: true}}
    - {name: Fetch, fetch: {src: "{{ at }}/motd", dest: "got/{{ inventory_hostname }}", flat: true}}
  handlers:
    - {name: reload, shell: "echo reloaded > {{ at }}/log"}
`, "project/templates/motd.j2", "hello {{ who }} {{ lookup('file', 'word') }} {{ lookup('env', 'PLACE') }}\n",
		"project/files/word", "from", "project/group_vars/all.yml", "who: marzipan\n")
	shown := d.With("PLACE=here").Run(0, makePlan)
	proc.Match(t, shown, `(?s)WOULD CHANGE.*~ Motd .*\n  on h1, h2 \(2 hosts\)\n.*/<host>/motd.*~ Real.*COULD NOT PREDICT\n\? Forced.*\? reload`,
		`~ Shared.*\n  on h1, h2`, `!Same`, `!drover-plan-`, `on 2 of 2 hosts`)
	if n := strings.Count(shown, "+hello marzipan from here"); n != 1 {
		t.Errorf("the change is shown %d times:\n%s", n, shown)
	}
	proc.Match(t, d.Run(0, "ls h1"), `\Aconf\n\z`)
	proc.Match(t, d.Read("site.plan"), `!marzipan`, `!motd`)
	proc.Match(t, d.Run(0, apply+"--show"), `\+hello marzipan from here`, `!PLAY`)

	d.Run(0, "rm -r project/*; echo '[' | tee project/site.yml ansible.cfg")
	d.With("PLACE=there", "ANSIBLE_SKIP_TAGS=all").Run(0, apply)
	for name, content := range map[string]string{"motd": "hello marzipan from here\n", "log": "reloaded\n", "forced": "once\n", "real": "real"} {
		want(t, d, "h2/"+name, content)
	}
	want(t, d, "h1/where", d.Path+"/project")
	want(t, d, "h1/line", d.Path+"/project\n")
	want(t, d, "project/got/h1", "hello marzipan from here\n")
}

func TestAFileThatHasChangedSinceIsLeftAlone(t *testing.T) {
	d := newLab(t, head+`
    - shell: echo made > {{ at }}/made; echo c=3 >> {{ at }}/other
    - lineinfile: {path: "{{ at }}/made", line: more}
    - lineinfile: {path: "{{ at }}/other", line: d=4}
    - {name: First, lineinfile: {path: "{{ at }}/conf", line: b=2}}
    - {name: Second, replace: {path: "{{ at }}/conf", regexp: b=2, replace: b=3}, notify: reload}
  handlers:
    - {name: reload, copy: {content: reloaded, dest: "{{ at }}/log"}}
`, "h1/other", "", "h2/other", "")
	proc.Match(t, d.Run(0, makePlan), `fails until earlier tasks have made their changes: Destination \S+/<host>/made does not exist`,
		`\? Second.*\n.*\n  because an earlier task changes \S+/conf first`)
	d.Write("h2/conf", "a=by hand\n")
	proc.Match(t, d.Run(2, apply), `h2/conf has changed since the plan was made, and is left alone`)
	want(t, d, "h1/conf", "a=1\nb=3\n")
	want(t, d, "h1/made", "made\nmore\n")
	want(t, d, "h1/other", "c=3\nd=4\n")
	want(t, d, "h1/log", "reloaded")
	want(t, d, "h2/conf", "a=by hand\n")
}

func TestAFileThatChangesDuringTheApplyIsLeftAlone(t *testing.T) {
	d := newLab(t, head+`
    - copy: {content: new, dest: "{{ at }}/first"}
    - {name: Wait, wait_for: {path: "{{ root }}/go", sleep: 1}}
    - copy: {content: new, dest: "{{ at }}/conf"}
`)
	d.Run(0, makePlan)
	applying := d.Start(apply)
	applying.Await(`TASK \[Wait\]`)
	proc.Match(t, d.Run(1, apply), `being applied already`)
	d.Write("h2/conf", "by hand", "go", "")
	proc.Match(t, applying.Exits(2), `h2/conf has changed since the plan was made`)
	want(t, d, "h1/conf", "new")
	want(t, d, "h2/conf", "by hand")
}

func TestAnEditDuringTheApplyIsToldFromACommands(t *testing.T) {
	d := newLab(t, head+`
    - shell: echo b=2 | tee -a {{ at }}/conf >> {{ at }}/other
    - {name: Wait, wait_for: {path: "{{ root }}/go", sleep: 1}}
    - command: "true"
    - lineinfile: {path: "{{ at }}/other", line: c=3}
    - lineinfile: {path: "{{ at }}/same", line: c=3}
    - lineinfile: {path: "{{ at }}/conf", line: c=3}
`, "h1/other", "", "h2/other", "", "h1/same", "", "h2/same", "")
	d.Run(0, makePlan)
	applying := d.Start(apply)
	applying.Await(`TASK \[Wait\]`)
	d.Run(0, "sleep 0.05; echo by hand > h2/conf; touch h1/same h2/same; sleep 0.05; touch go") // A file's time is coarse.
	proc.Match(t, applying.Exits(2), `h2/conf has changed since the plan was made`)
	want(t, d, "h1/conf", "a=1\nb=2\nc=3\n")
	want(t, d, "h2/other", "b=2\nc=3\n")
	want(t, d, "h2/same", "c=3\n")
	want(t, d, "h2/conf", "by hand\n")
}

func TestAnEditBeforeALaterBatchIsLeftAlone(t *testing.T) {
	d := newLab(t, head+`
    - {name: Hold, shell: "until [ -e {{ root }}/go ]; do sleep 0.02; done"}
    - copy: {content: new, dest: "{{ at }}/conf"}
  serial: 1
`)
	d.Run(0, makePlan)
	applying := d.Start(apply)
	applying.Await(`TASK \[Hold\]`)
	d.Run(0, "sleep 0.05; echo by hand > h2/conf; sleep 0.05; touch go")
	proc.Match(t, applying.Exits(2), `h2/conf has changed since the plan was made`)
	want(t, d, "h1/conf", "new")
	want(t, d, "h2/conf", "by hand\n")
}

func TestATaskThatWasNotPredictedLeavesAnEditedFileAlone(t *testing.T) {
	d := newLab(t, head+`
    - {command: echo new, register: out}
    - {copy: {content: "{{ out.stdout }}", dest: "{{ playbook_dir }}/of-{{ inventory_hostname }}"}, when: out.stdout == 'new'}
    - {copy: {content: "{{ out.stdout }}", dest: "{{ at }}/conf"}, when: out.stdout == 'new'}
`, "project/of-h1", "old", "project/of-h2", "old")
	d.Run(0, makePlan)
	d.Run(0, "sleep 0.05; echo by hand > h2/conf; sleep 0.05")
	proc.Match(t, d.Run(2, apply), `h2/conf has changed since the plan was made`)
	want(t, d, "h1/conf", "new")
	want(t, d, "h2/conf", "by hand\n")
}

func TestWhatThePlanDidNotShowIsNotDone(t *testing.T) {
	d := newLab(t, head+`
    - {stat: {path: "{{ at }}/flag"}, register: flag}
    - {slurp: {src: "{{ at }}/conf"}, register: conf}
    - ignore_errors: true
      block:
        - {shell: "touch {{ at }}/ran", when: flag.stat.exists}
        - copy: {content: "{{ conf.content }}", dest: "{{ at }}/copied"}
        - template: {src: conf.j2, dest: "{{ at }}/rendered"}
        - command: {cmd: "touch {{ at }}/done", creates: "{{ at }}/done"}
        - copy: {content: "a=1\n", dest: "{{ at }}/conf"}
`, "project/conf.j2", "{{ conf.content }}", "h1/done", "", "h2/done", "")
	d.Run(0, makePlan)
	d.Run(0, "touch h1/flag; echo edited > h1/conf; rm h1/done")
	proc.Match(t, d.Run(0, apply), `the plan skips this task`, `arguments are no longer those of the plan`, `content, user or host is no longer`,
		`would do something else now`, `conf has changed since`, `h1 .*changed=0 .*ignored=5`, `h2 .*changed=2 .*ignored=0`)
	proc.Match(t, d.Run(0, "ls h1; cat h1/conf"), `\Aconf\nflag\nedited\n\z`)
}

func TestWhatDependsOnACommandIsSaidToBeUnknown(t *testing.T) {
	d := newLab(t, head+`
    - {command: echo one two, register: out}
    - set_fact: {words: "{{ out.stdout.split() }}"}
    - {name: Each, copy: {content: "{{ item }}", dest: "{{ at }}/{{ item }}"}, loop: "{{ words }}"}
    - {name: If, copy: {content: if, dest: "{{ at }}/if"}, when: "'one' in out.stdout"}
    - {name: Other, copy: {content: "{{ hostvars.h1.words[1] }}", dest: "{{ at }}/other"}}
    - {name: More, include_tasks: more.yml, when: words | length == 2}
    - {name: Stop, meta: end_host, when: out.stdout == ''}
    - {include_tasks: each.yml, loop: "{{ [out.stdout[:1] or 'guess'] }}"}
    - {name: Sure, assert: {that: out.stdout != ''}}
    - block: [{command: "false"}]
      rescue: [{copy: {content: rescued, dest: "{{ at }}/rescued"}}]
`, "project/more.yml", `- copy: {content: more, dest: "{{ at }}/more"}`,
		"project/each.yml", `- copy: {content: "{{ item }}", dest: "{{ at }}/each"}`)
	proc.Match(t, d.Run(0, makePlan), `!WOULD CHANGE`, `\? Each.*\n.*\n  because it depends on words`, `\? If.*\n.*\n  because it depends on out`,
		`\? Other`, `\? More`, `\? Stop`)
	d.Run(0, apply)
	proc.Match(t, d.Run(0, "cd h2; cat one two if other more each rescued"), `\Aonetwoiftwomoreorescued\z`)
}

func TestRandomValuesAndLookupsAreThoseThatWereShown(t *testing.T) {
	d := newLab(t, strings.Replace(head, "false", "true", 1)+`
    - template: {src: drawn.j2, dest: "{{ at }}/drawn"}
    - {copy: {content: "drawn {{ 1000000000 | random }}\n", dest: "{{ at }}/{{ item }}"}, loop: [x, y]}
    - copy: {content: "{{ lookup('password', 'secrets/key') }}\n", dest: "{{ at }}/key"}
- hosts: all
  tasks:
    - copy: {content: "drawn {{ ansible_facts.date_time.iso8601_micro }}\n", dest: "{{ root }}/{{ inventory_hostname }}/later"}
`, "project/drawn.j2", `drawn {{ 1000000000 | random }} {{ range(20) | shuffle }} {{ 'pw' | password_hash('sha512') | hash('md5') | length }}
drawn {{ now() }} {{ now(utc=true).isoformat() }} {{ '%s' | strftime }} {{ template_run_date }} {{ ansible_facts.date_time.iso8601_micro }}
drawn {{ lookup('pipe', 'echo >> ' ~ at ~ '/piped; od -An -N8 -tx8 /dev/urandom') }} {{ lookup('random_choice', 1, 2, 3, 4, 5, 6) }}
`)
	shown := d.Run(0, strings.Replace(makePlan, "-o", "-l h1 -o", 1))
	key := d.Read("project/secrets/key")
	proc.Match(t, shown, `!`+regexp.QuoteMeta(strings.TrimSpace(key)), `!COULD NOT`)
	d.Run(0, "rm -r project/secrets")
	proc.Match(t, d.Run(0, apply+"--diff"), `!`+regexp.QuoteMeta(strings.TrimSpace(key)), `!h2`)
	drawn := strings.Join(regexp.MustCompile(`(?m)^\+drawn .*\n`).FindAllString(shown, -1), "")
	if applied := d.Run(0, "cd h1; cat drawn x y later | sed s/^/+/"); applied != drawn {
		t.Errorf("the plan showed\n%sand applied\n%s", drawn, applied)
	}
	want(t, d, "h1/key", key)
	want(t, d, "h1/piped", "\n")
}

func TestWhatThePlanDoesNotHoldStopsTheApply(t *testing.T) {
	d := newLab(t, head+`
    - {command: "echo {{ name }}", register: out}
    - {copy: {src: "{{ out.stdout }}", dest: "{{ at }}/copied"}, when: out.stdout != '', ignore_errors: true}
    - command: touch {{ at }}/after
`, "outside", "text", "project/ignored", "text", "project/.droverignore", "ignored\n")
	for _, name := range []string{d.Path + "/outside", "ignored"} {
		d.Run(0, makePlan+"-e name="+name)
		proc.Match(t, d.Run(2, apply), `(is not in|left out of) the plan`, `--bundle`)
		proc.Match(t, d.Run(0, "ls h1"), `\Aconf\n\z`)
	}
	d.Run(0, makePlan+"-e name=$OLDPWD/outside --bundle ../outside")
	d.Write("outside", "changed")
	d.Run(0, apply)
	want(t, d, "h1/copied", "text")
}

func TestThePlanKeepsItsHosts(t *testing.T) {
	d := newLab(t, head+`    - command: touch {{ at }}/ran`, "listed", `"h1"`)
	d.Write("project/hosts.sh", fmt.Sprintf("#!/bin/sh\necho '{\"_meta\": {\"hostvars\": {}}, \"web\": ['$(cat %s/listed)']}'\n", d.Path))
	d.Run(0, "chmod +x project/hosts.sh; "+makePlan+"-i hosts.sh")
	d.Write("listed", `"h2"`)
	proc.Match(t, d.Run(1, apply), `the inventory has lost h1`, `nothing was changed`)
	d.Write("listed", `"h1", "h2"`)
	d.Run(0, apply)
	proc.Match(t, d.Run(0, "ls h*/ran"), `\Ah1/ran\n\z`)
}

func TestBadPlansAreRefused(t *testing.T) {
	d := newLab(t, head+`    - {command: "touch {{ at }}/{{ name }}"}`)
	proc.Match(t, d.Run(2, makePlan), `'name' is undefined`)
	proc.Match(t, d.Run(1, apply), `no such file`)
	proc.Match(t, d.Run(1, "drover apply project/site.yml"), `is not a plan`)
	proc.Match(t, d.Run(1, makePlan+"-o site.yml"), `is not a plan, so it is not replaced`)
	proc.Match(t, d.Run(2, makePlan+"--expires 7d"), `up to 6 days`)
	proc.Match(t, d.Run(2, "drover plan project/site.yml"), `with -o FILE`)

	d.Run(0, makePlan+"-e name=ran --expires 1s")
	if info, err := os.Stat(filepath.Join(d.Path, "site.plan")); err != nil || info.Mode().Perm()&0o077 != 0 {
		t.Errorf("the plan is not private: %v, %v", info, err)
	}
	whole := d.Read("site.plan")
	proc.Match(t, d.With("DROVER_HOME=another").Run(1, apply), `encrypted with another key`)
	for content, message := range map[string]string{
		whole[:len(whole)-1]: `damaged`,
		strings.Replace(whole, `"folder":"`, `"folder":"../`, 1): `damaged`,
		strings.Replace(whole, `"version":1`, `"version":2`, 1):  `a plan of version 2`,
	} {
		d.Write("bad.plan", content)
		proc.Match(t, d.Run(1, "drover apply bad.plan"), message)
	}
	proc.Match(t, d.Run(1, "sleep 1; "+apply), `the plan expired at`)
	proc.Match(t, d.Run(0, "ls h1"), `\Aconf\n\z`)
}
