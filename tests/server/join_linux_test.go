package server

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// freeAddress keeps below the ports that the kernel hands out, one of which another test could get meanwhile.
func freeAddress(t *testing.T) (address string) {
	if !proc.Eventually(func() bool {
		address = fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	}) {
		t.Fatal("no port is free")
	}
	return address
}

func TestAHostJoinsServesAsInventoryAndIsRenewed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "host_check_interval: 1s\nhost_certificate_life: 8s\n")
	agent := " --config /dev/null --identity-dir $PWD/../identity --state-dir $PWD/../state --listen " + freeAddress(t)
	proc.Match(t, r.Run(0, "drover token web1 --label role=web --label site=ams-1 | drover-agent join --server $DROVER_SERVER -"+agent), `Enrolled as web1`)
	issued := r.Read("../identity/cert.pem")
	r.Start("drover-agent serve" + agent)
	r.server.Await(`certificate renewed.*web1`)
	if r.Read("../identity/cert.pem") == issued {
		t.Error("the agent kept its first certificate")
	}
	// From here on its certificate must not expire, however slow the machine is.
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	r.With("DROVER_SERVER=").Run(0, "drover hosts renew web1")
	r.start()
	proc.Match(t, r.Run(0, `drover run 'role_web:&site_ams_1' -a 'echo {{ drover_labels.site }}'`), `^\[web1\] ams-1$`, `!h1`)
	proc.Match(t, r.Run(0, `drover run role_web --list-hosts`), `web1`, `!h1`)
	proc.Match(t, r.Run(0, `drover hosts --server $DROVER_SERVER`), `^web1 .*role=web,site=ams-1`, `^h1 `)
	proc.Match(t, r.Run(1, "drover-agent join --server $DROVER_SERVER $(drover token web2)"+agent), `enrolled as web1 already`)

	r.Run(0, "drover revoke web1")
	if !proc.Eventually(func() bool { return !strings.Contains(r.Run(0, "drover run all --list-hosts"), "web1") }) {
		t.Error("a revoked host stays in the inventory")
	}
}

func TestANewHostIsSeenLongBeforeTheNextCheck(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	agent := " --config /dev/null --identity-dir $PWD/../identity --state-dir $PWD/../state --listen " + freeAddress(t)
	r.Run(0, "drover token web1 | drover-agent join --server $DROVER_SERVER -"+agent)
	r.server.Await(`did not answer.*web1`)
	r.Start("drover-agent serve" + agent)
	until(r.Dir, seen("web1"), "seen")
}

func TestATokenEnrolsOneHostOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	token := func(args string) string { return strings.TrimSpace(r.Run(0, "drover token "+args)) }
	stranger := r.dial(identity.Credentials{})
	requests := make([][]byte, 6)
	for i := range requests {
		key, err := identity.NewKey()
		proc.Must(t, err)
		requests[i], err = identity.NewRequest(key)
		proc.Must(t, err)
	}
	join := func(token string, key int) ([]byte, error) {
		joined, err := stranger.API.Join(testkit.Context(t), &controllerv1.JoinRequest{Token: token, CertificateRequest: requests[key], Port: 1})
		return joined.GetBundle(), err
	}
	once, rival := token("web1"), token("web1")

	// Another fleet's server never hears the token, which is still good afterwards.
	other := newRig(t, "")
	proc.Match(t, other.Run(1, "drover-agent join --config /dev/null --identity-dir id --server $DROVER_SERVER "+once), `the token was not sent`)
	proc.Match(t, other.server.Output(), `!Join`)

	bundles := make([][]byte, len(requests))
	var racing sync.WaitGroup
	for i := range requests {
		racing.Go(func() { bundles[i], _ = join(once, i) })
	}
	racing.Wait()
	winners := 0
	for i, bundle := range bundles {
		if bundle == nil {
			continue
		}
		winners++
		if again, err := join(once, i); !bytes.Equal(again, bundle) { // As after a lost reply.
			t.Errorf("asking again with the same key: %v", err)
		}
	}
	if winners != 1 {
		t.Errorf("%d hosts joined with one token", winners)
	}
	if _, err := join(rival, 0); status.Code(err) != codes.AlreadyExists {
		t.Errorf("a second token for the name: %v", err)
	}
	proc.Match(t, r.Run(1, "drover token h1"), `--replace`)
	_, err := join(token("web1 --replace"), 0)
	proc.Must(t, err)

	brief, err := r.dial(r.admin()).API.CreateToken(testkit.Context(t), &controllerv1.CreateTokenRequest{Name: "late", Life: durationpb.New(time.Nanosecond)})
	proc.Must(t, err)
	if _, err := join(brief.GetToken(), 0); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("an expired token: %v", err)
	}
}

func TestAServerThatHasNotHeardOfARotationDoesNotUndoIt(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	lab, _ := proc.NewDir(t).Lab("--hosts 1")
	lab.Run(0, "cp -a $DROVER_HOME lagging && drover ca rotate begin")
	lagging := lab.With("DROVER_HOME=" + lab.Path + "/lagging")
	server := lagging.Start("drover serve --listen 127.0.0.1:0")
	until(lagging.With("DROVER_SERVER="+server.Await(`serving\t\{"address": "(\S+)"`)), seen("h1"), "seen")
	proc.Match(t, lab.Run(0, "drover hosts renew --due"), `h1: up to date`)
}

// seen is a command that says so once the server has called on a host.
func seen(host string) string {
	return `drover hosts | awk '$1 == "` + host + `" && $3 != "-" { print "seen" }'`
}

func TestAServerPassesOnWhatAHostHasMissed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "host_check_interval: 1s\n")
	alice := r.as("operator", "alice").With("DROVER_SERVER=")
	port := r.Start("drover inventory --host h1").Await(`"drover_port": (\d+)`)
	alice.Run(0, "drover hosts add h1 127.0.0.1:"+port+" && drover run h1 -m ping")
	// A home that knows no hosts tells none of them.
	apart := r.With("DROVER_SERVER=", "DROVER_HOME="+r.Path+"/apart", "DROVER_CA_DIR="+r.home+"/ca")
	apart.Run(0, "mkdir apart && cp -a "+r.home+"/identity apart && drover revoke alice")
	until(alice, "drover run --enrolled h1 -m ping", "revoked")
	apart.Run(0, "drover ca rotate begin")
	until(r.Dir, "echo CAs: $(grep -c BEGIN $DROVER_HOME/../1/identity/operator-ca.pem)", "CAs: 2")
}
