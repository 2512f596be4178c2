package width

import (
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

var (
	only        = flag.String("cases", "", "time only the cases whose FAMILY/NAME matches this `regexp`")
	withAnsible = flag.Bool("ansible", true, "time Ansible too")
	patience    = flag.Duration("patience", 2*time.Second, "the least `time` that Ansible gets for a large case; a usual one gets twice that")

	//go:embed inputs.sh
	inputsScript string
	//go:embed host.sh
	hostScript string
)

const serverAddress = "127.0.0.1:7412"

// rig is a booted host, and a controller with a server that share its network.
type rig struct {
	*testing.B
	host    *bootroot.Host
	network *bootroot.Network
}

func BenchmarkWidth(b *testing.B) {
	families := loadFamilies(b)
	if needEveryModule(b, families); b.Failed() {
		return
	}
	wanted, err := regexp.Compile(*only)
	must(b, err)
	r := newRig(b)
	table := table{out: os.Stdout, ansibleStart: r.ansibleStart()}
	table.heading()
	for _, f := range families {
		var rows []*row
		for _, c := range f.cases {
			if wanted.MatchString(f.name + "/" + c.Name) {
				rows = append(rows, r.timeDrover(f.name, c))
			}
		}
		if *withAnsible {
			r.timeAnsible(rows)
		}
		table.add(slices.DeleteFunc(rows, (*row).failed))
	}
	if len(table.rows) == 0 {
		b.Fatalf("no case that matches %q was timed", *only)
	}
	table.summary()
}

func newRig(b *testing.B) *rig {
	for _, program := range []string{"ansible-playbook", "ssh", "rsync", "git"} {
		testkit.NeedProgram(b, program)
	}
	network := bootroot.NewNetwork(b)
	network.WriteFile("cases/inputs.sh", inputsScript)
	host := network.Boot("h1", bootroot.Options{
		Packages: strings.Fields(`openssh-server python3 python3-apt python3-debian python3-pip python3-packaging python3-rpm
			createrepo-c cron dnf git gnupg iptables rpm rsync tzdata unzip zip`),
		Shared: map[string]string{"/cases": filepath.Join(network.Dir, "cases")},
	})
	host.InstallAgent()
	host.Enroll()
	host.Run(hostScript)
	r := &rig{B: b, host: host, network: network}
	r.admitAnsible()

	server := network.Command("drover", "serve", "--listen", serverAddress)
	must(b, server.Start())
	b.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	bootroot.Await(b, "the server", func() error {
		_, err := network.Try("drover run --enrolled h1 -m ping --server " + serverAddress)
		return err
	})
	return r
}

// timeDrover runs a case at each size, in each way.
func (r *rig) timeDrover(family string, c benchCase) *row {
	result := &row{family: family, benchCase: c}
	for _, size := range c.sizes() {
		s := &sample{size: size, leastPatience: *patience, dir: fmt.Sprintf("cases/%s-%s-%d", family, strings.ReplaceAll(c.Name, " ", "-"), size)}
		if c.Fragile {
			s.leastPatience = 2 * time.Minute
		} else if size == c.Size {
			s.leastPatience *= 2
		}
		result.samples = append(result.samples, s)
		script := fmt.Sprintf("set -e; N=%d; . \"$(dirname \"$0\")/../inputs.sh\"\n", size)
		r.network.WriteFile(s.dir+"/input.sh", script+c.Input)
		r.timed(s, "sh input.sh")
		if c.Command != "" {
			r.network.WriteFile(s.dir+"/prepare.sh", script+c.Prepare)
			r.timed(s, "sh prepare.sh")
			s.work, _ = r.timed(s, c.Command)
			s.walls = []time.Duration{s.work}
			continue
		}
		r.network.WriteFile(s.dir+"/prepare.sh", script+"rm -rf /w; mkdir /w; cd /w\n"+c.Prepare)
		r.network.WriteFile(s.dir+"/play.yml", asJSON(r, c.playbook(size)))
		r.network.WriteFile(s.dir+"/ansible.cfg", "") // The project that goes to the server ends here.
		args := "play --enrolled play.yml"
		var extraVars string
		if c.Expressions != nil {
			data := c.data(size)
			s.data = fmt.Sprint(size, slices.Sorted(maps.Keys(data)))
			r.network.WriteFile(s.dir+"/data.json", asJSON(r, data))
			extraVars = "@data.json"
			args += " -e " + extraVars
		}
		self, err := os.Executable()
		must(r, err)
		var printed string
		for _, command := range []string{"drover " + args, "drover " + args + " --server " + serverAddress, asClient + "=1 " + self + " " + extraVars} {
			r.host.Run("sh /" + s.dir + "/prepare.sh")
			var wall time.Duration
			wall, printed = r.timed(s, command)
			s.walls = append(s.walls, wall)
		}
		if err := s.readTasks(printed); err != nil {
			r.fail(s, "read the client's times", err, printed)
		}
	}
	return result
}

// inFolder makes a script run in a sample's folder, with its output in the controller's file "log".
func inFolder(s *sample, script string) string {
	return fmt.Sprintf("exec >log 2>&1; cd %s; export N=%d SERVER=%s\n%s", s.dir, s.size, serverAddress, script)
}

// timed gives a script's wall time, and the end of its output. If it fails, so does the sample.
func (r *rig) timed(s *sample, script string) (time.Duration, string) {
	start := time.Now()
	_, err := r.network.Try(inFolder(s, script))
	wall := time.Since(start)
	if err != nil {
		r.fail(s, script, err, r.logEnd())
	}
	return wall, r.logEnd()
}

// fail keeps a case out of the table, and makes the suite fail once the others have run.
func (r *rig) fail(s *sample, script string, err error, output string) {
	if !s.failed {
		fmt.Printf("FAILED: %s: %s: %v\n%s\n", s.dir, script, err, output)
	}
	s.failed = true
	r.Fail()
}

func (r *rig) logEnd() string {
	log, err := os.ReadFile(filepath.Join(r.network.Dir, "log"))
	must(r, err)
	return ending(string(log))
}

func ending(output string) string { return output[max(0, len(output)-4000):] }
