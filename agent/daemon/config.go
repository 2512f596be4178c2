package daemon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"
	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/agent/internal/policy"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/identity"
)

const defaultConfigFile = "/etc/drover/agent.yml"

// config is the configuration file. A flag of the same name overrides each setting but the policy.
type config struct {
	Listen      string        `yaml:"listen"`
	DialOutTo   string        `yaml:"dial_out_to"`
	RelayTo     []string      `yaml:"relay_to"`
	IdentityDir string        `yaml:"identity_dir"`
	StateDir    string        `yaml:"state_dir"`
	PluginDir   string        `yaml:"plugin_dir"`
	AuditLog    string        `yaml:"audit_log"`
	DefaultUser string        `yaml:"default_user"`
	Lease       time.Duration `yaml:"lease"`
	LogLevel    string        `yaml:"log_level"`
	Policy      policy.Policy `yaml:"policy"`

	recorded reachRecord
}

// register gives c its defaults, and binds flags to it.
func (c *config) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.Listen, "listen", ":"+strconv.Itoa(identity.DefaultPort), "the `address` to listen on")
	flags.StringVar(&c.DialOutTo, "dial-out-to", "", "open no port, and hold a tunnel to the server at this `address`")
	flags.Var(&listFlag{values: &c.RelayTo}, "relay-to", "connect controllers to the agents in this `network`, as CIDR or CIDR:PORT (default none)")
	flags.StringVar(&c.IdentityDir, "identity-dir", "/etc/drover/identity", "the `folder` of this host's key and certificates")
	flags.StringVar(&c.StateDir, "state-dir", "/var/lib/drover", "the `folder` for the results of background jobs")
	flags.StringVar(&c.PluginDir, "plugin-dir", "/usr/lib/drover/plugins", "the `folder` of third-party plugins")
	flags.StringVar(&c.AuditLog, "audit-log", "", "the `file` that records who ran what (default audit.jsonl in the state folder)")
	flags.StringVar(&c.DefaultUser, "default-user", "", "the `user` of tasks that name none (default the one that enrolment recorded)")
	flags.DurationVar(&c.Lease, "lease", agent.DefaultLease, "how long a task goes on with no controller attached")
	flags.StringVar(&c.LogLevel, "log-level", "info", "debug, info, warn or error")
}

// settings is where a config comes from: a file, and flags over it.
type settings struct {
	file  string
	flags *pflag.FlagSet
}

func newSettings(flags *pflag.FlagSet) *settings {
	s := &settings{flags: flags}
	flags.StringVar(&s.file, "config", defaultConfigFile, "the configuration `file`")
	new(config).register(flags)
	return s
}

// args repeats the flags that were given.
func (s *settings) args() []string {
	var args []string
	s.flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// load reads the file afresh.
func (s *settings) load() (*config, error) {
	c := &config{}
	bound := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.register(bound)
	text, err := os.ReadFile(s.file)
	if err != nil && (s.flags.Changed("config") || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if err := c.parse(text, filepath.Dir(s.file)); err != nil {
		return nil, fmt.Errorf("%s: %w", s.file, diag.ExplainYAML(err, text))
	}
	bound.VisitAll(func(f *pflag.Flag) {
		if given := s.flags.Lookup(f.Name); given.Changed {
			_ = f.Value.Set(given.Value.String()) // It has been parsed once.
		}
	})
	if err := c.validate(); err != nil {
		return nil, err
	}
	c.AuditLog = cmp.Or(c.AuditLog, filepath.Join(c.StateDir, "audit.jsonl"))
	for _, path := range c.paths() {
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	if err := c.readReach(); err != nil {
		return nil, err
	}
	if c.DefaultUser == "" {
		if c.DefaultUser, err = enrolledUser(c.IdentityDir); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *config) paths() []*string {
	return []*string{&c.IdentityDir, &c.StateDir, &c.PluginDir, &c.AuditLog}
}

// parse reads text over c. Its paths start from dir.
func (c *config) parse(text []byte, dir string) error {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return errors.New("there is more than one YAML document")
	}
	top := document.Content[0]
	if top.ShortTag() == "!!null" {
		return nil
	}
	if err := checkShape(top, reflect.TypeFor[config](), "the file"); err != nil {
		return err
	}
	if err := top.Decode(c); err != nil {
		return err
	}
	for _, path := range c.paths() {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return c.validate()
}

func (c *config) validate() error {
	_, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("listen is %q, and must be ADDRESS:PORT or :PORT, with a port up to 65535", c.Listen)
	}
	if c.IdentityDir == "" || c.StateDir == "" || c.PluginDir == "" {
		return errors.New("identity_dir, state_dir and plugin_dir can't be empty")
	}
	if c.Lease < time.Second {
		return fmt.Errorf("lease is %v, and must be at least 1s", c.Lease)
	}
	if _, err := zapcore.ParseLevel(c.LogLevel); err != nil {
		return fmt.Errorf("log_level is %q, and must be debug, info, warn or error", c.LogLevel)
	}
	return errors.Join(c.validateReach(), c.Policy.Validate())
}
