package server

import (
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

const alwaysAhead = "[drover]\nlook_ahead = always\n"

func TestAJobLooksAheadThroughIncludes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "ansible.cfg", alwaysAhead, "part.yml", "- include_role: {name: inner}\n",
		"roles/inner/tasks/main.yml", "- find: {paths: '{{ where }}'}\n", "roles/inner/vars/main.yml", "where: /none\n",
		"site.yml", head+"    - stat: {path: /}\n    - include_tasks: part.yml\n")
	r.Run(0, play+"site.yml -l h1")
	proc.Match(t, r.Run(0, `grep -rh --include=audit.jsonl '"end".*"find"' "$DROVER_HOME/.."`), `"look":true`)
}

func TestAJobUsesTheLookOfALoopThatNamesItsOwnFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "ansible.cfg", alwaysAhead, "page.j2", "{{ playbook_dir }}\n",
		"site.yml", head+"    - stat: {path: /}\n    - {template: {src: page.j2, dest: '{{ dir }}/../{{ item }}'}, loop: [a, b]}\n")
	const inTurn = `grep -rh --include=audit.jsonl '"end".*"template"' "$DROVER_HOME/.." | grep -vc '"look":true'`
	r.Run(0, play+"site.yml -l h1")
	for range 5 { // On a loaded machine, an answer may grow too old.
		before := r.Run(0, inTurn)
		r.Run(0, play+"site.yml -l h1")
		if r.Run(0, inTurn) == before {
			return
		}
	}
	t.Error("the loop always ran in its turn")
}

func TestLookingAheadStopsNoJobAtWhatItNeverComesTo(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "ansible.cfg", alwaysAhead, ".droverignore", "private/\nhidden.yml\nlibrary/\n",
		"private/part.yml", "- ping:\n", "hidden.yml", "- ping:\n", "outer.yml", "- import_tasks: private/part.yml\n",
		"roles/private/tasks/main.yml", "- ping:\n", "roles/veiled/tasks/main.yml", "- own:\n", "roles/veiled/library/own", "",
		"roles/valued/tasks/main.yml", "- ping:\n", "roles/valued/vars/main/hidden.yml", "a: b\n", "page.j2", "{% include '/etc/passwd' %}")
	for _, task := range []string{
		"include_tasks: hidden.yml", "include_tasks: private/part.yml", "include_tasks: outer.yml", "include_tasks: /etc/passwd",
		"include_role: {name: private}", "include_role: {name: veiled}", "include_role: {name: valued}",
		"template: {src: page.j2, dest: '{{ dir }}/../page'}",
	} {
		r.Write("site.yml", head+"    - block: [{slurp: {src: /none}}, {"+task+"}]\n      rescue: [ping: ]\n")
		proc.Match(t, r.Run(0, play+"site.yml -l h1"), `rescued=1`)
	}
}
