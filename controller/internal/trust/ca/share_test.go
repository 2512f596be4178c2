package ca

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/identity"
)

func copies(t *testing.T, n int) []*Authority {
	t.Helper()
	first, err := Create(t.TempDir(), "example.test", nil)
	if err != nil {
		t.Fatal(err)
	}
	all := []*Authority{first}
	for len(all) < n {
		dir := filepath.Join(t.TempDir(), "ca")
		err := os.CopyFS(dir, os.DirFS(first.dir))
		next, openErr := Open(dir, first.passphrase)
		if err := errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		all = append(all, next)
	}
	return all
}

// Copies issue, revoke and merge in any order. In the end each knows everything, and has nothing to add.
func TestCopiesComeToAgree(t *testing.T) {
	for seed := range uint64(6) {
		random, all := rand.New(rand.NewPCG(seed, 0)), copies(t, 3)
		var shared []byte
		revoked := map[string]bool{}
		merge := func(a *Authority) (err error) { shared, err = a.Merge(shared); return err }
		for step := range 30 {
			var err error
			switch a := all[random.IntN(len(all))]; {
			case step == 15:
				err = a.BeginRotation()
			case random.IntN(3) == 0:
				err = merge(a)
			case random.IntN(2) == 0:
				var made identity.Credentials
				role := []identity.Role{identity.RoleAgent, identity.RoleAdmin}[random.IntN(2)]
				if made, err = a.Issue(identity.Grant{ID: identity.ID{Role: role, Name: "n"}, Life: time.Hour}, nil); err == nil {
					revoked[made.Chain[0].SerialNumber.Text(16)] = false
				}
			default:
				var gone []Record
				gone, err = a.Revoke(func(Record) bool { return random.IntN(2) == 0 })
				for _, r := range gone {
					revoked[r.Serial] = true
				}
			}
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
		for _, a := range all {
			if err := merge(a); err != nil {
				t.Fatal(err)
			}
		}
		for agreed, i := shared, 0; i < len(all); i++ {
			mergeErr := merge(all[i])
			records, err := all[i].Issued()
			if err := errors.Join(mergeErr, err); err != nil || !bytes.Equal(shared, agreed) || !all[i].Rotating() || len(records) != len(revoked) ||
				slices.ContainsFunc(records, func(r Record) bool { return r.Revoked != revoked[r.Serial] }) {
				t.Fatalf("seed %d: copy %d has %v, not %v: %v", seed, i, records, revoked, err)
			}
		}
	}
}

func TestACopyFollowsAWholeRotationButNotAnotherFleetOrARivalRotation(t *testing.T) {
	all, stranger := copies(t, 3), copies(t, 1)[0]
	ahead, behind, rival := all[0], all[1], all[2]
	err := errors.Join(ahead.BeginRotation(), ahead.SwitchHostCA(), ahead.FinishRotation(), rival.BeginRotation())
	shared, mergeErr := ahead.Merge(nil)
	wrapped, wrapErr := ahead.Wrap([]byte("secret"))
	if err := errors.Join(err, mergeErr, wrapErr); err != nil {
		t.Fatal(err)
	}
	for _, other := range []*Authority{rival, stranger} {
		_, mergeErr := other.Merge(shared)
		if _, err := other.Unwrap(wrapped); !errors.Is(mergeErr, ErrOtherFleet) || !errors.Is(err, ErrOtherFleet) {
			t.Errorf("merge: %v; unwrap: %v", mergeErr, err)
		}
	}
	_, mergeErr = behind.Merge(shared)
	if secret, err := behind.Unwrap(wrapped); mergeErr != nil || string(secret) != "secret" || behind.Origin() != ahead.Origin() {
		t.Errorf("merge: %v; unwrap: %q, %v", mergeErr, secret, err)
	}
}

func TestAFolderIsAheadOnlyOfItsOwnEarlierSteps(t *testing.T) {
	a, err := Create(t.TempDir(), "fleet", nil)
	if err != nil {
		t.Fatal(err)
	}
	var earlier []identity.Trust
	for i, step := range []func() error{a.BeginRotation, a.FinishRotation, a.BeginRotation, a.FinishRotation} {
		earlier = append(earlier, a.Trust())
		lagging, err := Open(a.dir, nil)
		if err = errors.Join(err, step()); err != nil {
			t.Fatal(err)
		}
		if lagging.IsAheadOf(a.Trust()) || a.IsAheadOf(a.Trust()) || slices.ContainsFunc(earlier, func(e identity.Trust) bool { return !a.IsAheadOf(e) }) {
			t.Errorf("after step %d, the wrong one is ahead", i+1)
		}
	}
}
