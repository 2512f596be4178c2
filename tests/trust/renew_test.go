package trust

import (
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

func TestATaskOutlivesItsCertificates(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	release := s.holdTask("", "web1")
	s.run("cp web1/identity/key.pem old.key; drover hosts renew --valid 1s; ! cmp -s old.key web1/identity/key.pem")
	s.await("drover hosts | grep expired")
	s.fails(4, "drover run --enrolled web1 -m ping", `agent/web1 expired on`, `drover hosts renew`)
	s.run("drover hosts renew --due; drover hosts renew --due; drover run --enrolled web1 -m ping", `renewed until`, `up to date`, `pong`)
	release(0, `finished`)
}

func TestAgentThatWasOffPastItsExpiry(t *testing.T) {
	s := newSite(t)
	web1 := s.host("web1")
	s.run("drover hosts renew --valid 1s")
	web1.stop(syscall.SIGKILL)
	s.fails(4, "drover hosts renew", `web1: unreachable \(transient\)`, `not renewed: web1`)
	s.await("drover-agent check --config web1/agent.yml 2>&1 | grep expired")
	web1.serve()
	s.fails(4, "drover hosts --json", `"status": "expired"`)
	s.run("drover hosts renew; drover run --enrolled web1 -m ping")
}

func TestAdminWhoseCertificateRunsOut(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	s.run("drover issue boss --role admin --valid 10m; drover init --from boss.pem; rm boss.pem; drover run --enrolled web1 -m ping 2>&1 | (! grep expires)")
	s.run("drover issue boss --role admin --valid 1s; cp boss.pem .drover/identity/key.pem; cp boss.pem .drover/identity/cert.pem")
	s.await("drover run --enrolled web1 -m ping 2>&1 | grep 'admin/boss expired on'")
	s.run("drover hosts renew --due; drover run --enrolled web1 -m ping", `You \(admin/boss\) have a new key`)
}

func TestPushedTrustSparesAnEnrolmentInProgress(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	const agent = "drover-agent --config web1/agent.yml "
	s.run("drover issue al bo --role operator; " + agent + "request >csr; drover revoke al")
	s.run("drover issue web1 --request csr --valid 9d --out - | " + agent + "enroll -; drover revoke bo")
	s.run("drover hosts", `in 9 days`)
}

func TestRevocation(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	web2 := s.host("web2")
	s.run("drover issue alice bob --role operator; for p in alice bob; do DROVER_HOME=$p drover init --from $p.pem; done")
	release := s.holdTask("DROVER_HOME=alice", "web1")
	web2.stop(syscall.SIGINT)
	s.fails(4, "drover revoke alice", `on 1 of 2 hosts`, `were missed.*: web2`)
	s.await("! kill -0 $(cat held)")
	release(4, `operator/alice .* is revoked`)

	web2.serve()
	s.run("drover hosts", `web2: it has missed a revocation`)
	s.run("drover revoke", `on 2 of 2 hosts`)
	s.fails(4, "export DROVER_HOME=alice; drover hosts add web2 "+web2.address+"; drover run --enrolled web2 -m ping", `is revoked`)

	t.Log("a revoked host is forgotten, can't be renewed, and other operators hear of it")
	s.run("drover revoke web2; drover hosts >table; ! grep web2 table")
	s.fails(4, "drover hosts add web2 "+web2.address+"; drover hosts renew web2", `agent/web2 .* is revoked`)
	s.run("drover hosts forget web2; DROVER_HOME=bob drover hosts web1; cmp bob/identity/revoked.pem .drover/identity/revoked.pem")

	t.Log("an admin whose key was copied revokes it, and carries on")
	s.run("cp -R .drover stolen; drover revoke admin/boss; drover run --enrolled web1 -m ping", `new key`)
	s.fails(4, "DROVER_HOME=stolen drover run --enrolled web1 -m ping", `admin/boss .* is revoked`)

	t.Log("CA keys from an old backup bring nobody back")
	s.run("drover init --ca-dir stolen/ca >/dev/null; drover issue carol --role operator --ca-dir stolen/ca; drover revoke carol --ca-dir stolen/ca")
	s.fails(4, "DROVER_HOME=alice drover run --enrolled web1 -m ping", `is revoked`)
}

func TestRotation(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	web2 := s.host("web2")
	s.run("drover issue alice bob --role operator; for p in alice bob; do DROVER_HOME=$p drover init --from $p.pem; done; rm alice.pem")
	web2.stop(syscall.SIGINT)
	s.fails(4, "drover ca rotate begin", `operator/alice, operator/bob`, `don't trust the new CAs yet: web2`)
	s.run("drover issue alice --role operator; DROVER_HOME=alice drover init --from alice.pem")
	s.run("for p in alice bob .drover; do DROVER_HOME=$p drover run --enrolled web1 -m ping; done")

	release := s.holdTask("DROVER_HOME=alice", "web1")
	s.fails(4, "drover ca rotate finish", `old CAs are still trusted.*: web2`)
	s.fails(1, "drover hosts forget web2; drover ca rotate finish", `would be shut out: web2`)
	web2.serve()
	s.run("drover ca rotate finish", `web2: renewed`, `retired`, `need one from .*: operator/bob`)
	release(0, `finished`)

	s.run("drover ca rotate finish; drover run --enrolled all -m ping; DROVER_HOME=alice drover run --enrolled web1 -m ping")
	s.run("cat web?/identity/*-ca.pem | grep -c BEGIN; grep -o 'BEGIN PRIVATE' .drover/ca/ca.json | wc -l", `^4\n2$`)
	s.fails(4, "cp alice/identity/host-ca.pem bob/identity; DROVER_HOME=bob drover run --enrolled web1 -m ping", `operator/bob is untrusted`)
	s.fails(1, "DROVER_HOME=other drover init; drover hosts renew --ca-dir other/ca", `not the ones that \S+ trusts`)
}

func TestOwnPKI(t *testing.T) {
	testkit.NeedProgram(t, "openssl")
	s := newSite(t)
	web1 := s.enroll("web1", "")
	s.run(`rm -r .drover web1/identity; umask 077
		ec='-newkey ec -pkeyopt ec_paramgen_curve:P-384'
		for ca in operator host; do openssl req -x509 $ec -nodes -subj /CN=$ca -keyout $ca.key -out $ca-ca.pem -addext keyUsage=keyCertSign,cRLSign; done
		openssl req -x509 $ec -nodes -subj /CN=middle -keyout middle.key -out middle-ca.pem -CA host-ca.pem -CAkey host.key
		leaf() {
			mkdir -p $1; cp operator-ca.pem host-ca.pem $1
			openssl req -x509 -newkey $2 -nodes -keyout $1/key.pem -out $1/cert.pem -CA $3-ca.pem -CAkey $3.key -subj "/CN=x$5" \
				-addext basicConstraints=CA:FALSE -addext subjectAltName=URI:spiffe://example.com/$4
		}
		leaf web1/identity rsa:2048 middle agent/web1; cat middle-ca.pem >>web1/identity/cert.pem
		leaf .drover/identity ed25519 operator admin/boss
		leaf ci/identity ed25519 operator ci/shop '/OU=drover-host:web*/OU=drover-user:shop'
		printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\ndefault_crl_days=9\ncertificate=operator-ca.pem\nprivate_key=operator.key\n' >ca.cnf
		touch index; echo 01 >number
		openssl ca -config ca.cnf -revoke ci/identity/cert.pem; openssl ca -config ca.cnf -gencrl -out crl.pem`)
	web1.serve()
	s.run("drover run --enrolled web1 -m ping; drover hosts")
	s.fails(4, "cp .drover/home.json ci; DROVER_HOME=ci drover run --enrolled web1 -m ping", `only as shop`)
	s.run("drover revoke --list crl.pem", `on 1 of 1 host`)
	s.fails(4, "DROVER_HOME=ci drover run --enrolled web1 -m ping", `is revoked`)
}
