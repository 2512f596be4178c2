package trust

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
	"github.com/drover-project/drover/internal/testkit"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

func TestBadIdentitiesRunNoTask(t *testing.T) {
	s := newSite(t)
	web1, web2 := s.host("web1"), s.host("web2")
	task := "drover run --enrolled web1 -a 'touch " + s.dir + "/ran'"
	const refused = `UNREACHABLE|unreachable`

	s.fails(4, "DROVER_HOME=empty "+task+" --enrolled=false -i web1, -e ansible_host=127.0.0.1", `no certificate`, `drover init`)
	s.fails(4, "export DROVER_HOME=stranger; drover init; drover hosts add web1 "+web1.address+"; "+task, refused, `identity`, `agent/web1 is untrusted`)
	s.fails(4, "export DROVER_HOME=stranger; cp .drover/identity/host-ca.pem stranger/identity; "+task, refused, `agent refused us: .* is untrusted`)
	s.fails(4, "mkdir thief; cp -R web2/identity .drover/home.json thief; DROVER_HOME=thief "+task, refused, `agent/web2 has the role agent`)
	s.fails(4, "drover hosts add web1 "+web2.address+"; "+task, refused, `is \\?"web2\\?", not \\?"web1`, `drover_agent_name=web2`)
	s.run("! [ -e ran ] && ! [ -s web1/state/audit.jsonl ] && ! [ -s web2/state/audit.jsonl ]")

	s.run(task + " -e drover_agent_name=web2; [ -e ran ]")
}

// call sends an empty request, and gives the error that ends the stream.
func call(t *testing.T, address string, as credentials.TransportCredentials, method string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(as), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	stream, err := conn.NewStream(testkit.Context(t), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err == nil {
		_ = stream.SendMsg(&emptypb.Empty{})
		_ = stream.CloseSend()
	}
	for err == nil {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	if status.Code(err) == codes.DeadlineExceeded {
		t.Fatalf("%s does not end", method)
	}
	return err
}

func TestEveryCallWithEveryRole(t *testing.T) {
	s := newSite(t)
	fleet := identitytest.New(t)
	host := s.enroll("web1", "")
	if err := fleet.Agent("web1").Credentials().Save(filepath.Join(s.dir, "web1/identity")); err != nil {
		t.Fatal(err)
	}
	host.serve()
	var methods []string
	protoregistry.GlobalFiles.RangeFilesByPackage(agentv1.File_drover_agent_v1_trust_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
		return true
	})
	if len(methods) < 8 {
		t.Fatalf("found only %v", methods)
	}
	for _, method := range methods {
		allowed := identity.Controllers()
		if strings.Contains(method, "TrustService") && method != agentv1.TrustService_Status_FullMethodName {
			allowed = []identity.Role{identity.RoleAdmin}
		}
		for _, role := range identity.Roles() {
			err := call(t, host.address, fleet.As(role, "x").ClientCredentials(identity.Expect{Names: []string{"web1"}}), method)
			if refused := identity.RefusalFrom(err) != nil || strings.Contains(err.Error(), "refused us"); refused == slices.Contains(allowed, role) {
				t.Errorf("%s as %s: %v", method, role, err)
			}
		}
		if err := call(t, host.address, credentials.NewTLS(&tls.Config{InsecureSkipVerify: true}), method); !strings.Contains(err.Error(), "Unavailable") {
			t.Errorf("%s with no certificate: %v", method, err)
		}
	}
	// Any client can read the reason.
	s.run(fmt.Sprintf("grep -c 'no certificate was offered' %s/log", host.name))
	conn, err := tls.Dial("tcp", host.address, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	answer := make([]byte, 1000)
	if n, _ := conn.Read(answer); !strings.Contains(string(answer[:n]), "no certificate was offered") {
		t.Errorf("a client with no certificate got %q", answer[:n])
	}
}

func TestLimitsPolicyAndAudit(t *testing.T) {
	s := newSite(t)
	web1, db1 := s.host("web1"), s.host("db1")
	s.run(`drover issue shop --role ci --hosts 'web*' --users "$(id -un)"; DROVER_HOME=shop drover init --from - <shop.pem`)
	s.run("DROVER_HOME=shop drover run --enrolled all -m shell -a 'echo hunter2'", `web1 \| CHANGED`)
	s.fails(4, "drover issue blog --role ci --users blog; export DROVER_HOME=blog; drover init --from blog.pem; drover run --enrolled web1 -m ping", `denied`, `only as blog, not as`)
	s.fails(4, "export DROVER_HOME=shop; drover hosts add db1 "+db1.address+"; drover run --enrolled db1 -m ping", `denied`, `limited to the hosts web\*`)

	const forCI = `{roles: [ci], users: ["*"], plugins: [files]}`
	s.fails(1, `echo 'policy: [`+forCI+`]' >lockout.yml; drover-agent check --config lockout.yml`, `no rule for admin`)
	s.run(`echo 'policy: [` + forCI + `, {roles: [admin], names: [deputy], users: ["*"], plugins: ["*"]}]' >>web1/agent.yml`)
	_ = web1.cmd.Process.Signal(syscall.SIGHUP)
	s.await("grep reloaded web1/log")
	s.fails(4, "DROVER_HOME=shop drover run --enrolled web1 -a id", `denied`, `does not let ci/shop use the plugin shell`)
	s.run("DROVER_HOME=shop drover run --enrolled web1 -m stat -a path=/")
	s.fails(4, "drover run --enrolled web1 -m ping", `no rule for admin/boss`)
	s.run("drover hosts renew web1")
	s.run("cat web1/state/audit.jsonl; ! grep hunter2 web1/state/audit.jsonl web1/log",
		`"event":"end","caller":"ci/shop".*"module":"shell","user":"\S+","result":"changed"`,
		`"event":"denied","caller":"ci/shop".*"module":"command"`, `"event":"renew","caller":"admin/boss".*"result":"ok"`)

	t.Log("with no room for the audit log, an operator can still free space")
	s.run("ln -sf /dev/full db1/state/audit.jsonl; drover issue al --role operator; DROVER_HOME=al drover init --from al.pem")
	s.run("DROVER_HOME=al drover run --enrolled db1 -m ping; cat db1/log", `not in the audit log.*operator/al`)
	s.run("drover hosts db1", `db1 +\S+ +degraded`, `audit log can't be written.*no space left`)
}

func TestAgentSaysWhyItCannotStart(t *testing.T) {
	s := newSite(t)
	running := s.host("web1")
	s.enroll("web2", "")
	const serve = "drover-agent serve --config web2/agent.yml "
	s.fails(1, serve+"--listen "+running.address, running.address+` is already in use`)
	s.fails(1, serve+"--state-dir web1/state", `another agent is using the state folder`)
	s.fails(1, serve+"--identity-dir nowhere", `not enrolled`)
	s.fails(1, serve+"--identity-dir .drover/identity", `certificate of admin/boss`)
	s.fails(1, "chmod 640 web2/identity/key.pem; "+serve, `key.pem is open to other users \(mode 0640\)`)
	s.fails(1, "cp web1/identity/key.pem web2/identity; chmod 600 web2/identity/key.pem; "+serve, `does not hold the key`)
	s.fails(1, "echo 'prot: 1' >>web2/agent.yml; "+serve, `agent.yml: line 5: unknown setting "prot"`)
	s.fails(1, "drover-agent serve --config missing.yml", `missing.yml: no such file`)
}
