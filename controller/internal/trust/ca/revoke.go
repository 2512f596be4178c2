package ca

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"math/big"
	"slices"
)

// Revoke adds the certificates that match to their CAs' lists, and returns those that were not on them yet.
func (a *Authority) Revoke(match func(Record) bool) ([]Record, error) {
	var revoked []Record
	err := a.edit(func() error {
		records, err := a.issued()
		if err != nil {
			return err
		}
		revoked = slices.DeleteFunc(records, func(r Record) bool { return r.Revoked || !match(r) })
		for _, ca := range slices.Concat(a.trust.OperatorCAs, a.trust.HostCAs) {
			if err := a.extendList(ca, revoked); err != nil {
				return err
			}
		}
		return nil
	})
	return revoked, err
}

// extendList signs the next list of ca, if any of the records are its own.
func (a *Authority) extendList(ca *x509.Certificate, records []Record) error {
	now := a.Now()
	// The clock keeps the number rising even if the folder was restored from a backup.
	next := &x509.RevocationList{Number: big.NewInt(now.UnixMilli()), ThisUpdate: now, NextUpdate: ca.NotAfter}
	for _, r := range records {
		if r.Issuer != ca.Subject.CommonName {
			continue
		}
		serial, ok := new(big.Int).SetString(r.Serial, 16)
		if !ok {
			return fmt.Errorf("%s holds the bad serial number %q", a.path(issuedFile), r.Serial)
		}
		next.RevokedCertificateEntries = append(next.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: serial, RevocationTime: now})
	}
	if len(next.RevokedCertificateEntries) == 0 {
		return nil
	}
	for _, list := range a.trust.Revocations {
		if bytes.Equal(list.RawIssuer, ca.RawSubject) {
			next.RevokedCertificateEntries = slices.Concat(list.RevokedCertificateEntries, next.RevokedCertificateEntries)
			if list.Number.Cmp(next.Number) >= 0 {
				next.Number.Add(list.Number, big.NewInt(1))
			}
		}
	}
	issuer, err := a.issuer(ca)
	if err != nil {
		return err
	}
	der, err := x509.CreateRevocationList(rand.Reader, next, ca, issuer.Key)
	if err != nil {
		return err
	}
	list, err := x509.ParseRevocationList(der)
	if err != nil {
		return err
	}
	a.trust = a.trust.WithRevocations(list)
	return nil
}

// Adopt takes in lists of its own CAs that are newer than the folder's. A folder
// that was restored from a backup would otherwise undo the revocations made since.
func (a *Authority) Adopt(lists []*x509.RevocationList) error {
	if !a.Trust().Lacks(lists) {
		return nil
	}
	return a.edit(func() error {
		a.trust = a.trust.WithRevocations(lists...)
		return nil
	})
}
