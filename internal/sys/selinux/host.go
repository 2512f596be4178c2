package selinux

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Enabled reports whether the host runs SELinux, enforcing or not.
func Enabled() bool { return enabled() }

var enabled = sync.OnceValue(func() bool { return unix.Access("/sys/fs/selinux/enforce", unix.F_OK) == nil })

var loaded struct {
	sync.Mutex
	state  string
	policy *Policy
}

// Current returns the host's policy. It is read again whenever its files change, as after semanage fcontext.
func Current() (*Policy, error) {
	path := "/etc/selinux/" + policyName() + "/contexts/files/file_contexts"
	var stamps []byte
	for _, ending := range policyFiles {
		if info, err := os.Stat(path + ending); err == nil {
			stamps = fmt.Appendln(stamps, path+ending, info.Size(), info.ModTime().UnixNano())
		}
	}
	state := path + string(stamps)
	loaded.Lock()
	defer loaded.Unlock()
	if state != loaded.state {
		policy, err := Load(path)
		if err != nil {
			return nil, fmt.Errorf("read the SELinux policy: %w", err)
		}
		loaded.state = state
		loaded.policy = policy
	}
	return loaded.policy, nil
}

func policyName() string {
	config, _ := os.ReadFile("/etc/selinux/config") // Without it, the default stands.
	name := "targeted"
	for line := range strings.Lines(string(config)) {
		if set, found := strings.CutPrefix(strings.TrimSpace(line), "SELINUXTYPE="); found {
			name = strings.TrimSpace(set)
		}
	}
	return name
}
