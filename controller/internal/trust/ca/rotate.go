package ca

import (
	"crypto"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/identity"
)

var errNotRotating = errors.New("no rotation is under way; start one with `drover ca rotate begin`")

// Rotating reports whether old CAs are trusted beside new ones.
func (a *Authority) Rotating() bool { return len(a.Trust().OperatorCAs) > 1 }

// BeginRotation adds two new CAs, unless a rotation is under way. The new operator CA signs from now on.
func (a *Authority) BeginRotation() error {
	return a.edit(func() error {
		if len(a.trust.OperatorCAs) > 1 {
			return nil
		}
		cas, err := identity.NewCAs(a.state.Domain, a.Now())
		if err != nil {
			return err
		}
		a.trust.OperatorCAs = append(a.trust.OperatorCAs, cas.Operator.Certificate)
		a.trust.HostCAs = append(a.trust.HostCAs, cas.Host.Certificate)
		a.keys = append(a.keys, cas.Operator.Key, cas.Host.Key)
		return a.restoreKeys()
	})
}

// SwitchHostCA makes the new host CA sign from now on.
func (a *Authority) SwitchHostCA() error {
	return a.edit(func() error {
		if len(a.trust.HostCAs) < 2 {
			return errNotRotating
		}
		a.state.NewHostCASigns = true
		return nil
	})
}

// FinishRotation drops the old CAs and destroys their keys.
func (a *Authority) FinishRotation() error {
	return a.edit(func() error {
		if len(a.trust.HostCAs) < 2 {
			return errNotRotating
		}
		operator, host := last(a.trust.OperatorCAs), last(a.trust.HostCAs)
		a.state.Retired = append(a.state.Retired, fingerprint(a.trust.OperatorCAs[0]))
		kept := identity.Trust{OperatorCAs: []*x509.Certificate{operator}, HostCAs: []*x509.Certificate{host}}
		a.trust, a.state.NewHostCASigns = kept.WithRevocations(a.trust.Revocations...), false
		a.keys = slices.DeleteFunc(a.keys, func(key crypto.Signer) bool { return !identity.Owns(key, operator) && !identity.Owns(key, host) })
		return a.restoreKeys()
	})
}
