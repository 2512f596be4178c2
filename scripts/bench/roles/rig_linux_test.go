package roles

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/slowlink"
	"github.com/drover-project/drover/tests/bootroot"
)

const (
	serverAddress      = "127.0.0.1:7412"
	agentPort, sshPort = 7411, 22
	// A role may well forbid root to log in.
	addUser = `useradd --create-home deploy; echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy`
)

// rig is two booted hosts, and a controller with a server. The folder "project" there holds the roles.
type rig struct {
	*testing.B
	network *bootroot.Network
	hosts   []*bootroot.Host
}

func newRig(b *testing.B, folder string) *rig {
	testkit.NeedProgram(b, "ssh")
	testkit.NeedProgram(b, "ansible-playbook")
	r := &rig{B: b, network: bootroot.NewNetwork(b)}
	r.network.WriteFile("project/ansible.cfg", "") // The project that goes to the server ends here.
	r.must(os.CopyFS(filepath.Join(r.network.Dir, "project/roles"), os.DirFS(folder)))
	r.network.Run("touch project/roles/packages.txt; test -s project/roles/vars.yml || echo {} >project/roles/vars.yml")
	packages := strings.Fields("openssh-server python3 python3-apt sudo " + r.network.Run("cat project/roles/packages.txt"))
	key := r.network.Run("ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub")
	var knownHosts string
	for _, name := range []string{"h1", "h2"} {
		host := r.network.Boot(name, bootroot.Options{Packages: packages})
		host.InstallAgent()
		host.Enroll()
		host.Run(addUser)
		host.WriteFile("/home/deploy/.ssh/authorized_keys", []byte(key), 0o644)
		knownHosts += "* " + host.Run("cat /etc/ssh/ssh_host_ed25519_key.pub") + "\n"
		r.hosts = append(r.hosts, host)
	}
	r.network.WriteFile("known_hosts", knownHosts)
	r.network.WriteFile("peer.cfg", fmt.Sprintf("[defaults]\nprivate_key_file=%s/key\ntimeout=60\n[ssh_connection]\npipelining=true\n"+
		"ssh_args=-o UserKnownHostsFile=%[1]s/known_hosts -o ControlMaster=auto -o ControlPersist=60\n"+
		"control_path_dir=%[1]s/cp\ncontrol_path=%%(directory)s/%%%%h-%%%%p\n", r.network.Dir))
	r.startServer()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) startServer() {
	server := r.network.Command("drover", "serve", "--listen", serverAddress)
	r.must(server.Start())
	r.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	bootroot.Await(r, "the server", func() error {
		_, err := r.network.Try("drover run --enrolled h1 -m ping --server " + serverAddress)
		return err
	})
}

// inventory writes one whose hosts are a round trip away, and returns its name in the project.
func (r *rig) inventory(roundTrip time.Duration) string {
	var text string
	for _, host := range r.hosts {
		line := fmt.Sprintf("%s ansible_host=%s", host.Name, host.Address)
		if roundTrip > 0 {
			line = fmt.Sprintf("%s ansible_host=%s ansible_port=%d drover_port=%d", host.Name, bootroot.ControllerAddress,
				r.forward(host, sshPort, roundTrip), r.forward(host, agentPort, roundTrip))
		}
		text += line + " ansible_user=deploy ansible_python_interpreter=/usr/bin/python3\n"
	}
	name := fmt.Sprintf("hosts-%d.ini", roundTrip.Milliseconds())
	r.network.WriteFile("project/"+name, text)
	return name
}

// forward returns the controller's port of a slow link to a host's port.
func (r *rig) forward(host *bootroot.Host, port int, roundTrip time.Duration) int {
	listener := r.network.Listen()
	link := &slowlink.Link{Target: fmt.Sprint(host.Address, ":", port), Dial: r.network.Dial, RoundTrip: roundTrip}
	go func() { _ = link.Serve(listener) }()
	return listener.Addr().(*net.TCPAddr).Port
}

// disconnect closes the connections that ssh has kept.
func (r *rig) disconnect() {
	r.network.Run(`for socket in cp/*; do ssh -S "$socket" -O exit peer 2>/dev/null || true; done`)
}
