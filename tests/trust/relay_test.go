package trust

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/internal/tunnel"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	"github.com/drover-project/drover/tests/proc"
)

const anyLocalPort = "127.0.0.1:1-65535"

// relayHost starts an agent that relays to networks.
func (s *site) relayHost(name, networks string) *agent {
	a := s.enroll(name, "")
	s.run(fmt.Sprintf(`echo 'relay_to: ["%s"]' >>%s/agent.yml`, networks, name))
	return a.serve()
}

// relayed checks that a relay's audit log has a connection to a host.
func (s *site) relayed(by string, to *agent) {
	s.Helper()
	s.run(fmt.Sprintf(`grep '"event":"relay".*"result":"ok","detail":"%s"' %s/state/audit.jsonl`, to.address, by))
}

func TestAHostBehindTwoRelays(t *testing.T) {
	s := newSite(t)
	outer, inner := s.relayHost("outer", anyLocalPort), s.relayHost("inner", anyLocalPort)
	web1, web2 := s.host("web1"), s.host("web2")
	link := relay.New(t, outer.address)
	s.run("drover hosts add outer " + link.Address() + "; drover hosts add inner --via outer; drover hosts add web2 --via inner")
	s.run(`printf 'web1 drover_via=inner\nweb2\n' >hosts; head -c 20000000 /dev/urandom >big`)
	s.run(`drover run all -i hosts -m copy -a "src=big dest=$PWD/{{ inventory_hostname }}/big"; cmp big web1/big; cmp big web2/big`)
	s.relayed("outer", inner)
	s.relayed("inner", web1)
	s.relayed("inner", web2)
	if n := link.Connections(); n != 1 {
		t.Errorf("two hosts behind one relay took %d connections to it", n)
	}

	t.Log("sessions take the same way")
	s.run(`drover shell -i hosts web1 echo in; drover cp -i hosts web1:$PWD/hosts web2:$PWD/copied; cmp hosts copied`, `^in$`)

	t.Log("a cut on the way is a cut like any other")
	release := s.holdTask("", "web2")
	link.Cut()
	release(0, `finished`)
	link.CutEvery(7 << 20)
	s.run(`drover run web1 -i hosts -m copy -a "src=big dest=$PWD/web1/cut"; cmp big web1/cut`)
	link.CutEvery(0)

	t.Log("relays are upgraded and renewed along with the hosts behind them, under a running task")
	s.run("drover hosts add web1 --via inner")
	release = s.holdTask("", "web2")
	s.run(anotherBuild+"drover hosts upgrade --from new", `outer: upgraded`, `inner: upgraded`, `web1: upgraded`, `web2: upgraded`)
	release(0, `finished`)
	s.run("drover ca rotate begin; drover ca rotate finish; drover hosts", `^web2 +\S+ via inner +ok`)

	t.Log("a certificate that is limited to a host passes its relays, and can run nothing on them")
	s.run("drover issue shop --role ci --hosts web1 --out - | DROVER_HOME=shop drover init --from -")
	s.run("export DROVER_HOME=shop; drover run all --enrolled -m ping; ! drover hosts | grep ^inner", `web1`)
	s.fails(4, "DROVER_HOME=shop drover run all -i inner, -m ping", `limited to the hosts web1`)
	s.run("drover revoke shop")
	s.fails(4, "DROVER_HOME=shop drover run all --enrolled -m ping", `can't reach the relay outer: .* is revoked`)

	t.Log("an error names the hop")
	const ping = "drover run web1 --enrolled -m ping -e ansible_ssh_retries=0"
	link.Freeze(true)
	s.fails(4, ping+" -T 1", `can't reach the relay outer: the handshake with \S+ timed out`)
	link.Freeze(false)
	web1.stop(syscall.SIGINT)
	s.fails(4, ping, `connection refused by `+web1.address+` via inner`)
	inner.stop(syscall.SIGINT)
	s.fails(4, ping, `can't reach the relay inner: connection refused by `+inner.address+` via outer`)
	outer.stop(syscall.SIGINT)
	s.fails(4, ping, `can't reach the relay outer: `)
}

func TestRelaysThatAreForbiddenOrInACircle(t *testing.T) {
	s := newSite(t)
	bastion := s.host("bastion")
	s.host("web1")
	const ping = "drover run web1 --enrolled -m ping -e drover_via=bastion"
	s.fails(4, ping, `the relay bastion refuses to connect to \S+: it has no relay_to`)
	s.run(`grep '"event":"relay".*"denied"' bastion/state/audit.jsonl; cp bastion/agent.yml plain.yml`)
	allow := func(network string) {
		s.run(fmt.Sprintf(`(cat plain.yml; echo 'relay_to: ["%s"]') >bastion/agent.yml`, network))
		_ = bastion.cmd.Process.Signal(syscall.SIGHUP)
	}
	allow("127.0.0.0/8") // Only on the agent's port.
	s.await(ping + " 2>&1 | grep 'its relay_to does not allow 127.0.0.1:'")
	allow(anyLocalPort)
	s.await(ping)

	s.run(`printf 'web1 drover_via=bastion\nbastion drover_via=web1\nself drover_via=self\n' >circle; echo '- hosts: all' >site.yml`)
	s.fails(4, "drover run all -i circle -m ping", `circle: web1 via bastion via web1`, `circle: self via self`)
	s.fails(4, "drover check -i circle site.yml", `web1 can't be reached: the relays go in a circle`)
	s.fails(1, "drover-agent check --config plain.yml --relay-to 10.0.0.0/33", `relay_to has "10.0.0.0/33"`)
}

func TestAnSSHProxyThatIsEnrolledIsARelay(t *testing.T) {
	s := newSite(t)
	s.relayHost("bastion", anyLocalPort)
	web1, web2 := s.host("web1"), s.host("web2")
	s.run(`echo '- hosts: all' >site.yml; cat >hosts <<'END'
bastion ansible_host=localhost
web1
web2 ansible_ssh_common_args='-o ProxyCommand="ssh -q -W %h:%p me@bastion"'
gone ansible_host=127.0.0.1 drover_port=1 ansible_ssh_retries=0 ansible_ssh_common_args='-J me@jump.test:2222'
[all:vars]
ansible_ssh_common_args=-o ProxyJump=me@localhost
END`)
	s.run("drover run 'all:!gone' -i hosts -m ping")
	s.relayed("bastion", web1)
	s.relayed("bastion", web2)
	s.fails(4, "drover run gone -i hosts -m ping", `ProxyJump jump.test is no enrolled host`)
	s.run("drover check -i hosts site.yml", `ProxyJump jump.test is no enrolled host, so it is not used to reach gone`)
	s.run(`drover check -i hosts site.yml -e "{ansible_host: \"{{ lookup('pipe', 'touch $PWD/ran') }}\"}"; ! [ -e ran ]`)
}

// recorder keeps all that passes through a connection.
type recorder struct {
	net.Conn
	mu             sync.Mutex
	sent, received []byte
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.received = append(r.received, p[:n]...)
	return n, err
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	r.sent = append(r.sent, p...)
	r.mu.Unlock()
	return r.Conn.Write(p)
}

// ownRelay takes the place of an enrolled host's agent, with its key, and gives each stream to carry.
func (s *site) ownRelay(name string, carry func(stream net.Conn)) *identity.Store {
	s.enroll(name, "")
	self, err := identity.Open(filepath.Join(s.dir, name, "identity"))
	proc.Must(s, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	s.run("drover hosts add " + name + " " + listener.Addr().String())
	handshake := self.ServerCredentials(identity.Accept{Roles: identity.Controllers(), Tunnels: true}).ServerHandshake
	agree := func(context.Context, tunnel.Request) (func(net.Conn), error) { return carry, nil }
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			if conn, _, err := handshake(raw); err == nil {
				_ = new(tunnel.Server).Serve(s.Context(), conn, agree)
			}
		}
	}()
	return self
}

func TestARelayCanNeitherReadNorStartATask(t *testing.T) {
	s := newSite(t)
	web1 := s.host("web1")
	dialHost := func() net.Conn {
		conn, err := net.Dial("tcp", web1.address)
		proc.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	const task = `drover run web1 --enrolled -m shell -a "echo secret-words | tee -a $PWD/ran" -e drover_via=`

	tap, ended := &recorder{Conn: dialHost()}, make(chan struct{})
	spy := s.ownRelay("spy", func(stream net.Conn) {
		defer close(ended)
		tunnel.Splice(tap)(stream)
	})
	s.run(task+"spy", `secret-words`)
	<-ended
	if seen := string(tap.sent) + string(tap.received); len(seen) < 1000 || strings.Contains(seen, "secret-words") {
		t.Errorf("the relay saw the task, or nothing at all, in %d bytes", len(seen))
	}

	t.Log("it plays the controller's bytes again")
	replay := dialHost()
	_, _ = replay.Write(tap.sent)
	_, _ = io.Copy(io.Discard, replay)

	t.Log("it calls the host with its own key, and asks it for a tunnel")
	for _, asTunnel := range []bool{false, true} {
		_, _, err := spy.Connect(t.Context(), dialHost(), identity.Expect{Names: []string{"web1"}, Tunnel: asTunnel})
		if refusal := identity.RefusalFrom(err); refusal == nil || refusal.Reason != identity.WrongRole {
			t.Errorf("the host answered a relay's key with %v", err)
		}
	}

	t.Log("it answers in the host's place")
	s.ownRelay("impostor", func(stream net.Conn) {
		_, _, err := spy.ServerCredentials(identity.Accept{Roles: identity.Controllers()}).ServerHandshake(stream)
		if err == nil {
			t.Error("the controller took a relay for the host")
		}
	})
	s.fails(4, task+"impostor", `via impostor is \\?"spy\\?", not \\?"web1`)
	s.run(`wc -l <ran; grep -c '"event":"start"' web1/state/audit.jsonl`, `\A1\n1\n\z`)
}

func TestAServersTunnelStartsNoTask(t *testing.T) {
	s := newSite(t)
	credentials, err := identity.ParseBundle([]byte(s.run("drover issue server --role server --out -")))
	proc.Must(t, err)
	server, err := identity.NewStore(credentials)
	proc.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(t, err)
	defer listener.Close()
	s.enroll("nat1", "")
	proc.Start(t, s.command("exec nat1/drover-agent serve --config nat1/agent.yml --dial-out-to "+listener.Addr().String()))
	raw, err := listener.Accept()
	proc.Must(t, err)
	conn, _, err := server.ServerCredentials(identity.Accept{Roles: []identity.Role{identity.RoleAgent}, Tunnels: true}).ServerHandshake(raw)
	proc.Must(t, err)
	held := tunnel.NewClient(conn)
	defer held.Close()
	open := func(ctx context.Context, _ string) (net.Conn, error) {
		return held.Open(ctx, tunnel.Request{Timeout: time.Minute})
	}
	hello := func(as grpccredentials.TransportCredentials) error {
		client, err := grpc.NewClient("passthrough:///nat1", grpc.WithContextDialer(open), grpc.WithTransportCredentials(as))
		proc.Must(t, err)
		defer client.Close()
		_, err = agentv1.NewAgentServiceClient(client).Hello(t.Context(), &agentv1.HelloRequest{})
		return err
	}
	nat1 := identity.Expect{Names: []string{"nat1"}}
	if hello(insecure.NewCredentials()) == nil {
		t.Error("the agent took a call in the clear from its tunnel")
	}
	proc.Match(t, fmt.Sprint(hello(server.ClientCredentials(nat1))), `role server, which can't command this agent`)
	admin, err := identity.Open(filepath.Join(s.dir, ".drover/identity"))
	proc.Must(t, err)
	proc.Must(t, hello(admin.ClientCredentials(nat1)))
}
