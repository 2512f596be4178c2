package tunnels

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/tunnel"
)

// replica is a hub on a port of its own.
type replica struct {
	*Hub
	address string
	die     func()
}

func newReplica(t *testing.T, authority *ca.Authority, database string) replica {
	s, err := store.OpenPostgres(testkit.Context(t), store.Postgres{URL: database}, make([]byte, store.KeySize))
	must(t, err)
	hub, err := New(Options{Store: s, CA: authority, Log: zap.NewNop(), Arrived: func(string) {}})
	must(t, err)
	own := hub.self.Credentials()
	api := grpc.NewServer(grpc.Creds(hub.Credentials(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{own.Chain[0].Raw}, PrivateKey: own.Key}}, ClientAuth: tls.RequestClientCert,
	})))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = api.Serve(listener) }()
	t.Cleanup(func() {
		api.Stop()
		hub.Close()
		_ = s.Close()
	})
	die := func() { // It drops no records.
		api.Stop()
		hub.end()
	}
	return replica{hub, listener.Addr().String(), die}
}

// dialIn holds a tunnel as an agent would, and answers each stream with a greeting.
func (r replica) dialIn(t *testing.T, name, greeting string) *tunnel.Server {
	credentials, err := r.CA.Issue(identity.Grant{ID: identity.ID{Role: identity.RoleAgent, Name: name}, Life: time.Hour}, nil)
	must(t, err)
	self, err := identity.NewStore(credentials)
	must(t, err)
	raw, err := net.Dial("tcp", r.address)
	must(t, err)
	conn, _, err := self.Connect(t.Context(), raw, identity.ServerTunnel())
	must(t, err)
	greet := func(stream net.Conn) {
		_, _ = io.WriteString(stream, greeting)
		_ = stream.Close()
	}
	agent := &tunnel.Server{}
	go func() {
		_ = agent.Serve(t.Context(), conn, func(context.Context, tunnel.Request) (func(net.Conn), error) { return greet, nil })
	}()
	return agent
}

func (r replica) hears(t *testing.T, name, greeting string) {
	conn, err := r.Open(t.Context(), tunnel.Request{Name: name, Timeout: 2 * time.Minute})
	if err != nil {
		t.Errorf("%s: %v", name, err)
		return
	}
	defer conn.Close()
	if said, _ := io.ReadAll(conn); string(said) != greeting {
		t.Errorf("%s said %q, not %q", name, said, greeting)
	}
}

func TestEveryReplicaReachesEveryAgent(t *testing.T) {
	database := testkit.NewPostgres(t).URL
	authority, err := ca.Create(t.TempDir(), "test", nil)
	must(t, err)
	replicas := []replica{newReplica(t, authority, database), newReplica(t, authority, database), newReplica(t, authority, database)}
	var asking sync.WaitGroup
	for i := range 12 {
		name := fmt.Sprint("n", i)
		for _, r := range replicas {
			asking.Go(func() { r.hears(t, name, name) }) // Before the agent has dialled.
		}
		replicas[i%3].dialIn(t, name, name)
	}
	asking.Wait()

	t.Log("an agent's successor dials another replica, which then dies")
	replicas[0].dialIn(t, "web", "old").Drain()
	replicas[1].dialIn(t, "web", "new")
	replicas[0].hears(t, "web", "new")
	lastTunnel := replicas[1].newest("web")
	replicas[1].die()
	<-lastTunnel.Done()
	asking.Go(func() { replicas[0].hears(t, "web", "back") })
	replicas[2].dialIn(t, "web", "back")
	asking.Wait()

	if _, err := replicas[0].Open(t.Context(), tunnel.Request{Name: "absent", Timeout: time.Millisecond}); !tunnel.Is(err, tunnel.Absent) {
		t.Errorf("a host with no tunnel: %v", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
