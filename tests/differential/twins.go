//go:build linux

package differential

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

// projectDir is where the host that runs Ansible sees its network's Dir.
const projectDir = "/srv/project"

// Twin is one of two like hosts, both named h1, each on a network of its own.
type Twin struct {
	*bootroot.Host
	// ansible is the folder of the Ansible install that runs this host. Drover runs it if this is empty.
	ansible string
}

// DroverTwin boots a host that Drover runs, through its agent.
func DroverTwin(t testing.TB, options bootroot.Options) Twin {
	t.Helper()
	return Twin{Host: bootroot.Start(t, options)}
}

// AnsibleTwin boots a host on which the Ansible that is on PATH runs, with a local connection.
// The extra packages are for modules that need the system's own Python, such as python3-apt.
func AnsibleTwin(t testing.TB, options bootroot.Options, extra ...string) Twin {
	t.Helper()
	program, err := filepath.EvalSymlinks(testkit.NeedProgram(t, "ansible-playbook"))
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Dir(filepath.Dir(program))
	collections, _ := filepath.Glob(filepath.Join(prefix, "lib/python3*/site-packages/ansible_collections/community/general"))
	testkit.Need(t, len(collections) > 0 && prefix != "/usr", "Ansible with its collections, in a conda environment")
	network := bootroot.NewNetwork(t)
	options.Packages = slices.Concat(options.Packages, extra)
	options.Shared = map[string]string{prefix: prefix, projectDir: network.Dir}
	return Twin{Host: network.Boot("h1", options), ansible: prefix}
}

// RunPlaybook runs a playbook that is named relative to Network.Dir, and returns the output.
// Unlike the host's other methods, it may be called from any goroutine.
func (w Twin) RunPlaybook(file string, flags ...string) (string, error) {
	args := append([]string{"--inventory", w.Name + ",", file}, flags...)
	cmd := w.Network.Command("drover", append([]string{"play"}, args...)...)
	if w.ansible != "" {
		cmd = w.Command("env", append([]string{
			"--chdir", projectDir, "ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER=" + w.ansible + "/bin/python3",
			w.ansible + "/bin/ansible-playbook", "--connection", "local",
		}, args...)...)
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}
