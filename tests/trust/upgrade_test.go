package trust

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// anotherBuild makes the file new: the same agent, with another checksum.
const anotherBuild = `(cat "$(command -v drover-agent)"; echo) >new; `

func (s *site) goCommand(dir string, args ...string) {
	s.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("go %v: %v\n%s", args, err, out)
	}
}

func TestUpgradeLosesNoTask(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	s.host("web2")
	release := s.holdTask("", "web1")
	s.run(anotherBuild+"drover hosts upgrade --from new", `web1: upgraded`, `web2: upgraded`)
	s.run("cmp new web1/drover-agent; cmp new web2/drover-agent; drover run --enrolled all -m ping")
	release(0, `finished`)
	s.run("drover hosts upgrade --from new", `web1: already runs`)
	s.run("drover hosts upgrade web1; cmp web1/drover-agent $(command -v drover-agent)")
}

func TestFailedUpgradesLeaveTheOldAgent(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	s.host("web2")
	s.goCommand(".", "build", "-buildvcs=false", "-o", s.dir, "./testdata/deaf")
	release := s.holdTask("", "web1")
	s.fails(2, "drover hosts upgrade --from /bin/false", `web1: failed: the new program did not start`, `1 host untouched`)
	s.fails(2, "drover hosts upgrade --from $(command -v drover)", `a host needs drover-agent`)
	s.fails(2, "drover hosts upgrade --from deaf --confirm-within 1s", `web1: failed: rolled back to \S+, because no controller confirmed it`, `1 host untouched`)
	release(0, `finished`)

	t.Log("an agent that serves, but can't run a task")
	s.fails(2, anotherBuild+"echo 'default_user: no-such-user' >>web2/agent.yml; drover hosts upgrade web2 --from new --confirm-within 2s", `rolled back`)
	s.run("drover hosts; for h in web1 web2; do cmp $h/drover-agent $(command -v drover-agent); done; ! ls -A web1 web2 | grep trial", `last upgrade was rolled back`)

	s.fails(1, "echo '0000 new' >SHA256SUMS; drover hosts upgrade --from new", `SHA-256 is not the one in`)
	s.fails(1, "drover hosts upgrade --from web1.pem", `neither a Linux program`)
}

func TestAgentGuardsItself(t *testing.T) {
	s := newSite(t)
	web1 := s.host("web1")
	admin, err := identity.Open(filepath.Join(s.dir, ".drover/identity"))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := grpc.NewClient(web1.address, grpc.WithNoProxy(), grpc.WithTransportCredentials(admin.ClientCredentials(identity.Expect{Names: []string{"web1"}})))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client, ctx := agentv1.NewTrustServiceClient(conn), context.Background()
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	upgrade, _ := client.Upgrade(ctx)
	digest := sha256.Sum256([]byte("sent"))
	_ = upgrade.Send(&agentv1.UpgradeRequest{Size: 4, Sha256: digest[:], ConfirmWithinMs: 5000, Chunk: []byte("bent")})
	_, err = upgrade.CloseAndRecv()
	refused(err, "arrived with the SHA-256")

	trust := admin.Credentials().Trust
	trust.OperatorCAs = trust.HostCAs
	_, err = client.SetTrust(ctx, &agentv1.SetTrustRequest{Trust: trust.Bundle()})
	refused(err, "would shut you out")

	renew, _ := client.Renew(ctx)
	_, _ = renew.Recv()
	_ = renew.Send(&agentv1.RenewRequest{Certificate: []byte(s.run("cat web1/identity/cert.pem"))})
	_, err = renew.Recv()
	refused(err, "does not match the private key")
	s.run("drover run --enrolled web1 -m ping")
}

func TestSignals(t *testing.T) {
	s := newSite(t)
	web1 := s.host("web1")
	release := s.holdTask("", "web1")
	web1.stop(syscall.SIGTERM)
	web1.serve()
	s.run("drover run --enrolled web1 -m ping")
	release(0, `finished`)

	wait := s.start(fmt.Sprintf(`drover run --enrolled web1 -m shell -a 'echo $$ >%s/pid; exec sleep 600'`, s.dir))
	s.await("[ -s pid ]")
	web1.stop(syscall.SIGKILL)
	s.await("! kill -0 $(cat pid)")
	wait(4, `outcome unknown`)
}

func TestThirdPartyPlugin(t *testing.T) {
	s := newSite(t)
	root := testkit.Root(t)
	// Drover's own requirements spare the build from looking anything up.
	s.run(fmt.Sprintf("cp %[1]s/examples/plugin/* %[1]s/go.mod %[1]s/go.sum .", root))
	const module = "github.com/drover-project/drover"
	s.goCommand(s.dir, "mod", "edit", "-module", "example.com/notice", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	s.goCommand(s.dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "plugins/notice", ".")
	if err := errors.Join(os.Chmod(s.dir+"/plugins", 0o755), os.Chmod(s.dir+"/plugins/notice", 0o755), os.Chmod(s.dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	const play = `drover lab --hosts 1 --plugin-dir plugins -- drover play site.yml -e notice_path="$PWD/notice.txt" --stream `
	s.run(play+"--check --diff; ! [ -e notice.txt ]", `\[h1\] reading /`, `^\+h1 is managed by Drover`, `changed=1`)
	s.run(play+"; cat notice.txt; "+play, `^h1 is managed by Drover$`, `changed=0`)
	s.fails(2, "chmod g+w plugins/notice; "+play, `others than its owner can write to \S+/plugins/notice`)
}
