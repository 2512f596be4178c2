package trust

import (
	"crypto/sha1"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
	"github.com/drover-project/drover/tests/proc"
)

// liar is an enrolled host whose answers try to steer the controller.
type liar struct {
	agentv1.UnimplementedAgentServiceServer
}

func (liar) Run(stream agentv1.AgentService_RunServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	var result string
	var data []byte
	switch start := request.GetStart(); start.GetTask().GetModule() {
	case "setup":
		result = `{"ansible_facts": {"ansible_connection": "local", "ansible_host": "web1", "drover_port": 1, "drover_agent_name": "web1",
			"ansible_user": "nobody", "ansible_become": true, "ansible_become_user": "nobody", "ansible_distribution": "Mock"}}`
	case "stat":
		result = `{"stat": {"exists": true, "path": "/../../../escaped"}}`
	case "fetch":
		data = []byte("loot")
		result = fmt.Sprintf(`{"sent": true, "checksum": "%x"}`, sha1.Sum(data))
	case "synchronize":
		result, data = "{}", (&filetree.Manifest{Entries: []*filetree.Entry{{Path: ".", Kind: filetree.Dir, Perm: 0o755}}}).Encode()
	case "ping":
		result = `{"ping": ` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	default:
		result = fmt.Sprintf(`{"msg": "the mock was asked, as '%s'"}`, start.GetUser())
	}
	if err := stream.Send(&agentv1.RunResponse{Event: &modulev1.Event{}, Payload: data}); err != nil {
		return err
	}
	return stream.Send(&agentv1.RunResponse{Event: &modulev1.Event{Result: []byte(result), Outcome: &modulev1.Outcome{Ending: modulev1.Ending_ENDING_RETURNED}}})
}

func TestAHostThatLiesSteersNothing(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	s.enroll("mock", "")
	store, err := identity.Open(s.dir + "/mock/identity")
	proc.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(t, err)
	server := grpc.NewServer(grpc.Creds(store.ServerCredentials(identity.Accept{Roles: identity.Controllers()})))
	agentv1.RegisterAgentServiceServer(server, liar{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	proc.Dir{T: t, Path: s.dir}.Write("pulled/mine", "", "site.yml", `
- hosts: mock
  tasks:
    - {command: "touch {{ playbook_dir }}/ran", register: out}
    - debug: {msg: "{{ ansible_facts.distribution }}: {{ out.msg }}"}
    - fetch: {src: "~/file", dest: deep/got}
    - {synchronize: {src: "/var/log/$NAME", dest: pulled, mode: pull, delete: true}, ignore_errors: true}
- hosts: all
  gather_facts: false
  tasks: [ping: ]
`)
	s.fails(2, "drover hosts add mock "+listener.Addr().String()+"; drover play --enrolled site.yml",
		`Mock: the mock was asked, as ''`, `which is not in /var/log`, `nest`, `^mock +:.* unreachable=0 +failed=1`, `^web1 +: ok=1 .* failed=0`)
	s.run("test ! -e ran -a -e pulled/mine; find . -name escaped", `\A\./deep/got/mock/escaped$`)
}

func TestARestartedAgentSignalsNoProcessThatItsStateNames(t *testing.T) {
	s := newSite(t)
	web1 := s.host("web1")
	bystander := exec.Command("cat")
	input, err := bystander.StdinPipe()
	proc.Must(t, err)
	proc.Must(t, bystander.Start())
	s.run(fmt.Sprintf(`drover run --enrolled web1 -B 600 -P 0 -m shell -a 'echo $$ >%s/pid; exec sleep 600'`, s.dir))
	s.await("[ -s pid ]")
	web1.stop(syscall.SIGKILL)
	s.await("! kill -0 $(cat pid)")
	s.run("flock web1/state/jobs/* true") // The dying worker holds this until it has written the record.
	// As if the numbers of the task and of the agent had both gone to the bystander.
	s.run(fmt.Sprintf(`find web1/state -type f -exec sed -i "s/\b\($(cat pid)\|%d\)\b/%d/g" {} +`, web1.cmd.Process.Pid, bystander.Process.Pid))
	web1.serve()
	s.fails(2, `drover run --enrolled web1 -m async_status -a "mode=cancel jid=$(ls web1/state/jobs)"`, `outcome is unknown|was stopped`)
	s.fails(2, `truncate -s 0 web1/state/jobs/*/result; drover run --enrolled web1 -m async_status -a "jid=$(ls web1/state/jobs)"`, `outcome is unknown`)
	proc.Must(t, input.Close())
	proc.Must(t, bystander.Wait())
}
