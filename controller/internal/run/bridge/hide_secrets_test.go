package bridge

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// standIn has the few names of ansible-core 2.22's module_utils.basic that hide_secrets.py uses.
const standIn = `
from types import SimpleNamespace as Names
class AnsibleModule:
    no_log_values = {"hunter2", "4711"}
_ANSIBLE_PROFILE = "legacy"
_json = Names(get_module_encoder=lambda *_: None, Direction=Names(MODULE_TO_CONTROLLER=0))
`

const reportResult = `
_drover_hide_secrets()
AnsibleModule()._record_module_result({
    "whole": "hunter2", "part": ["<hunter2>"], "pin": 4711, "token": "t0ken", "rc": 0,
    "_ansible_new_secrets": ["hunter2", "t0ken"],
})
`

func TestAModuleHidesItsSecrets(t *testing.T) {
	python := testkit.NeedProgram(t, "python3")
	code, err := helperCode.ReadFile("drover_bridge/hide_secrets.py")
	if err != nil {
		t.Fatal(err)
	}
	const gone = `"VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"`
	const start = `{"whole": ` + gone + `, "part": ["<********>"], "pin": ` + gone + `, "token": `
	for background, want := range map[string]string{
		"":  start + `"t0ken", "rc": 0, "_drover_secrets": ["t0ken"]}`,
		"1": start + gone + `, "rc": 0}`,
	} {
		cmd := exec.CommandContext(t.Context(), python, "-c", standIn+string(code)+reportResult)
		cmd.Env = append(cmd.Environ(), "DROVER_BACKGROUND="+background)
		out, err := cmd.CombinedOutput()
		if got := strings.TrimSpace(string(out)); err != nil || got != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}
