//go:build linux

package differential

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/tests/bootroot"
)

// Case is a list of tasks, and what to compare after each.
type Case struct {
	// Packages and Repository are as in bootroot.Options. Only Ansible's host gets AnsiblePackages.
	Packages        []string `yaml:"packages"`
	Repository      []string `yaml:"repository"`
	AnsiblePackages []string `yaml:"ansible_packages"`
	// Setup is a shell script that prepares each host.
	Setup string `yaml:"setup"`
	// Files are put beside the playbook.
	Files map[string]string `yaml:"files"`
	Vars  map[string]any    `yaml:"vars"`
	// Paths are shell patterns. The type, mode, owner and content of all that is at or below them are compared.
	Paths []string `yaml:"paths"`
	// Probe is a shell script whose output is compared too.
	Probe string `yaml:"probe"`
	// Masks are regular expressions for text that differs from run to run, in files and in return values.
	Masks []string `yaml:"masks"`
	// Ignore applies to every task.
	Ignore []string    `yaml:"ignore"`
	Tasks  []yaml.Node `yaml:"tasks"`
}

// Comparison is the key "compare" of a task.
type Comparison struct {
	// Runs picks from check, first and second. The default is all three, or the first if the task fails.
	Runs []string `yaml:"runs"`
	// Fails says that Ansible must fail the task. Then only "failed" and Only are compared.
	Fails bool `yaml:"fails"`
	// Settles is for a task that Ansible repeats needlessly. Drover's second run must change nothing, whatever Ansible's did.
	Settles bool `yaml:"settles"`
	// Suite, if set, is the only Debian release on which Ansible can run the task.
	Suite string `yaml:"suite"`
	// Ignore and Only are patterns for return values, such as status.*Timestamp. Each covers what is below it.
	Ignore []string `yaml:"ignore"`
	Only   []string `yaml:"only"`
}

// step is one result to compare: a run of a task, or the state of the host after one.
type step struct {
	Comparison
	label, run string
	isState    bool
}

const (
	stateScript = "/run/differential/state"
	resultsFile = "/run/differential/results.json"
)

func parseCase(source []byte) (*Case, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	var c Case
	return &c, decoder.Decode(&c)
}

// describeState is a script that prints what the case compares.
func (c *Case) describeState() string {
	script := "#!/bin/sh\nexec 2>&1\nexport LC_ALL=C\n"
	if len(c.Paths) > 0 {
		find := "find " + strings.Join(c.Paths, " ")
		script += find + ` -printf '%p %y %m %U:%G %l\n' 2>/dev/null | sort` + "\n" +
			find + " -type f -print0 2>/dev/null | sort -z | xargs -0r tail -vn +1 | cat -v\n"
	}
	return script + c.Probe + "\nexit 0\n"
}

// playbook expands the tasks into steps, and ends by saving the result of each.
func (c *Case) playbook() (string, []step, error) {
	var tasks []any
	var steps []step
	var names []string
	add := func(s step, task map[string]any) {
		name := fmt.Sprint("result", len(steps))
		task["register"], task["ignore_errors"] = name, true
		tasks, steps, names = append(tasks, task), append(steps, s), append(names, name)
	}
	for _, node := range c.Tasks {
		var parsed struct {
			Compare Comparison           `yaml:"compare"`
			Keys    map[string]yaml.Node `yaml:",inline"`
		}
		if err := node.Decode(&parsed); err != nil {
			return "", nil, err
		}
		how := parsed.Compare
		if how.Suite != "" && how.Suite != bootroot.Suite() {
			continue
		}
		how.Ignore = append(how.Ignore, c.Ignore...)
		if how.Runs == nil && how.Fails {
			how.Runs = []string{"first"}
		} else if how.Runs == nil {
			how.Runs = []string{"check", "first", "second"}
		}
		for i, run := range how.Runs {
			if !slices.Contains([]string{"check", "first", "second"}, run) {
				return "", nil, fmt.Errorf("line %d: there is no run called %q", node.Line, run)
			}
			s := step{Comparison: how, run: run, label: fmt.Sprintf("line %d, %s run", node.Line, run)}
			task := map[string]any{"check_mode": run == "check", "diff": true}
			for key, value := range parsed.Keys {
				task[key] = &value
			}
			add(s, task)
			if s.isState = true; run == "check" || i == len(how.Runs)-1 {
				add(s, map[string]any{"raw": stateScript})
			}
		}
	}
	tasks = append(tasks, map[string]any{
		"copy": map[string]any{"dest": resultsFile, "content": "{{ [" + strings.Join(names, ", ") + "] | to_json }}"},
	})
	text, err := yaml.Marshal([]any{map[string]any{"hosts": "all", "gather_facts": false, "vars": c.Vars, "tasks": tasks}})
	return string(text), steps, err
}
