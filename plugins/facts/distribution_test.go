package facts

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each answer is what ansible-core 2.20 said with those files in /etc.
func TestRecordedDistributions(t *testing.T) {
	data, err := os.ReadFile("testdata/distributions.jsonl")
	if err != nil || len(data) == 0 {
		t.Fatal("no recorded cases: ", err)
	}
	for line := range bytes.Lines(data) {
		var c struct {
			ID   string
			Etc  map[string]string
			Want map[string]any
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		files := map[string]string{}
		for name, content := range c.Etc {
			files["etc/"+name] = content
		}
		got, _ := run(t, plant(t, files), collectors(), args{"gather_subset": "!all,!min,distribution", "filter": "ansible_*"})
		for name, want := range c.Want {
			if !cmp.Equal(got[name], want) {
				t.Errorf("%s: %s is %#v, want %#v", c.ID, name, got[name], want)
			}
		}
	}
}

func TestManagers(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"dnf5 systemd":    {"etc/os-release": "ID=fedora", "usr/bin/apt-get": "", "usr/bin/dnf5": "", "usr/bin/dnf": "-> dnf5", "proc/1/comm": "systemd"},
		"apt sysvinit":    {"etc/os-release": "ID=debian", "usr/bin/apt-get": "", "usr/bin/dnf": "", "proc/1/comm": "init", "etc/init.d/x": ""},
		"apk openrc":      {"etc/os-release": "ID=alpine", "sbin/apk": "", "sbin/openrc": "", "proc/1/comm": "init"},
		"zypper systemd":  {"etc/os-release": "ID=sles", "usr/bin/zypper": "", "proc/1/comm": "bash", "sbin/init": "-> /lib/systemd/systemd"},
		"unknown service": {},
	} {
		root := plant(t, files)
		if got := root.packageManager() + " " + root.serviceManager(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
