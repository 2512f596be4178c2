package projects

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/internal/duration"
)

const (
	defaultPoll = time.Minute
	// never is the poll of a project that only a webhook or a caller syncs.
	never = "off"
)

// Config is a project's settings in server.yml.
type Config struct {
	Name   string `yaml:"name"`
	Git    string `yaml:"git"`
	Branch string `yaml:"branch"`
	// KnownHosts has lines for ssh, besides those of /etc/ssh/ssh_known_hosts.
	KnownHosts string `yaml:"known_hosts"`
	Poll       string `yaml:"poll"`
	// LaunchWhenUnreachable lets jobs run at the last good commit while the repository can't be fetched.
	LaunchWhenUnreachable bool `yaml:"launch_when_unreachable"`

	access.Reach `yaml:",inline"`
}

// source changes whenever what was fetched no longer counts.
func (c Config) source() string { return c.Git + " " + c.Branch }

func defaultPorts() map[string]uint16 {
	return map[string]uint16{"https": 443, "http": 80, "ssh": 22, "git": 9418}
}

// Validate says what is wrong with a project, given all of them.
func (c Config) Validate(all []Config) error {
	if err := saved.CheckName(c.Name); err != nil {
		return fmt.Errorf("a project needs a name: %w", err)
	}
	others := slices.DeleteFunc(slices.Clone(all), func(other Config) bool { return other.Name != c.Name })
	_, pollErr := c.pollInterval()
	switch {
	case len(others) > 1:
		return fmt.Errorf("another project is named %q", c.Name)
	case pollErr != nil:
		return pollErr
	case strings.HasPrefix(c.Branch, "-") || strings.ContainsAny(c.Branch, " \t\n~^:?*[\\"):
		return fmt.Errorf("%q is not the name of a branch or tag", c.Branch)
	}
	return cmp.Or(c.validateGit(), c.Reach.Validate())
}

func (c Config) validateGit() error {
	address, err := c.address()
	if err != nil {
		return err
	}
	_, hasPassword := address.User.Password()
	switch {
	case hasPassword || isToken(address.User.Username()):
		return fmt.Errorf("git must hold no password or token, since errors show the address; store it with: drover secrets set %s/%s", c.Name, GitToken)
	case (address.Scheme == "http" || address.Scheme == "git") && len(loopbacksOf(address)) == 0:
		return fmt.Errorf("anybody on the way could change what %s:// fetches, which runs on your hosts; use https or ssh", address.Scheme)
	}
	return nil
}

// isToken knows those of GitHub and GitLab, which people often write in the place of a user's name.
func isToken(user string) bool {
	return regexp.MustCompile(`^(gh[opsu]_|github_pat_|gl(pat|dt)-)`).MatchString(user)
}

// address reads each of the ways in which git names a repository.
func (c Config) address() (*url.URL, error) {
	if filepath.IsAbs(c.Git) {
		return &url.URL{Scheme: "file", Path: c.Git}, nil
	}
	text := c.Git
	if short := regexp.MustCompile(`^(\w[\w.@-]*):([^:].*)$`).FindStringSubmatch(text); short != nil && !strings.Contains(text, "://") {
		text = "ssh://" + short[1] + "/" + short[2]
	}
	address, err := url.Parse(text)
	if err == nil && (address.Scheme == "file" && address.Host == "" || defaultPorts()[address.Scheme] != 0 && address.Host != "") {
		return address, nil
	}
	return nil, errors.New("git must be an https:// or ssh:// address, USER@HOST:PATH, or an absolute path")
}

// loopbacksOf gives the places at which an address is on this machine, if it is.
func loopbacksOf(address *url.URL) (places []string) {
	hosts := []string{address.Hostname()}
	if hosts[0] == "localhost" {
		hosts = []string{"127.0.0.1", "::1"}
	}
	port, _ := strconv.ParseUint(address.Port(), 10, 16) // Without one, the scheme's.
	for _, host := range hosts {
		if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
			places = append(places, netip.AddrPortFrom(ip, cmp.Or(uint16(port), defaultPorts()[address.Scheme])).String())
		}
	}
	return places
}

// pollInterval is 0 for a project that is not polled.
func (c Config) pollInterval() (time.Duration, error) {
	switch c.Poll {
	case "":
		return defaultPoll, nil
	case never:
		return 0, nil
	}
	interval, err := duration.Parse(c.Poll)
	if err != nil || interval < time.Second {
		return 0, fmt.Errorf("poll is a time of 1s or more, such as 5m, or %s; not %q", never, c.Poll)
	}
	return interval, nil
}
