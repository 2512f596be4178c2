package lockout

import (
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func TestModules(t *testing.T) {
	for _, c := range []struct{ module, args, want string }{
		{"service", `{"name": "drover-agent", "state": "stopped"}`, stop},
		{"systemd_service", `{"unit": "drover-agent.service", "enabled": false}`, disable},
		{"ansible.builtin.systemd", `{"name": "drover-agent", "masked": "Yes"}`, mask},
		{"systemd", `{"name": "drover-agent", "state": "restarted", "enabled": true, "masked": false}`, ""},
		{"service", `{"name": "drover-server", "state": "stopped"}`, ""},
		{"apt", `{"name": ["nginx", "drover-agent=1.0"], "state": "absent"}`, remove},
		{"package", `{"name": "ssh, drover*", "state": "removed"}`, remove},
		{"apt", `{"name": "drover-agent", "state": "latest"}`, ""},
		{"apt", `{"name": "drover", "state": "absent"}`, ""},
		{"file", `{"path": "/etc/drover/", "state": "absent"}`, remove},
		{"file", `{"path": "/etc/drover/old.yml", "state": "absent"}`, ""},
		{"command", `{"argv": ["systemctl", "mask", "drover-agent"]}`, mask},
	} {
		args, err := value.FromJSON([]byte(c.args))
		if err != nil {
			t.Fatal(err)
		}
		if got := Harm(c.module, args.(*value.Dict)); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.module, c.args, got, c.want)
		}
	}
}

func TestScripts(t *testing.T) {
	for script, want := range map[string]string{
		"sudo -n /bin/systemctl stop 'drover-agent'":                                "stop drover-agent",
		"cd /; service drover-agent stop":                                           stop,
		"systemctl disable \\\n  ssh drover-agent.service":                          disable,
		"systemctl disable --now drover-agent; systemctl enable drover-agent":       stop,
		"DEBIAN_FRONTEND=noninteractive apt-get purge -y drover-agent":              remove,
		"sh -c 'rm -rf /etc/drover'":                                                remove,
		"systemctl stop drover-agent && sleep 1 && systemctl start drover-agent":    "",
		"systemctl disable --now drover-agent; systemctl enable --now drover-agent": "",
		"systemctl stop nginx; systemctl status drover-agent":                       "",
		"echo systemctl stop drover-agent":                                          "",
		"# systemctl stop drover-agent":                                             "",
		"apt-get install -y --reinstall drover-agent":                               "",
	} {
		if got := Harm("shell", value.DictOf("cmd", script)); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}
