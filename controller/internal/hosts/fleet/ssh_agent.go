package fleet

import (
	"context"
	"crypto/sha256"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// maxSSHAgentClients bounds the connections to the SSH agent that one host can hold.
const maxSSHAgentClients = 256

// sshAgentSocket resolves ssh's ForwardAgent. As for ssh, there is nothing to forward if no agent is named.
func sshAgentSocket(setting string) string {
	if setting == "yes" {
		return os.Getenv("SSH_AUTH_SOCK")
	}
	if rest, inHome := strings.CutPrefix(setting, "~/"); inHome {
		setting = filepath.Join("$HOME", rest)
	}
	return os.ExpandEnv(setting)
}

// lenderID lets a task find the SSH agent again over a new connection.
func (r *run) lenderID() []byte {
	id := sha256.Sum256([]byte(r.fleet.secret + r.route.Key + " " + r.sshAgent))
	return id[:]
}

// lendSSHAgent lets the host use the task's SSH agent, until done is called.
func (r *run) lendSSHAgent(c *conn) (done func()) {
	if r.sshAgent == "" {
		return func() {}
	}
	found, _ := c.lenders.LoadOrStore(r.sshAgent, &lender{socket: r.sshAgent})
	l := found.(*lender)
	l.tasks.Add(1)
	l.started.Do(func() { l.start(c, r.lenderID()) })
	return func() {
		l.tasks.Add(-1)
		if l.unknown.Load() {
			r.warnOnce("ForwardAgent is set, but an agent is too old to give its tasks an SSH_AUTH_SOCK; upgrade it, with `drover hosts upgrade`")
		}
	}
}

// lender answers one connection's questions to an SSH agent, for as long as the connection lasts.
type lender struct {
	socket  string
	started sync.Once
	tasks   atomic.Int32 // While there is none, the host gets no answer.
	unknown atomic.Bool  // The host's agent is too old.

	sending sync.Mutex
	stream  grpc.BidiStreamingClient[agentv1.SSHAgentRequest, agentv1.SSHAgentResponse]
}

func (l *lender) start(c *conn, id []byte) {
	var err error
	l.stream, err = agentv1.NewSessionServiceClient(c.link).SSHAgent(context.Background())
	if err != nil {
		return // The task's own stream fails too, and says why.
	}
	l.send(&agentv1.SSHAgentRequest{Id: id})
	go l.receive()
}

func (l *lender) send(request *agentv1.SSHAgentRequest) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.stream.Send(request) // A failure shows on receiving.
}

func (l *lender) receive() {
	clients := map[uint64]net.Conn{}
	defer func() {
		for _, client := range clients {
			_ = client.Close()
		}
	}()
	for {
		question, err := l.stream.Recv()
		if err != nil {
			l.unknown.Store(status.Code(err) == codes.Unimplemented)
			return
		}
		id := question.GetClient()
		client := clients[id]
		wanted := len(question.GetMessage()) > 0 && l.tasks.Load() > 0
		if wanted && client == nil && len(clients) < maxSSHAgentClients {
			client = l.connect(id)
		}
		if wanted && client != nil && wire.WriteSSHAgentMessage(client, question.GetMessage()) == nil {
			clients[id] = client
			continue
		}
		if client != nil {
			_ = client.Close()
			delete(clients, id)
		}
		l.send(&agentv1.SSHAgentRequest{Client: id})
	}
}

// connect gives each of the host's programs a connection of its own, since an agent keeps state for each. It may be nil.
func (l *lender) connect(id uint64) net.Conn {
	client, err := new(net.Dialer).DialContext(l.stream.Context(), "unix", l.socket)
	if err != nil {
		return nil
	}
	go func() {
		for {
			answer, err := wire.ReadSSHAgentMessage(client)
			if err != nil {
				l.send(&agentv1.SSHAgentRequest{Client: id})
				return
			}
			l.send(&agentv1.SSHAgentRequest{Client: id, Message: answer})
		}
	}()
	return client
}
