// Package lab runs real agents on this machine, under throw-away CAs.
package lab

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/worker"
)

const (
	// MaxHosts bounds a slip of the finger: each host is a process or more.
	MaxHosts = 2000
	// stopTime is how long an agent has to end its tasks before it is killed.
	stopTime    = 15 * time.Second
	startAtOnce = 16
)

// ParseHosts reads a count, which stands for h1, h2, ..., or names with commas between them.
func ParseHosts(spec string) ([]string, error) {
	var names []string
	if n, err := strconv.Atoi(strings.TrimSpace(spec)); err == nil || errors.Is(err, strconv.ErrRange) {
		if n < 1 || n > MaxHosts {
			return nil, fmt.Errorf("a lab has 1 to %d hosts, not %s", MaxHosts, spec)
		}
		for i := range n {
			names = append(names, "h"+strconv.Itoa(i+1))
		}
		return names, nil
	}
	for name := range strings.SplitSeq(spec, ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if err := identity.ValidateName(name); err != nil {
			return nil, err
		}
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("the host %q is named twice", name)
		}
		if names = append(names, name); len(names) > MaxHosts {
			return nil, fmt.Errorf("a lab has at most %d hosts", MaxHosts)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("name the lab's hosts, as in --hosts web1,web2, or count them, as in --hosts 3")
	}
	return names, nil
}

// Options says what a lab holds.
type Options struct {
	Hosts []string
	// Program is the executable that serves as each agent.
	Program string
	// AgentArgs are more flags for each agent.
	AgentArgs []string
}

// Lab is a set of running agents, and a home that reaches them.
type Lab struct {
	dir    string
	agents []*agent
}

type agent struct {
	host        home.Host
	certificate *x509.Certificate
	cmd         *exec.Cmd
	link        *worker.Link
}

// Start returns once every agent is serving. After an error, nothing is left.
func Start(options Options) (*Lab, error) {
	dir, err := os.MkdirTemp("", "drover-lab-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	l := &Lab{dir: dir}
	if err := l.start(options); err != nil {
		return nil, errors.Join(err, l.Stop())
	}
	return l, nil
}

func (l *Lab) start(options Options) error {
	cas, err := identity.NewCAs("lab", time.Now())
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(startAtOnce)
	for i, name := range options.Hosts {
		a := &agent{host: home.Host{Name: name, Address: "127.0.0.1"}}
		l.agents = append(l.agents, a)
		group.Go(func() error {
			if err := a.start(filepath.Join(l.dir, strconv.Itoa(i+1)), cas, options); err != nil {
				return fmt.Errorf("start the lab host %s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return l.writeHome(cas)
}

func mint(cas *identity.CAs, role identity.Role, name string) (identity.Credentials, error) {
	return cas.Mint(identity.Grant{ID: identity.ID{Role: role, Name: name}, Life: ca.DefaultLife(role)}, time.Now())
}

func (a *agent) start(dir string, cas *identity.CAs, options Options) error {
	credentials, err := mint(cas, identity.RoleAgent, a.host.Name)
	if err != nil {
		return err
	}
	a.certificate = credentials.Chain[0]
	identityDir := filepath.Join(dir, "identity")
	if err := credentials.SaveWith(identityDir, os.WriteFile); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "agent.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	listener, address, err := worker.Listen(a.host.Address + ":0")
	if err != nil {
		return err
	}
	defer listener.Close()
	a.host.Port = address.Port
	args := []string{worker.Mode, "--" + worker.LabFlag, "--config", os.DevNull, "--identity-dir", identityDir, "--state-dir", dir}
	cmd := exec.Command(options.Program, append(args, options.AgentArgs...)...)
	cmd.Stderr = log
	if a.link, err = worker.Start(cmd, listener); err != nil {
		return err
	}
	a.cmd = cmd
	if err := a.link.AwaitReady(); err != nil {
		if said, _ := os.ReadFile(log.Name()); len(said) > 0 {
			return fmt.Errorf("%w: %s", err, bytes.TrimSpace(said))
		}
		return err
	}
	return nil
}

func (l *Lab) writeHome(cas *identity.CAs) error {
	controller, err := mint(cas, identity.RoleAdmin, "lab")
	if err != nil {
		return err
	}
	issued := slices.Clone(controller.Chain)
	var hosts []home.Host
	for _, a := range l.agents {
		hosts, issued = append(hosts, a.host), append(issued, a.certificate)
	}
	if err := home.CreateLab(l.Home(), controller, hosts); err != nil {
		return err
	}
	return ca.CreateThrowAway(home.CADir(l.Home()), cas, issued)
}

// Home is the DROVER_HOME that reaches the lab's hosts.
func (l *Lab) Home() string { return filepath.Join(l.dir, "home") }

// Environ is environ, pointed at the lab and away from any real CA or server.
func (l *Lab) Environ(environ []string) []string {
	environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == home.EnvVar || name == home.CAEnvVar || name == home.ServerEnvVar
	})
	return append(environ, home.EnvVar+"="+l.Home())
}

// Stop ends the agents and their tasks, and removes the lab's files.
func (l *Lab) Stop() error {
	var stopping sync.WaitGroup
	for _, a := range l.agents {
		if a.cmd != nil {
			stopping.Go(a.stop)
		}
	}
	stopping.Wait()
	return os.RemoveAll(l.dir)
}

func (a *agent) stop() {
	a.link.Close()
	kill := time.AfterFunc(stopTime, func() { _ = a.cmd.Process.Kill() })
	defer kill.Stop()
	_ = a.cmd.Wait() // The command may have killed this agent on purpose.
}
