// Package home is the controller's own folder, DROVER_HOME: its credentials and the hosts that it knows.
package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	// EnvVar names the folder.
	EnvVar = "DROVER_HOME"
	// CAEnvVar names the CA folder, if it is kept apart from the home.
	CAEnvVar = "DROVER_CA_DIR"
	// ServerEnvVar names the server.
	ServerEnvVar = "DROVER_SERVER"

	stateFile     = "home.json"
	formatVersion = 1
)

// Host is an enrolled agent.
type Host struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"` // Empty means the name.
	Port    int    `json:"port"`
	// Via names the host whose agent relays to this one.
	Via string `json:"via,omitempty"`
	// Server is the address that its agent dials. It then has no port of its own.
	Server string `json:"server,omitempty"`
	// OnlyRelay marks a host that this controller may not use, and knows only as the way to others.
	OnlyRelay bool `json:"only_relay,omitempty"`
}

type state struct {
	Version int    `json:"version"`
	Lab     bool   `json:"lab,omitempty"`
	Hosts   []Host `json:"hosts"`
}

// Home is the folder as it was when opened. Its reading methods are safe for concurrent use.
type Home struct {
	dir      string
	state    state
	index    map[string]int
	usable   []Host
	nameAt   map[string]string // By address. It is empty for one that several hosts have.
	identity func() (*identity.Store, error)
}

// Dir gives DROVER_HOME, or else ~/.drover.
func Dir() string {
	if dir := os.Getenv(EnvVar); dir != "" {
		return dir
	}
	user, err := os.UserHomeDir()
	if err != nil {
		user = "/nonexistent" // Never the working folder, which may be someone else's project.
	}
	return filepath.Join(user, ".drover")
}

// CADir gives the place of the CA folder in the home at dir.
func CADir(dir string) string { return filepath.Join(dir, "ca") }

// Open reads the folder. A missing one is a home with no hosts and no credentials.
func Open(dir string) (*Home, error) {
	h := &Home{dir: dir}
	h.identity = sync.OnceValues(h.openIdentity)
	return h, h.read()
}

func (h *Home) read() error {
	path := filepath.Join(h.dir, stateFile)
	h.state = state{Version: formatVersion}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &h.state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if h.state.Version != formatVersion {
		return fmt.Errorf("%s has format version %d, and this drover reads version %d; upgrade drover", path, h.state.Version, formatVersion)
	}
	h.reindex()
	return nil
}

func (h *Home) reindex() {
	h.index = make(map[string]int, len(h.state.Hosts))
	h.nameAt = make(map[string]string, len(h.state.Hosts))
	h.usable = nil
	for i, host := range h.state.Hosts {
		h.index[host.Name] = i
		if _, shared := h.nameAt[host.Address]; shared {
			h.nameAt[host.Address] = ""
		} else {
			h.nameAt[host.Address] = host.Name
		}
		if !host.OnlyRelay {
			h.usable = append(h.usable, host)
		}
	}
}

// Path gives the folder.
func (h *Home) Path() string { return h.dir }

// IdentityDir gives the folder of the controller's credentials.
func (h *Home) IdentityDir() string { return filepath.Join(h.dir, "identity") }

// Identity gives the controller's credentials. It opens no CA key.
func (h *Home) Identity() (*identity.Store, error) { return h.identity() }

func (h *Home) openIdentity() (*identity.Store, error) {
	store, err := identity.Open(h.IdentityDir())
	if errors.Is(err, identity.ErrNoCredentials) {
		return nil, fmt.Errorf("this controller has %w; run `drover init`, set %s to a folder that it made, or try things out with `drover lab`", err, EnvVar)
	}
	return store, err
}

// IsLab reports whether `drover lab` made the folder.
func (h *Home) IsLab() bool { return h.state.Lab }

// Hosts lists the known hosts in the order of their enrolment. The caller must not change it.
func (h *Home) Hosts() []Host { return h.usable }

// HostsFor lists the known hosts that a controller with those limits may use, and the relays on the way to them.
func (h *Home) HostsFor(limits identity.Limits) []Host {
	hosts := slices.DeleteFunc(slices.Clone(h.Hosts()), func(host Host) bool { return !limits.AllowsHost(host.Name) })
	listed := map[string]bool{}
	for _, host := range hosts {
		listed[host.Name] = true
	}
	for i := 0; i < len(hosts); i++ {
		if relay, ok := h.Host(hosts[i].Via); ok && !listed[relay.Name] {
			listed[relay.Name] = true
			relay.OnlyRelay = true
			hosts = append(hosts, relay)
		}
	}
	return hosts
}

// Host finds a known host by its agent's name.
func (h *Home) Host(name string) (Host, bool) {
	i, ok := h.index[name]
	if !ok {
		return Host{}, false
	}
	return h.state.Hosts[i], true
}

// Remember adds hosts, or replaces those of the same names.
func (h *Home) Remember(hosts ...Host) error {
	return h.edit(func() {
		for _, host := range hosts {
			if i, ok := h.index[host.Name]; ok {
				h.state.Hosts[i] = host
			} else {
				h.index[host.Name] = len(h.state.Hosts)
				h.state.Hosts = append(h.state.Hosts, host)
			}
		}
	})
}

// Forget removes hosts.
func (h *Home) Forget(names ...string) error {
	return h.edit(func() {
		h.state.Hosts = slices.DeleteFunc(h.state.Hosts, func(host Host) bool { return slices.Contains(names, host.Name) })
	})
}

// edit reads the file afresh under a lock, since a playbook may run many `drover issue` at once.
func (h *Home) edit(change func()) error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	unlock, err := safefile.Lock(h.dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := h.read(); err != nil {
		return err
	}
	change()
	h.reindex()
	return h.write(safefile.Write)
}

func (h *Home) write(write identity.WriteFunc) error {
	text, err := json.MarshalIndent(h.state, "", "  ")
	if err != nil {
		return err
	}
	return write(filepath.Join(h.dir, stateFile), append(text, '\n'), 0o644)
}

// CreateLab fills dir as the home of a lab. Nothing is synced, since nothing will be kept.
func CreateLab(dir string, controller identity.Credentials, hosts []Host) error {
	h := &Home{dir: dir, state: state{Version: formatVersion, Lab: true, Hosts: hosts}}
	if err := controller.SaveWith(h.IdentityDir(), os.WriteFile); err != nil {
		return err
	}
	return h.write(os.WriteFile)
}
