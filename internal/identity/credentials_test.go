package identity_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
)

func TestKeyAndCertificateMatchWhereverSavingStops(t *testing.T) {
	f := identitytest.New(t)
	old, renewed := f.Agent("web1").Credentials(), f.Agent("web1").Credentials()
	for writes, finished := 0, false; !finished; writes++ {
		dir := t.TempDir()
		if err := old.SaveWith(dir, os.WriteFile); err != nil {
			t.Fatal(err)
		}
		left := writes
		finished = renewed.SaveWith(dir, func(path string, data []byte, mode fs.FileMode) error {
			if left--; left < 0 {
				return errors.New("killed")
			}
			return os.WriteFile(path, data, mode)
		}) == nil
		store, err := identity.Open(dir)
		if err != nil {
			t.Fatalf("after %d writes: %v", writes, err)
		}
		if keys, _ := identity.Keys(dir); finished && (len(keys) != 1 || !store.Self().Chain[0].Equal(renewed.Chain[0])) {
			t.Errorf("the old key or certificate was kept")
		}
	}
}

func TestNamesAndLimitsSurviveACertificate(t *testing.T) {
	f := identitytest.New(t)
	word := rapid.StringMatching(`[a-zA-Z0-9é日%#?:@+,=*._-]{1,12}`).Filter(func(s string) bool { return s != "." && s != ".." })
	words := rapid.SliceOfNDistinct(word, 0, 4, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		name, limits := word.Draw(t, "name"), identity.Limits{Hosts: words.Draw(t, "hosts"), Users: words.Draw(t, "users")}
		got, err := f.Trust().Verify(f.Domain, f.Credentials(identity.RoleOperator, name, limits).Chain, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		same := func(a, b []string) bool {
			return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
		}
		if got.Name != name || !same(got.Limits.Hosts, limits.Hosts) || !same(got.Limits.Users, limits.Users) {
			t.Fatalf("got %v with %v", got.ID, got.Limits)
		}
	})
}

func TestAJobMustNameItsLimits(t *testing.T) {
	f := identitytest.New(t)
	grant := identity.Grant{ID: identity.ID{Role: identity.RoleJob, Name: "1"}, Limits: identity.Limits{Users: []string{"app"}}, Life: time.Hour}
	if _, err := f.Mint(grant, time.Now()); err == nil {
		t.Error("a job with no hosts got a certificate, which would allow all")
	}
}

func TestBundleAsPeopleSaveIt(t *testing.T) {
	want := identitytest.New(t).Agent("web1").Credentials()
	bundle, err := want.Bundle()
	if err != nil {
		t.Fatal(err)
	}
	text := string(bundle)
	for name, saved := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"indented":         "    " + strings.ReplaceAll(text, "\n", "\n    "),
		"trailing spaces":  strings.ReplaceAll(text, "\n", " \n"),
		"blank lines":      strings.ReplaceAll(text, "\n", "\n\n"),
		"no final newline": strings.TrimSpace(text),
	} {
		got, _, err := identity.Enrolment([]byte(saved), t.TempDir(), false, time.Now())
		if again, _ := got.Bundle(); err != nil || !bytes.Equal(again, bundle) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, cut := range []int{0, 10, len(text) / 2, len(text) - 40} {
		if _, _, err := identity.Enrolment(bundle[:cut], t.TempDir(), false, time.Now()); err == nil {
			t.Errorf("the first %d bytes were accepted", cut)
		}
	}
}

func TestExpiryTimes(t *testing.T) {
	self := identitytest.New(t).Agent("web1").Self() // Good for a day.
	for _, c := range []struct {
		left      time.Duration
		due, warn bool
	}{{13 * time.Hour, false, false}, {11 * time.Hour, true, false}, {5 * time.Hour, true, true}} {
		now := self.Expires().Add(-c.left)
		if self.RenewalDue(now) != c.due || (self.ExpiryWarning(now) != "") != c.warn {
			t.Errorf("with %v left: due %v, warning %q", c.left, self.RenewalDue(now), self.ExpiryWarning(now))
		}
	}
}
