package identity

import (
	"crypto/x509"
	"fmt"
	"time"
)

// Peer is the holder of a certificate.
type Peer struct {
	ID
	Limits Limits
	Chain  []*x509.Certificate // The holder's own certificate first.
}

// Describe reads a certificate chain, without checking who signed it.
func Describe(chain []*x509.Certificate) (*Peer, error) {
	id, err := IDOf(chain[0])
	if err != nil {
		return nil, err
	}
	limits := limitsOf(chain[0])
	return &Peer{ID: id, Limits: limits, Chain: chain}, limits.validateFor(id.Role)
}

// Serial gives the certificate's serial number in hexadecimal.
func (p *Peer) Serial() string { return p.Chain[0].SerialNumber.Text(16) }

// Expires gives the end of the certificate's life.
func (p *Peer) Expires() time.Time { return p.Chain[0].NotAfter }

// life is how long the certificate was issued for, less the allowance for slow clocks.
func (p *Peer) life() time.Duration {
	life := p.Expires().Sub(p.Chain[0].NotBefore)
	if life > backdate {
		return life - backdate
	}
	return life
}

// RenewalDue reports whether half of the certificate's life has passed.
func (p *Peer) RenewalDue(now time.Time) bool { return p.Expires().Sub(now) < p.life()/2 }

// ExpiryWarning is empty until the last quarter of the certificate's life.
func (p *Peer) ExpiryWarning(now time.Time) string {
	if p.Role == RoleJob || p.Expires().Sub(now) >= p.life()/4 {
		return ""
	}
	return fmt.Sprintf("the certificate of %s expires on %s; %s", p.ID, stamp(p.Expires()), p.renewalAdvice())
}

func (p *Peer) renewalAdvice() string {
	if p.Role == RoleAgent || p.Role == RoleAdmin {
		return "run `drover hosts renew` where the CA keys are"
	}
	return fmt.Sprintf("ask for a new one, made with `drover issue %s --role %s`", p.Name, p.Role)
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }
