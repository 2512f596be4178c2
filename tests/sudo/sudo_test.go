// Package sudo tests become on localhost under a controller that is not root.
package sudo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// standIn asks for a password as sudo does, but changes no user.
const standIn = `#!/bin/sh
echo started >> calls
while printf %s "$4" >&2 && read -r password; do
	if [ "$password" = open-sesame ]; then
		shift 7
		THROUGH_SUDO=yes exec "$@"
	fi
	echo 'Sorry, try again.' >&2
done
exit 1
`

// The user is named by its number, which takes the way through sudo and yet needs no rights.
const playbook = `- hosts: all
  gather_facts: false
  tasks:
    - {command: id -u, register: uid}
    - {shell: echo $THROUGH_SUDO, become: true, become_user: "{{ uid.stdout }}", register: out}
    - {shell: echo $THROUGH_SUDO, register: plain}
    - assert: {that: out.stdout == 'yes' and plain.stdout == ''}
`

func TestBecomeOnLocalhost(t *testing.T) {
	dir := openFolder(t)
	program, err := os.ReadFile(filepath.Join(testkit.Binaries(t), "drover"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"drover": string(program), "sudo": standIn, "site.yml": playbook, "password": "#!/bin/sh\necho open-sesame\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		name, flag, want string
		exit             int
	}{
		{"no password", "--become-user=root", "sudo needs a password", 2},
		{"wrong password", "--extra-vars=ansible_become_password=guess", "sudo did not accept the password", 2},
		{"variable", "--extra-vars=ansible_become_password=open-sesame", "All assertions passed", 0},
		{"file", "--become-password-file=password", "All assertions passed", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			calls := filepath.Join(dir, "calls")
			t.Cleanup(func() { _ = os.Remove(calls) })
			cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "drover"), "play", "site.yml", "-i", "a,b,c", "-c", "local", "-vvv", c.flag)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir}
			if os.Geteuid() == 0 {
				const nobody = 65534
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			out, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != c.exit || strings.Count(string(out), c.want) < 3 || strings.Contains(string(out), "open-sesame") {
				t.Errorf("want exit %d, %q for each host and no password; got %v:\n%s", c.exit, c.want, err, out)
			}
			if started, _ := os.ReadFile(calls); string(started) != "started\n" {
				t.Errorf("sudo should start once for all hosts, got %q", started)
			}
		})
	}
}

// openFolder is one that any user may write in, which t.TempDir is not.
func openFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sudo") //nolint:usetesting // See above.
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
