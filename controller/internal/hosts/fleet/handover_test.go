package fleet_test

import (
	"net"
	"testing"
	"time"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/testkit/relay"
)

func TestNewAgentServesWhileTheOldOneDrains(t *testing.T) {
	t.Parallel()
	h := &host{site: newSite(t, fleet.Options{}), dir: t.TempDir(), relay: relay.New(t, "")}
	h.target = remote.Target{AgentName: "h1", Address: h.relay.Address(), Retries: -1}
	serve := func() (*agent.Server, <-chan error) {
		server, err := agent.New(agent.Config{Identity: h.cas.Agent("h1"), StateDir: h.path("state")})
		check(t, err)
		t.Cleanup(server.Close)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		h.relay.Retarget(listener.Addr().String())
		served := make(chan error, 1)
		go func() { served <- server.Serve(listener) }()
		return server, served
	}
	old, steppedDown := serve()
	job := h.background("await go; echo job", time.Minute)
	running := h.begin(t.Context(), h.shell("echo $$ >pid; await go; echo task"))
	h.pid("pid")

	serve()
	drained := make(chan error, 1)
	go func() { drained <- old.Drain(t.Context()) }()
	check(t, <-steppedDown)
	status := call("async_status", "jid", job)
	w := watch(status)
	equal(t, h.ok(status).values.Get("finished"), false)
	equal(t, len(w.retries), 0)
	h.touch("go")
	equal(t, string(wantOK(t, <-running).Stdout), "task")
	equal(t, string(h.ok(awaitJob(job)).Stdout), "job")
	check(t, <-drained)
}
