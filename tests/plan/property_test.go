package plan

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// randomTask works on one of a few files, so that tasks often meet. F stands for the file, and N for a number.
func randomTask(r *rand.Rand, number int) string {
	tasks := []string{
		`copy: {content: "vN\n", dest: F}`,
		`lineinfile: {path: F, line: lN, create: true}`,
		`lineinfile: {path: F, line: lN}`,
		`replace: {path: F, regexp: '[lv]N', replace: r}`,
		`blockinfile: {path: F, block: bN, create: true}`,
		`file: {path: F, state: absent}`,
		`file: {path: F, mode: "06N0"}`,
		`copy: {src: F, dest: "{{ at }}/fN", remote_src: true}`,
		`shell: echo sN >> F`,
		`command: {cmd: touch F, creates: F}`,
		`stat: {path: F}`,
		`slurp: {src: F}`,
	}
	file := fmt.Sprintf(`{{ at }}/f%d`, r.IntN(3))
	text := tasks[r.IntN(len(tasks))]
	if !strings.HasPrefix(text, "shell") {
		text = strings.NewReplacer("touch F", `"touch `+file+`"`, "F", `"`+file+`"`).Replace(text)
	}
	text = strings.NewReplacer("F", file, "N", fmt.Sprint(r.IntN(3))).Replace(text)
	keys := []string{text, "ignore_errors: true", fmt.Sprint("register: r", number)}
	if number > 0 && r.IntN(3) == 0 {
		tests := []string{"r%d is changed", "r%d is failed", "r%d is not changed", "r%d.stat.exists | default(false)"}
		keys = append(keys, "when: "+fmt.Sprintf(tests[r.IntN(len(tests))], r.IntN(number)))
	}
	if r.IntN(4) == 0 {
		keys = append(keys, "notify: note")
	}
	return "    - " + strings.Join(keys, "\n      ") + "\n"
}

func TestPlanAndApplyLeaveWhatPlayDoes(t *testing.T) {
	const tasks = 8
	plays := 15
	if os.Getenv("DROVER_TEST_LONG") != "" {
		plays = 150
	}
	r := rand.New(rand.NewPCG(19, 1))
	var playbook strings.Builder
	hosts := make([]string, plays)
	for play := range plays {
		hosts[play] = fmt.Sprint("h", play+1)
		playbook.WriteString(strings.Replace(head, "all", hosts[play], 1))
		for number := range tasks {
			playbook.WriteString(randomTask(r, number))
		}
		playbook.WriteString("  handlers: [{name: note, shell: 'echo note >> {{ at }}/notes'}]\n")
	}
	d := labOf(t, plays, playbook.String())
	const describe = "cd run && find . -type f -printf '%p %m\n' | sort && grep -r . . | sort && cd .. && rm -r run"
	prepare := "for h in " + strings.Join(hosts, " ") + "; do mkdir -p run/$h; echo l0 > run/$h/f0; echo v1 > run/$h/f1; done; "
	d.Run(0, prepare+"drover play project/site.yml -e root=$PWD/run")
	played := d.Run(0, describe)
	d.Run(0, prepare+makePlan+"-e root=$OLDPWD/run")
	output := d.Run(0, apply)
	if applied := d.Run(0, describe); applied != played || strings.Contains(output, "new plan") {
		t.Errorf("play left\n%s\napply left\n%s\n%s", played, applied, output)
	}
}
