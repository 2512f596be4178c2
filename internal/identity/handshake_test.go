package identity_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
)

const greeting = "the server's first frame"

// listen greets each client that it lets in, and then reads until the connection ends.
func listen(t *testing.T, server *identity.Store) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			go func() {
				if conn, _, err := server.ServerCredentials(identity.Accept{Roles: identity.Controllers()}).ServerHandshake(raw); err == nil {
					defer conn.Close()
					_, _ = io.WriteString(conn, greeting)
					_, _ = io.Copy(io.Discard, conn)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func dial(t *testing.T, client *identity.Store, address string, expect identity.Expect) (net.Conn, error) {
	t.Helper()
	raw, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { raw.Close() })
	conn, _, err := client.ClientCredentials(expect).ClientHandshake(context.Background(), "", raw)
	if err != nil {
		return nil, err
	}
	got := make([]byte, len(greeting))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != greeting {
		t.Fatalf("the greeting arrived as %q, %v", got, err)
	}
	return conn, nil
}

func clockOff(store *identity.Store, by time.Duration) *identity.Store {
	store.Now = func() time.Time { return time.Now().Add(by) }
	return store
}

var web1 = identity.Expect{Names: []string{"web1"}}

func TestHandshake(t *testing.T) {
	f, other := identitytest.New(t), identitytest.New(t)
	const year = 365 * 24 * time.Hour
	trusting := func(c identity.Credentials) *identity.Store {
		c.Trust = f.Trust()
		return f.Store(c)
	}
	limited := func(hosts ...string) *identity.Store {
		return f.Store(f.Credentials(identity.RoleCI, "shop", identity.Limits{Hosts: hosts}))
	}
	swapped := &identity.CAs{Domain: f.Domain, Operator: f.Host, Host: f.Operator}
	renamed := &identity.CAs{Domain: "elsewhere", Operator: f.Operator, Host: f.Host}
	mint := func(cas *identity.CAs, role identity.Role) *identity.Store {
		c, err := cas.Mint(identity.Grant{ID: identity.ID{Role: role, Name: "web1"}, Life: time.Hour}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return trusting(c)
	}
	thisYear, nextYear := time.Now().UTC().Format("reads 2006-"), time.Now().Add(year).UTC().Format("reads 2006-")
	for name, c := range map[string]struct {
		client, server *identity.Store
		want           identity.Reason
		says           []string
	}{
		"admin":                           {f.Admin(), f.Agent("web1"), "", nil},
		"within limits":                   {limited("db1", "web*"), f.Agent("web1"), "", nil},
		"outside limits":                  {limited("db*"), f.Agent("web1"), identity.OutsideLimits, []string{"db*", "web1"}},
		"controller from another CA":      {trusting(other.Credentials(identity.RoleAdmin, "eve", identity.Limits{})), f.Agent("web1"), identity.Untrusted, []string{"agent refused", "admin/eve"}},
		"agent from another CA":           {f.Admin(), other.Agent("web1"), identity.Untrusted, []string{"host CA"}},
		"agent as a controller":           {f.Agent("web2"), f.Agent("web1"), identity.WrongRole, []string{"agent/web2"}},
		"server's client":                 {f.As(identity.RoleClient, "bob"), f.Agent("web1"), identity.WrongRole, nil},
		"controller as an agent":          {f.Admin(), f.As(identity.RoleAdmin, "web1"), identity.WrongRole, nil},
		"admin signed by the host CA":     {mint(swapped, identity.RoleAdmin), f.Agent("web1"), identity.Untrusted, nil},
		"agent signed by the operator CA": {f.Admin(), mint(swapped, identity.RoleAgent), identity.Untrusted, nil},
		"another domain":                  {f.Admin(), mint(renamed, identity.RoleAgent), identity.Untrusted, []string{`"elsewhere"`}},
		"wrong host":                      {f.Admin(), f.Agent("web2"), identity.WrongName, []string{`"web2", not "web1"`}},
		"expired controller":              {f.Store(f.Expired(identity.RoleOperator, "al")), f.Agent("web1"), identity.Expired, nil},
		"expired agent":                   {f.Admin(), f.Store(f.Expired(identity.RoleAgent, "web1")), identity.Expired, nil},
		"ten minutes slow":                {clockOff(f.Admin(), -10*time.Minute), clockOff(f.Agent("web1"), -10*time.Minute), "", nil},
		"ten minutes fast":                {f.Admin(), clockOff(f.Agent("web1"), 10*time.Minute), "", nil},
		"agent a year fast":               {f.Admin(), clockOff(f.Agent("web1"), year), identity.Expired, []string{"agent's clock " + nextYear, "controller's " + thisYear}},
		"agent a year slow":               {f.Admin(), clockOff(f.Agent("web1"), -year), identity.NotYetValid, []string{"agent's clock", "controller's " + thisYear}},
		"controller a year fast":          {clockOff(f.Admin(), year), f.Agent("web1"), identity.Expired, []string{"expired on", nextYear}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := dial(t, c.client, listen(t, c.server), web1)
			if c.want == "" {
				if err != nil {
					t.Fatal(err)
				}
				return
			}
			refusal := identity.RefusalFrom(err)
			if refusal == nil || refusal.Reason != c.want {
				t.Fatalf("got %#v, want %s", err, c.want)
			}
			for _, text := range c.says {
				if !strings.Contains(refusal.Text, text) {
					t.Errorf("%q lacks %q", refusal.Text, text)
				}
			}
			if again := identity.RefusalFrom(refusal.GRPCStatus().Err()); *again != *refusal {
				t.Errorf("as a status it became %#v", again)
			}
		})
	}
}

func TestRenewalAcceptsOnlyExpiry(t *testing.T) {
	f := identitytest.New(t)
	renewing := identity.Expect{Names: []string{"web1"}, AllowExpired: true}
	if _, err := dial(t, f.Admin(), listen(t, f.Store(f.Expired(identity.RoleAgent, "web1"))), renewing); err != nil {
		t.Error(err)
	}
	stranger := identitytest.New(t)
	for _, c := range []identity.Credentials{f.Expired(identity.RoleAgent, "web2"), stranger.Expired(identity.RoleAgent, "web1")} {
		if _, err := dial(t, f.Admin(), listen(t, f.Store(c)), renewing); identity.RefusalFrom(err) == nil {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestRevocationClosesOnlyTheHoldersConnections(t *testing.T) {
	f := identitytest.New(t)
	agent, alice, bob := f.Agent("web1"), f.As(identity.RoleOperator, "alice"), f.As(identity.RoleOperator, "bob")
	address := listen(t, agent)
	alices, _ := dial(t, alice, address, web1)
	bobs, _ := dial(t, bob, address, web1)
	for _, change := range []func(*identity.Credentials){
		func(c *identity.Credentials) { c.Trust = c.WithRevocations(f.Revoke(2, alice.Self())) },
		func(c *identity.Credentials) { c.Trust = c.WithRevocations(f.Revoke(1)) },
		func(c *identity.Credentials) { c.Trust = c.WithRevocations(identitytest.New(t).Revoke(3, bob.Self())) },
	} {
		if err := agent.Update(func(c *identity.Credentials) error { change(c); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := alices.Read(make([]byte, 1)); err == nil {
		t.Error("the revoked connection is open")
	}
	if _, err := dial(t, alice, address, web1); identity.RefusalFrom(err) == nil || agent.Check(alice.Self()) == nil {
		t.Errorf("an older list undid the revocation: %v", err)
	}
	_ = bobs.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := bobs.Read(make([]byte, 1)); !err.(net.Error).Timeout() || agent.Check(bob.Self()) != nil { //nolint:errorlint // Read's own error.
		t.Errorf("a bystander was cut off: %v", err)
	}
}

func TestNoOldTLSAndNoResumption(t *testing.T) {
	f := identitytest.New(t)
	address, c := listen(t, f.Agent("web1")), f.Admin().Credentials()
	config := &tls.Config{
		InsecureSkipVerify: true, ClientSessionCache: tls.NewLRUClientSessionCache(1),
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Chain[0].Raw}, PrivateKey: c.Key}},
	}
	for range 2 {
		conn, err := tls.Dial("tcp", address, config)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Read(make([]byte, 1)); err != nil || conn.ConnectionState().DidResume {
			t.Errorf("resumed: %v, %v", conn.ConnectionState().DidResume, err)
		}
		conn.Close()
	}
	config.MaxVersion = tls.VersionTLS12
	if _, err := tls.Dial("tcp", address, config); err == nil {
		t.Error("TLS 1.2 was accepted")
	}
}
