// Package notify tells webhooks of what happens to saved jobs.
package notify

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/standardwebhooks"
	"github.com/drover-project/drover/internal/py/pyglob"
)

// Event is something that a notification can be for.
type Event string

// The events.
const (
	Failure  Event = "failure"
	Recovery Event = "recovery"
	Drift    Event = "drift"
	Approval Event = "approval"
)

const (
	formatJSON, formatSlack = "json", "slack"
	// minKeySize is that of Standard Webhooks.
	minKeySize = 24
)

// Notification is one webhook, as server.yml has it.
type Notification struct {
	Name string `yaml:"name"`
	// Jobs are shell patterns for PROJECT/JOB. Without Jobs or Events, it is for all.
	Jobs   []string `yaml:"jobs"`
	Events []Event  `yaml:"events"`
	Format string   `yaml:"format"`
	// The files are read for each delivery, so they can be changed with no restart.
	URLFile string `yaml:"url_file"`
	KeyFile string `yaml:"key_file"`
}

// Notifications is all that a server has.
type Notifications []Notification

// Validate checks the settings, and not the files that they name.
func (all Notifications) Validate(projects []string) error {
	var faults []error
	for i, n := range all {
		err := n.validate(projects)
		if err == nil && slices.ContainsFunc(all[:i], func(other Notification) bool { return other.Name == n.Name }) {
			err = errors.New("another has the same name")
		}
		faults = append(faults, n.place(err))
	}
	return errors.Join(faults...)
}

func (n Notification) place(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("notifications: %s: %w", cmp.Or(n.Name, "one with no name"), err)
}

func (n Notification) validate(projects []string) error {
	events := []Event{Failure, Recovery, Drift, Approval}
	switch {
	case !slices.Contains([]string{"", formatJSON, formatSlack}, n.Format):
		return fmt.Errorf("format is json or slack, not %q", n.Format)
	case n.URLFile == "":
		return errors.New("put the webhook's URL in a file that only the server can read, and name that with url_file")
	case n.KeyFile == "" && n.Format != formatSlack:
		return errors.New("it needs a key_file to sign with; make one with `echo whsec_$(openssl rand -base64 32)`")
	case n.Jobs != nil && len(n.Jobs) == 0, n.Events != nil && len(n.Events) == 0:
		return errors.New("an empty list of jobs or events would send nothing; leave the key out for all")
	}
	for _, event := range n.Events {
		if !slices.Contains(events, event) {
			return fmt.Errorf("there is no event %q; the events are %v", event, events)
		}
	}
	for _, pattern := range n.Jobs {
		project, _, named := strings.Cut(pattern, "/")
		known := slices.ContainsFunc(projects, func(name string) bool { return pyglob.Match(project, name) })
		if pattern != "*" && (!named || !known) {
			return fmt.Errorf("%q matches no saved job; write PROJECT/JOB or PROJECT/*, with one of the projects %v", pattern, projects)
		}
	}
	return saved.CheckName(n.Name)
}

// CheckFiles says which of the files can't be used.
func (all Notifications) CheckFiles() error {
	var faults []error
	for _, n := range all {
		_, urlErr := n.url()
		_, keyErr := n.key()
		faults = append(faults, n.place(urlErr), n.place(keyErr))
	}
	return errors.Join(faults...)
}

// Files are those that no job may read.
func (all Notifications) Files() (paths []string) {
	for _, n := range all {
		paths = append(paths, n.URLFile, n.KeyFile)
	}
	return paths
}

func (n Notification) wants(m Message) bool {
	matches := func(pattern string) bool { return pyglob.Match(pattern, m.SavedJob) }
	return (n.Jobs == nil || slices.ContainsFunc(n.Jobs, matches)) && (n.Events == nil || slices.Contains(n.Events, m.Event))
}

// readSecret's error does not quote path, which may be the secret itself, put there by mistake.
func readSecret(setting, path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s must name a file that the server can read: %w", setting, errors.Unwrap(err))
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), nil
}

func (n Notification) url() (string, error) {
	text, err := readSecret("url_file", n.URLFile)
	if err != nil {
		return "", err
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "https" && (address.Scheme != "http" || !isLoopback(address.Hostname())) {
		return "", fmt.Errorf("%s must hold one https:// URL, or an http:// one on loopback", n.URLFile)
	}
	return text, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// key is nil if deliveries are not signed.
func (n Notification) key() ([]byte, error) {
	if n.KeyFile == "" {
		return nil, nil
	}
	text, err := readSecret("key_file", n.KeyFile)
	if err != nil {
		return nil, err
	}
	key := standardwebhooks.ParseKey(text)
	if len(key) < minKeySize {
		return nil, fmt.Errorf("%s must hold %s and then %d or more bytes in base64; make it with `echo whsec_$(openssl rand -base64 32)`",
			n.KeyFile, standardwebhooks.KeyPrefix, minKeySize)
	}
	return key, nil
}
