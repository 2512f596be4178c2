package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

func webServer(t testing.TB) string {
	return filepath.Join(testkit.Root(t), "examples/web-server/site.yml")
}

func TestWebServer(t *testing.T) {
	host := bootroot.Start(t, bootroot.Options{Repository: []string{"nginx-light", "cron"}})
	play := "drover play --enrolled " + webServer(t)
	if out := host.Network.Run(play); !strings.Contains(out, "RUNNING HANDLER [Reload nginx]") {
		t.Errorf("the first run reloaded nothing:\n%s", out)
	}
	// nginx reloads in the background.
	host.Await(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/80; printf "GET / HTTP/1.0\r\n\r\n" >&3; cat <&3' | grep 'Served by h1, on Debian'`)
	host.Run("crontab -u shop -l | grep '^15 3 .* /srv/shop/uploads'; systemctl is-enabled nginx")
	if found, _ := host.Try("ls /usr/bin | grep ^python"); found != "" {
		t.Errorf("the host has Python: %s", found)
	}
	if out := host.Network.Run(play); !strings.Contains(out, "changed=0 ") || strings.Contains(out, "HANDLER") {
		t.Errorf("the second run changed something:\n%s", out)
	}
}

// BenchmarkWebServer times the run that changes nothing, under Drover and under Mitogen in turn, on one host.
// Its agent and sshd are already running, and every run connects anew.
//
//	MITOGEN_STRATEGY=.../ansible_mitogen/plugins/strategy go test ./tests/examples -run '^$' -bench WebServer -benchtime 5x
func BenchmarkWebServer(b *testing.B) {
	strategy := os.Getenv("MITOGEN_STRATEGY")
	if strategy == "" {
		b.Skip("needs MITOGEN_STRATEGY")
	}
	testkit.NeedProgram(b, "ansible-playbook")
	host := bootroot.Start(b, bootroot.Options{
		Packages: []string{"openssh-server", "python3", "python3-apt"}, Repository: []string{"nginx-light", "cron"},
	})
	network := host.Network
	host.WriteFile("/root/.ssh/authorized_keys", []byte(network.Run("ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub")), 0o600)
	network.WriteFile("known_hosts", host.Address+" "+host.Run("cat /etc/ssh/ssh_host_ed25519_key.pub"))
	network.WriteFile("hosts", "h1 ansible_host="+host.Address+" ansible_user=root ansible_python_interpreter=/usr/bin/python3 mitogen_ssh_compression=false\n")
	network.WriteFile("mitogen.cfg", fmt.Sprintf("[defaults]\nstrategy=mitogen_linear\nstrategy_plugins=%s\nprivate_key_file=%s/key\n"+
		"[ssh_connection]\npipelining=true\nssh_args=-o UserKnownHostsFile=%[2]s/known_hosts\n", strategy, network.Dir))
	drover := "drover play --enrolled " + webServer(b)
	mitogen := "ANSIBLE_CONFIG=mitogen.cfg ansible-playbook -i hosts " + webServer(b)
	network.Run(drover + "; " + mitogen)

	timed := func(command string) float64 {
		start := time.Now()
		out := network.Run(command)
		if !strings.Contains(out, "changed=0 ") {
			b.Fatalf("%s changed something:\n%s", command, out)
		}
		return time.Since(start).Seconds()
	}
	var ours, theirs []float64
	for b.Loop() {
		ours, theirs = append(ours, timed(drover)), append(theirs, timed(mitogen))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "drover-s")
	b.ReportMetric(median(theirs), "mitogen-s")
	b.ReportMetric(median(theirs)/median(ours), "times-faster")
}

func median(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
