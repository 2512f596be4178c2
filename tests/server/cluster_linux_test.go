package server

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/tests/proc"
)

// cluster is a lab of the hosts h1 and h2, and a database for its replicas.
type cluster struct {
	proc.Dir
	db       *testkit.Postgres
	settings string
}

func newCluster(t *testing.T, settings string, files ...string) *cluster {
	t.Helper()
	t.Parallel()
	return newClusterOf(t, 2, settings, files...)
}

// newClusterOf is newCluster with another number of hosts.
func newClusterOf(t testing.TB, hosts int, settings string, files ...string) *cluster {
	t.Helper()
	testkit.NeedIsolation(t)
	c := &cluster{db: testkit.NewPostgres(t), settings: settings}
	c.Dir, _ = proc.NewDir(t, files...).Lab(fmt.Sprint("--hosts ", hosts))
	return c
}

// prepare makes a replica with its own copy of the home, as on another machine.
func (c *cluster) prepare() *rig {
	r := &rig{home: filepath.Join(c.T.TempDir(), "home"), relay: relay.New(c.T, "127.0.0.1:1")}
	c.Run(0, "cp -a $DROVER_HOME "+r.home)
	r.Dir = c.With("DROVER_HOME="+r.home, "DROVER_SERVER="+r.relay.Address(), "DROVER_DATABASE_URL="+c.db.URL)
	r.configure(c.settings)
	return r
}

func (c *cluster) replica() *rig {
	r := c.prepare()
	r.start()
	return r
}

// freeze stops a server, and with jobs its jobs' processes too, as when a machine is suspended.
func (r *rig) freeze(jobs bool) (wake func()) {
	r.server.Signal(syscall.SIGSTOP)
	pids := []string{fmt.Sprint(r.server.Process.Pid)}
	if jobs {
		pids = append(pids, strings.Fields(r.Run(0, "cat /proc/"+pids[0]+"/task/*/children"))...)
		r.Run(0, "kill -STOP "+strings.Join(pids, " "))
	}
	woken := false
	wake = func() {
		if !woken {
			woken = true
			proc.Must(r.T, r.Command("kill -CONT "+strings.Join(pids, " ")).Run())
		}
	}
	r.T.Cleanup(wake)
	return wake
}

// until runs a command again and again, until its output holds a text.
func until(d proc.Dir, line, text string) {
	d.T.Helper()
	var out []byte
	if !proc.Eventually(func() bool { out, _ = d.Command(line).CombinedOutput(); return strings.Contains(string(out), text) }) {
		d.T.Fatalf("%s never printed %q:\n%s", line, text, out)
	}
}
