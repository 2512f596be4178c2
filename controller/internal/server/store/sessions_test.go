package store

import (
	"errors"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

func TestAPassHoldsForItsKindUntilSpentOrExpired(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx := testkit.Context(t)
		secret, err := s.CreatePass(ctx, Session, []byte("alice"), 12*time.Hour)
		must(t, err)
		old, err := s.CreatePass(ctx, Session, []byte("bob"), -time.Second)
		must(t, err)
		expect := func(what, want string) func([]byte, error) {
			return func(proof []byte, err error) {
				if string(proof) != want || (want == "") != errors.Is(err, ErrNotFound) {
					t.Errorf("%s: %q, %v", what, proof, err)
				}
			}
		}
		expect("reading", "alice")(s.Pass(ctx, Session, secret))
		expect("reading when expired", "")(s.Pass(ctx, Session, old))
		expect("spending when expired", "")(s.SpendPass(ctx, Session, old))
		expect("spending as another kind", "")(s.SpendPass(ctx, SignInLink, secret))
		expect("spending", "alice")(s.SpendPass(ctx, Session, secret))
		expect("reading when spent", "")(s.Pass(ctx, Session, secret))
	})
}
