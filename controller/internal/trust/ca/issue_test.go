package ca

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/identity"
)

func TestNoRenewalEscapesARevocation(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	server, err := Create(dir, "test", nil)
	check(err)
	admin, err := Open(dir, nil)
	check(err)
	for round := range 10 {
		first, err := server.Issue(identity.Grant{ID: identity.ID{Role: identity.RoleAgent, Name: "web1"}, Life: time.Hour}, nil)
		check(err)
		agent, err := identity.Describe(first.Chain)
		check(err)
		var revoking sync.WaitGroup
		var revokeErr error
		revoking.Go(func() { _, revokeErr = admin.Revoke(func(r Record) bool { return r.Name == "web1" }) })
		if round%2 == 0 {
			revoking.Wait()
		}
		_, _ = server.Renew(agent, first.Key.Public(), time.Hour) // Either may come first.
		revoking.Wait()
		check(revokeErr)
		check(admin.Refresh())
		records, err := admin.Issued()
		if check(err); len(records) != 2*(round+1) || slices.ContainsFunc(records, func(r Record) bool { return !r.Revoked }) {
			t.Fatalf("round %d left %+v", round, records)
		}
	}
}
