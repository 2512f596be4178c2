package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/relay"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	"github.com/drover-project/drover/tests/proc"
)

const (
	head = "- hosts: all\n  gather_facts: false\n  tasks:\n"
	play = "drover play -e dir=$PWD "
	// count leaves a line each time that it runs, and hold lasts until the test writes the file go.
	count = "    - shell: echo {{ inventory_hostname }} >> {{ dir }}/count\n"
	hold  = "    - shell: echo holding; until [ -e {{ dir }}/go ]; do sleep 0.02; done\n"
)

// rig is a lab of the hosts h1 and h2, and a server in a process of its own that is reached through a relay.
type rig struct {
	proc.Dir // Commands in it call the server as its admin.
	home     string
	address  string // The server's own.
	server   *proc.Process
	relay    *relay.Relay
}

func newRig(t testing.TB, settings string, files ...string) *rig {
	t.Helper()
	return newRigOf(t, 2, settings, files...)
}

// newRigOf is newRig with another number of hosts.
func newRigOf(t testing.TB, hosts int, settings string, files ...string) *rig {
	t.Helper()
	testkit.NeedIsolation(t)
	r := &rig{relay: relay.New(t, "127.0.0.1:1")}
	r.Dir, r.home = proc.NewDir(t, files...).Lab(fmt.Sprint("--hosts ", hosts))
	r.Dir = r.With("DROVER_SERVER=" + r.relay.Address())
	r.configure(settings)
	r.start()
	return r
}

func (r *rig) configure(settings string) {
	proc.Dir{T: r.T, Path: r.home}.Write("server.yml", settings)
}

func (r *rig) start(flags ...string) {
	r.server = r.Start("drover serve --listen 127.0.0.1:0 " + strings.Join(flags, " "))
	r.address = r.server.Await(`serving\t\{"address": "(\S+)"`)
	r.relay.Retarget(r.address)
}

// detach submits a playbook, and gives its job's id.
func (r *rig) detach(args string) string {
	r.T.Helper()
	return strings.TrimSpace(r.Run(0, play+"--detach "+args))
}

// holding returns once a job is in its hold task.
func (r *rig) holding(id string) *proc.Process {
	watch := r.Start("drover jobs watch " + id)
	watch.Await(`^\[h\d\] holding`)
	return watch
}

// as gives the folder with the certificate of somebody else.
func (r *rig) as(role, name string) proc.Dir {
	home := filepath.Join(r.T.TempDir(), name)
	r.Run(0, "drover issue "+name+" --role "+role+" --out - 2>/dev/null | DROVER_HOME="+home+" drover init --from -")
	return r.With("DROVER_HOME=" + home)
}

func (r *rig) admin() identity.Credentials {
	credentials, err := identity.Load(filepath.Join(r.home, "identity"))
	proc.Must(r.T, err)
	return credentials
}

func (r *rig) pin() string { return pin.Of(r.admin().OperatorCAs[0]) }

// dial calls the server with a certificate, or with none.
func (r *rig) dial(credentials identity.Credentials) *client.Client {
	return r.dialAt(r.relay.Address(), credentials)
}

func (r *rig) dialAt(address string, credentials identity.Credentials) *client.Client {
	c, err := client.Dial(client.Options{Address: address, Pins: []string{r.pin()}, Certificate: client.Certificate(credentials.Key, credentials.Chain)})
	proc.Must(r.T, err)
	r.T.Cleanup(func() { _ = c.Close() })
	return c
}

func inline(path, content string) *controllerv1.File {
	return &controllerv1.File{Path: []byte(path), Kind: &controllerv1.File_Content{Content: []byte(content)}}
}

func playRequest(playbook string) *controllerv1.SubmitRequest {
	return &controllerv1.SubmitRequest{Spec: &controllerv1.RunSpec{Playbooks: []string{playbook}}}
}

func runRequest(pattern, module, args string) *controllerv1.SubmitRequest {
	task := &controllerv1.AdHocTask{Pattern: pattern, Module: module, Args: args}
	return &controllerv1.SubmitRequest{Spec: &controllerv1.RunSpec{Task: task}}
}

// follow gives a job's live output, and its exit code.
func follow(ctx context.Context, c *client.Client, id string) (string, int32, error) {
	var output strings.Builder
	end, err := c.Watch(ctx, &controllerv1.WatchRequest{JobId: id}, func(e *eventsv1.Event) { output.Write(e.GetOutput().GetData()) })
	return output.String(), end.GetExitCode(), err
}

// retriesGetOneJob sends one request many times, spread so that some are under way when the first makes its job.
// It gives that job's id, once it has ended.
func retriesGetOneJob(t *testing.T, c *client.Client, request func(context.Context, *client.Client) (*controllerv1.Job, error)) string {
	ctx := testkit.Context(t)
	var callers sync.WaitGroup
	ids := make([]string, 32)
	for i := range ids {
		callers.Go(func() {
			time.Sleep(time.Duration(i) * 100 * time.Microsecond)
			job, err := request(ctx, c)
			if err != nil {
				t.Error(err)
			}
			ids[i] = job.GetId()
		})
	}
	callers.Wait()
	if ids = slices.Compact(ids); len(ids) != 1 {
		t.Fatalf("one request key gave the jobs %q", ids)
	}
	_, _, err := follow(ctx, c, ids[0])
	proc.Must(t, err)
	return ids[0]
}

// gone says whether a path comes to exist no longer.
func gone(path string) bool {
	return proc.Eventually(func() bool { _, err := os.Stat(path); return err != nil })
}

// reload gives the server new rules, and returns once they hold.
func (r *rig) reload(settings string) {
	r.T.Helper()
	const said = "rules read again"
	before := strings.Count(r.server.Output(), said)
	r.configure(settings)
	r.server.Signal(syscall.SIGHUP)
	r.server.Await(fmt.Sprintf(`(?s)(?:%s.*){%d}`, said, before+1))
}
