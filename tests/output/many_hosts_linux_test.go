package output

import (
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

func TestDriftGroupedDiffsAndGroupedAnswers(t *testing.T) {
	book := head + "  tasks: [{copy: {content: \"new\\n\", dest: '{{ dir }}/{{ inventory_hostname }}.conf'}}]\n"
	hereAndOnServer(t, book, func(t *testing.T, d proc.Dir) {
		proc.Match(t, d.Run(10, play+" --check --diff --exit-code"), `diff on h1, h2 \(2 hosts\):\n--- before\n`, `!(?s)\+new.*\+new`)
		proc.Match(t, d.Run(10, play+" --check --exit-code --output json"), `"exit_code":10`)
		proc.Match(t, d.Run(2, play+" --exit-code"), `needs --check`)
		d.Run(0, play+" --check")
		d.Run(0, play)
		d.Run(0, play+" --check --exit-code")
		d.Run(2, "drover run all -m fail --check --exit-code")
		proc.Match(t, d.Run(0, "drover run all -a 'echo same' --group"), `h1, h2 \(2 hosts\) \| CHANGED \| rc=0 >>\nsame\n`, `!(?s)same.*same`)
	})
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	t.Parallel()
	d := proc.NewDir(t, "play.yml", "- {hosts: localhost, gather_facts: false, tasks: [debug: ]}\n", "password", "key\n", "tree/other", "")
	d.Run(0, "ln -s /dev/full tree/localhost")
	for _, line := range []string{
		play + " >/dev/full",
		play + " --output json >/dev/full",
		play + " --list-tasks >/dev/full",
		play + " --junit /dev/full",
		"ANSIBLE_LOG_PATH=/dev/full " + play,
		"GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=/dev/full " + play,
		"drover run localhost -m debug --tree tree",
		"drover check play.yml >/dev/full",
		"drover explain localhost a -e a=1 >/dev/full",
		"drover inventory -i a, --list >/dev/full",
		"drover vault encrypt_string --vault-password-file password x >/dev/full",
		"drover doc copy >/dev/full",
		"drover --help >/dev/full",
		"DROVER_HOME=home drover init >/dev/full",
	} {
		proc.Match(t, d.Run(1, line), `no space left`, `!(?s)no space left.*no space left`)
	}
}
