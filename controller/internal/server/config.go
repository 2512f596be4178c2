package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/web"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/duration"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
)

// ConfigFile is the name of a server's settings in its home.
const ConfigFile = "server.yml"

// Config is a server's settings.
type Config struct {
	Listen string `yaml:"listen"`
	// PeerAddress is where other replicas reach this one's port.
	PeerAddress string `yaml:"peer_address"`
	// Names go in the server's certificate, for clients that check a host name.
	Names         []string          `yaml:"names"`
	MetricsListen string            `yaml:"metrics_listen"`
	Rules         []access.Rule     `yaml:"rules"`
	Projects      []projects.Config `yaml:"projects"`
	Web           web.Config        `yaml:"web"`

	Notifications notify.Notifications `yaml:"notifications"`

	MaxJobs       int      `yaml:"max_jobs"`
	Retention     Duration `yaml:"retention"`
	ShutdownGrace Duration `yaml:"shutdown_grace"`
	Lease         Duration `yaml:"lease"`

	WorkDir      string   `yaml:"work_dir"`
	FirstJobUID  int      `yaml:"first_job_uid"`
	JobReadPaths []string `yaml:"job_read_paths"`
	JobMemory    Size     `yaml:"job_memory"`
	JobProcesses int      `yaml:"job_processes"`
	JobDisk      Size     `yaml:"job_disk"`
	JobCache     Size     `yaml:"job_cache"`

	HostCheckInterval   Duration `yaml:"host_check_interval"`
	HostCertificateLife Duration `yaml:"host_certificate_life"`
}

// jobUIDs is the length of the range that starts at FirstJobUID. By default that is
// the one which systemd's table of uids leaves unused.
const jobUIDs = 600

// minJobProcesses leaves room for a job's own process, its helpers and a command.
const minJobProcesses = 16

// DefaultConfig denies everybody but admins.
func DefaultConfig() Config {
	return Config{
		Listen: ":" + strconv.Itoa(pin.DefaultPort), MaxJobs: 32, WorkDir: "/tmp", FirstJobUID: 60578,
		JobMemory: 4 * humanize.GiByte, JobProcesses: 1024, JobDisk: 16 * humanize.GiByte, JobCache: 512 * humanize.MiByte,
		Retention: Duration(90 * duration.Day), ShutdownGrace: Duration(30 * time.Second), Lease: Duration(45 * time.Second),
		HostCheckInterval: Duration(5 * time.Minute), HostCertificateLife: Duration(ca.DefaultLife(identity.RoleAgent)),
	}
}

// Duration is written as 90d, 12h or 30s.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := duration.Parse(string(text))
	*d = Duration(parsed)
	return err
}

// UnmarshalYAML refuses a bare number, which the library would take for nanoseconds.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error { return d.UnmarshalText([]byte(node.Value)) }

// Size is a number of bytes, written as 512MiB or 4GiB.
type Size uint64

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	size, err := humanize.ParseBytes(node.Value)
	if err != nil || size < humanize.MiByte || size > humanize.PiByte {
		return fmt.Errorf("write a size from 1MiB to 1PiB, such as 512MiB or 4GiB, not %q", node.Value)
	}
	*s = Size(size)
	return nil
}

// LoadConfig reads the file at path over the defaults. An unknown key is an error.
// The file may refer to labProjects, which the caller is about to add.
func LoadConfig(path string, labProjects ...string) (Config, error) {
	config := DefaultConfig()
	text, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	decoder.KnownFields(true)
	if err := decoder.Decode(&config); err != nil && !errors.Is(err, io.EOF) {
		return config, &diag.Error{Pos: diag.Pos{File: path}, Err: diag.ExplainYAML(err, text), Hint: "docs/server.md lists the settings"}
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return config, diag.Errorf(diag.Pos{File: path}, "the settings must be one YAML document; remove the --- between its parts")
	}
	var places struct{ Rules, Projects []yaml.Node }
	if yaml.Unmarshal(text, &places) != nil || len(places.Rules) != len(config.Rules) {
		return config, diag.Errorf(diag.Pos{File: path}, "one of the rules is empty; give it a name and actions, or remove it")
	}
	problems := []error{diag.At(diag.Pos{File: path}, config.validate()), diag.At(diag.Pos{File: path}, config.Web.Validate(config.Rules))}
	for i, rule := range config.Rules {
		problems = append(problems, diag.At(diag.Pos{File: path, Line: places.Rules[i].Line, Col: places.Rules[i].Column}, rule.Validate(config.Rules)))
	}
	names := append(config.projectNames(), labProjects...)
	problems = append(problems, config.validateProjects(path, names, places.Projects, places.Rules)...)
	problems = append(problems, diag.At(diag.Pos{File: path}, config.Notifications.Validate(names)))
	return config, errors.Join(problems...)
}

func (c Config) validate() error {
	if _, _, err := net.SplitHostPort(c.PeerAddress); err != nil && c.PeerAddress != "" {
		return errors.New("peer_address must be HOST:PORT")
	}
	switch second := Duration(time.Second); {
	case c.MaxJobs < 1 || c.MaxJobs > jobUIDs/2:
		return fmt.Errorf("max_jobs must be from 1 to %d", jobUIDs/2)
	case c.JobProcesses < minJobProcesses:
		return fmt.Errorf("job_processes must be %d or more", minJobProcesses)
	case c.FirstJobUID < 1000:
		return errors.New("first_job_uid must be 1000 or more")
	case !filepath.IsAbs(c.WorkDir):
		return errors.New("work_dir must be an absolute path")
	case min(c.Retention, c.Lease, c.HostCheckInterval) < second:
		return errors.New("retention, lease and host_check_interval must each be 1s or more")
	case c.HostCertificateLife < 4*c.HostCheckInterval:
		return errors.New("host_certificate_life must be at least four times host_check_interval, or hosts would expire between checks")
	}
	return nil
}
