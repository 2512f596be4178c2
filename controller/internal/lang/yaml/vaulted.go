package yaml

import (
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/internal/diag"
)

// Vaulted is a !vault value. It is decrypted when first used, so a run needs
// only the passwords of the values that it reads. The text is never a template.
type Vaulted struct {
	Ciphertext string
	force      func() (value.Value, error)
}

// Force returns the decrypted text.
func (v *Vaulted) Force() (value.Value, error) { return v.force() }

// LockedError is the failure to decrypt a Vaulted.
type LockedError struct {
	Ciphertext string
	cause      error
}

func (e *LockedError) Error() string { return e.cause.Error() }
func (e *LockedError) Unwrap() error { return e.cause }

func (p Parser) vaulted(ciphertext string, pos diag.Pos) *Vaulted {
	return &Vaulted{ciphertext, sync.OnceValues(func() (value.Value, error) {
		if p.Decrypt == nil {
			return nil, diag.At(pos, &LockedError{ciphertext, vault.ErrNoPassword})
		}
		plain, err := p.Decrypt([]byte(ciphertext))
		if err != nil {
			return nil, diag.At(pos, &LockedError{ciphertext, err})
		}
		return MarkVaulted(string(plain), ciphertext), nil
	})}
}
