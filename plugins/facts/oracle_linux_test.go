package facts

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/testkit"
)

// varying are the facts that change from one moment to the next, depend on who
// asks, or that Ansible knows only with tools that Drover does without.
const varying = `date_time env loadavg uptime_seconds memfree_mb swapfree_mb memory_mb python python_version
size_available block_available block_used inode_available inode_used inode_total size_total block_total uuid options
system_capabilities system_capabilities_enforced selinux_python_present serial flags discovered_interpreter_python`

func TestFactsMatchAnsibles(t *testing.T) {
	testkit.NeedProgram(t, "ansible")
	testkit.NeedProgram(t, "ip")
	out, err := exec.CommandContext(t.Context(), "ansible", "localhost", "-i", "other,", "-m", "setup").Output()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var want struct {
		Facts map[string]any `json:"ansible_facts"`
	}
	if err := json.Unmarshal(out[bytes.IndexByte(out, '{'):], &want); err != nil {
		t.Fatal(err)
	}
	got, _ := run(t, "", collectors(), nil)
	if diff := cmp.Diff(want.Facts, got,
		cmpopts.IgnoreMapEntries(func(name string, _ any) bool {
			return strings.Contains(" "+strings.Join(strings.Fields(varying), " ")+" ", " "+strings.TrimPrefix(name, "ansible_")+" ")
		}),
		cmp.FilterValues(func(a, _ []any) bool { return len(a) > 0 },
			cmpopts.SortSlices(func(a, b any) bool { return identity(a) < identity(b) })),
	); diff != "" {
		t.Errorf("-ansible +drover:\n%s", diff)
	}
}

func identity(v any) string {
	if entry, ok := v.(map[string]any); ok {
		v = []any{entry["mount"], entry["address"]}
	}
	text, _ := json.Marshal(v)
	return string(text)
}
