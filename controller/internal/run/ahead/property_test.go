package ahead_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const anyKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// author writes random tasks over a few files, which all hosts share.
type author struct {
	*rand.Rand
	site  *site
	hosts int
	// oneByOne says that the hosts take each task in turn. Otherwise only one may write in a task, or they would race.
	oneByOne bool
	includes int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }
func (a *author) path() string                  { return "{{ out }}/" + a.pick("a", "b", "c", "{{ chosen }}") }
func (a *author) word() string {
	return a.pick("one", "one", "two", "{{ fact }}", "{{ seen.changed }}", "{{ lookup('file', out ~ '/a', errors='ignore') | length }}")
}
func (a *author) host() string { return fmt.Sprint("h", 1+a.IntN(a.hosts)) }

func (a *author) write() string {
	return a.pick(
		fmt.Sprintf(`copy: {dest: "%s", content: "%s\n"}`, a.path(), a.pick("one", "two", "{{ fact }}", "{{ seen.changed }}")),
		fmt.Sprintf(`copy: {dest: "%s", content: "first\n", force: false}`, a.path()),
		fmt.Sprintf(`template: {dest: "%s", src: page.j2}`, a.path()),
		fmt.Sprintf(`lineinfile: {path: "%s", line: "%s", create: true}`, a.path(), a.pick("one", "{{ fact }}")),
		fmt.Sprintf(`lineinfile: {path: "%s", line: "{{ item }}", create: true}, loop: [one, two]`, a.path()),
		fmt.Sprintf(`file: {path: "%s", state: absent}`, a.path()),
		fmt.Sprintf(`known_hosts: {path: "%s", name: far, key: "far ssh-ed25519 %s"}`, a.path(), anyKey),
		fmt.Sprintf(`file: {path: "%s", mode: "%s"}, ignore_errors: true`, a.path(), a.pick("0644", "0600")),
		fmt.Sprintf(`shell: {cmd: "echo made > %s", creates: "%[1]s"}`, a.path()),
		fmt.Sprintf(`shell: "echo quiet >> %s", changed_when: false`, a.path()),
		fmt.Sprintf(`shell: "echo {{ seen.changed }} >> %s"`, a.path()),
	)
}

func (a *author) read() string {
	return a.pick(
		fmt.Sprintf(`stat: {path: "%s", get_mime: false}`, a.path()),
		fmt.Sprintf(`stat: {path: "%s", get_mime: false}`, a.path()),
		`stat: {path: "{{ out }}/{{ item }}", get_mime: false}, with_items: [a, b]`,
		fmt.Sprintf(`slurp: {src: "%s"}, ignore_errors: true`, a.path()),
		fmt.Sprintf(`command: "test -s %s", ignore_errors: true`, a.path()),
	)
}

func (a *author) task(depth int) string {
	var text, when string
	switch n := a.IntN(22); {
	case n < 7:
		text = a.write()
		if !a.oneByOne {
			when = fmt.Sprintf("inventory_hostname == '%s'", a.host())
		}
		text += a.pick("", "", ", notify: note", ", register: seen", ", delegate_to: "+a.host())
	case n < 14:
		text = a.read() + a.pick("", "", ", register: seen")
	case n < 16:
		text = fmt.Sprintf(`set_fact: {fact: "%s", chosen: %s}`, a.word(), a.pick("a", "b"))
	case n == 16:
		text = a.pick(`debug: {var: fact}`, `meta: flush_handlers`, `assert: {that: true}`)
	case n == 20:
		// The host's own files decide whether it goes on.
		return fmt.Sprintf(`{stat: {path: "%s", get_mime: false}, register: found}, {meta: %s, when: "%s"}`, a.path(), a.pick("end_host", "end_play"),
			a.pick("fact == 'never'", "fact == 'two'", "found.stat.size | default(0) > 12"))
	case n == 21 && depth > 0:
		a.includes++
		name := fmt.Sprint("role", a.includes)
		a.site.write(name+"/vars/main.yml", "chosen: "+a.pick("a", "b"))
		a.site.write(name+"/tasks/main.yml", a.tasks(3, depth-1))
		text = "include_role: {name: " + name + "}"
	case n == 17 && depth > 0:
		a.includes++
		name := fmt.Sprintf("included%d.yml", a.includes)
		a.site.write(name, a.tasks(3, depth-1))
		text = "include_tasks: " + name + a.pick("", ", loop: [1, 2], loop_control: {loop_var: pass"+fmt.Sprint(depth)+"}")
	case n == 18 && depth > 0:
		failing := fmt.Sprintf(`[{slurp: {src: "%s"}}, {block: %s}]`, a.path(), a.tasks(2, 0))
		text = fmt.Sprintf("block: %s, rescue: %s, always: %s", failing, a.tasks(1, 0), a.tasks(1, 0))
	default:
		text = fmt.Sprintf(`command: "true"}, {command: "test -e %s", ignore_errors: true}, {command: "true"`, a.path())
	}
	if when == "" && a.IntN(5) == 0 && !strings.HasPrefix(text, "meta") {
		when = a.pick("seen is changed", "seen is not changed", "fact == 'one'", "inventory_hostname != 'h1'")
	}
	if when != "" {
		text += fmt.Sprintf(`, when: "%s"`, when)
	}
	return "{" + text + "}"
}

func (a *author) tasks(count, depth int) string {
	tasks := make([]string, count)
	for i := range tasks {
		tasks[i] = a.task(depth)
	}
	return "[" + strings.Join(tasks, ",\n    ") + "]"
}

func TestLookingAheadChangesNoEventAndNoFile(t *testing.T) {
	seeds := uint64(12)
	if os.Getenv("DROVER_TEST_LONG") != "" {
		seeds = 400
	}
	s := newSite(t)
	s.write("page.j2", "{{ fact }} {{ chosen }}\n")
	inOrder, lookingAhead := 0, 0
	for seed := range seeds {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), site: s, hosts: 3, oneByOne: seed%3 != 0}
		p := play{}
		switch seed % 3 {
		case 1:
			a.hosts = 1
		case 2:
			p.forks = 1
		}
		p.hosts = a.hosts
		book := "- hosts: all\n  gather_facts: false\n  vars: {fact: one, chosen: a, seen: {changed: false}}\n" +
			"  handlers: [{name: note, shell: 'echo noted >> {{ out }}/c'}]\n  tasks: " + a.tasks(16, 2) + "\n"
		s.write("play.yml", book)
		// The second run finds much as it should be, and the third may change nothing.
		thrice := func(mode string, roundTrips *int) (all []any) {
			s.empty()
			p.mode = mode
			for run := range 3 {
				p.check = run == 2
				o := s.run(p)
				if o.exit != 0 && o.exit != 2 || o.statuses() == "" {
					t.Fatalf("seed %d: %s\n%s", seed, book, strings.Join(o.story(), "\n"))
				}
				*roundTrips += o.roundTrips
				all = append(all, o.story(), s.files())
			}
			return all
		}
		if diff := cmp.Diff(thrice("never", &inOrder), thrice("always", &lookingAhead)); diff != "" {
			t.Fatalf("seed %d, -in order +looking ahead:\n%s\n%s", seed, diff, book)
		}
	}
	t.Logf("%d round trips in order, %d looking ahead", inOrder, lookingAhead)
	if lookingAhead > inOrder*9/10 {
		t.Error("looking ahead was hardly used")
	}
}
