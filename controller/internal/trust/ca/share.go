package ca

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/drover-project/drover/internal/identity"
)

// ErrOtherFleet says that two CA folders are not copies of one, or have been rotated apart.
var ErrOtherFleet = errors.New("the CAs are not the same")

// snapshot is a whole folder, keys and all.
type snapshot struct {
	State  state    `json:"state"`
	Issued []Record `json:"issued"`
}

func fingerprint(ca *x509.Certificate) string { return fmt.Sprintf("%x", sha256.Sum256(ca.Raw)) }

// lineage lists every operator CA that a folder has had, the first one first.
func lineage(s state, trust identity.Trust) []string {
	all := slices.Clone(s.Retired)
	for _, ca := range trust.OperatorCAs {
		all = append(all, fingerprint(ca))
	}
	return all
}

// progress rises with each step of each rotation.
func progress(s state, trust identity.Trust) int {
	steps := 3*len(s.Retired) + len(trust.OperatorCAs)
	if s.NewHostCASigns {
		steps++
	}
	return steps
}

// IsAheadOf says whether trust has the CAs of an earlier step in this folder's rotations.
func (a *Authority) IsAheadOf(trust identity.Trust) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, theirs := lineage(a.state, a.trust), lineage(state{}, trust)
	if len(theirs) == 0 {
		return false
	}
	oldest, newest := slices.Index(known, theirs[0]), slices.Index(known, theirs[len(theirs)-1])
	return newest >= 0 && (newest < len(known)-1 || oldest < len(a.state.Retired))
}

// Origin is the same for all copies of a folder, through all rotations.
func (a *Authority) Origin() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return lineage(a.state, a.trust)[0]
}

// Stamp is a cheap text that changes when the folder does, as of the last Refresh.
func (a *Authority) Stamp() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var size int64
	if info, err := os.Stat(a.path(issuedFile)); err == nil {
		size = info.Size()
	}
	return fmt.Sprint(size, a.state.SealedKeys != nil, progress(a.state, a.trust), a.state.Revocations)
}

// Merge takes in what Merge returned for another copy of the folder, if anything: its rotations,
// certificates and revocations. It returns what both know, which is the same bytes if this copy
// adds nothing. Those bytes hold the keys, as well or as badly guarded as the folder does.
func (a *Authority) Merge(other []byte) ([]byte, error) {
	var both snapshot
	err := a.edit(func() error {
		if other == nil {
			both.State = a.state
		} else if err := json.Unmarshal(other, &both); err != nil {
			return err
		}
		theirs, err := both.State.parse("the other copy of " + stateFile)
		if err != nil {
			return err
		}
		if err := a.mergeRotations(&both.State, theirs); err != nil {
			return err
		}
		mine, err := a.issued()
		if err != nil {
			return err
		}
		late := slices.Concat(renewedUnseen(without(both.Issued, mine), a.trust), renewedUnseen(without(mine, both.Issued), theirs))
		if err := a.mergeRevocations(theirs.Revocations, late); err != nil {
			return err
		}
		both.State.Revocations = string(identity.EncodeRevocations(a.trust.Revocations...))
		both.Issued, err = a.mergeRecords(mine, both.Issued)
		return err
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(both)
}

func (a *Authority) mergeRotations(other *state, theirs identity.Trust) error {
	mine, others := lineage(a.state, a.trust), lineage(*other, theirs)
	if common := min(len(mine), len(others)); !slices.Equal(mine[:common], others[:common]) {
		return ErrOtherFleet
	}
	encrypted := a.state.SealedKeys != nil
	lead := progress(a.state, a.trust) - progress(*other, theirs)
	if lead > 0 || lead == 0 && encrypted && other.SealedKeys == nil {
		*other = a.state
	}
	if lead >= 0 {
		return nil
	}
	a.state, a.keys = *other, nil
	a.trust.OperatorCAs, a.trust.HostCAs = theirs.OperatorCAs, theirs.HostCAs
	if err := a.openKeys(); err != nil || !encrypted || a.state.SealedKeys != nil {
		return err
	}
	passphrase, err := a.passphrase()
	if err != nil {
		return err
	}
	return a.storeKeys(passphrase)
}

// renewedUnseen picks, from the records that a copy has never seen, those that descend from a certificate
// which it has revoked. Whoever revoked that could not name these, and a holder must not get away by renewing.
func renewedUnseen(unseen []Record, trust identity.Trust) (late []Record) {
	caught := map[string]bool{}
	for _, r := range unseen {
		if r.Renews != "" && (caught[r.Renews] || trust.Revokes(r.Renews)) {
			caught[r.Serial], late = true, append(late, r)
		}
	}
	return late
}

// mergeRevocations signs a new list where the newest lacks one of more, or an entry of another, as when two copies revoke at once.
func (a *Authority) mergeRevocations(theirs []*x509.RevocationList, more []Record) error {
	all := slices.Concat(theirs, a.trust.Revocations)
	a.trust.Revocations = nil
	a.trust = a.trust.WithRevocations(all...)
	for _, ca := range slices.Concat(a.trust.OperatorCAs, a.trust.HostCAs) {
		listed := map[string]bool{}
		var missing []Record
		for _, list := range slices.Concat(a.trust.Revocations, all) {
			if !bytes.Equal(list.RawIssuer, ca.RawSubject) {
				continue
			}
			newest := slices.Contains(a.trust.Revocations, list)
			for _, entry := range list.RevokedCertificateEntries {
				serial := entry.SerialNumber.Text(16)
				if !newest && !listed[serial] {
					missing = append(missing, Record{Issuer: ca.Subject.CommonName, Serial: serial})
				}
				listed[serial] = true
			}
		}
		for _, r := range more {
			if !listed[r.Serial] {
				missing = append(missing, r)
			}
		}
		if err := a.extendList(ca, missing); err != nil {
			return err
		}
	}
	return nil
}

func (a *Authority) mergeRecords(mine, theirs []Record) (_ []Record, err error) {
	cas := slices.Concat(a.trust.OperatorCAs, a.trust.HostCAs)
	theirs = slices.DeleteFunc(theirs, func(r Record) bool {
		return !slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return ca.Subject.CommonName == r.Issuer })
	})
	var lines bytes.Buffer
	for _, r := range without(theirs, mine) {
		if err := json.NewEncoder(&lines).Encode(r); err != nil {
			return nil, err
		}
	}
	if lines.Len() > 0 {
		err = a.appendRecords(lines.Bytes())
	}
	return append(theirs, without(mine, theirs)...), err
}

func without(records, known []Record) (rest []Record) {
	serials := map[string]bool{}
	for _, r := range known {
		serials[r.Serial] = true
	}
	for _, r := range records {
		if !serials[r.Serial] {
			r.Revoked = false
			rest = append(rest, r)
		}
	}
	return rest
}

// Wrap encrypts a secret for whoever has the key of one of the operator CAs.
func (a *Authority) Wrap(secret []byte) ([]byte, error) {
	ciphers, err := a.wrappers()
	if err != nil {
		return nil, err
	}
	var copies [][]byte
	for _, aead := range ciphers {
		copies = append(copies, aead.Seal(nil, nil, secret, nil))
	}
	return json.Marshal(copies)
}

// Unwrap undoes Wrap, or returns ErrOtherFleet.
func (a *Authority) Unwrap(wrapped []byte) ([]byte, error) {
	var copies [][]byte
	ciphers, err := a.wrappers()
	if err := errors.Join(err, json.Unmarshal(wrapped, &copies)); err != nil {
		return nil, err
	}
	for _, aead := range ciphers {
		for _, sealed := range copies {
			if secret, err := aead.Open(nil, nil, sealed, nil); err == nil {
				return secret, nil
			}
		}
	}
	return nil, ErrOtherFleet
}

func (a *Authority) wrappers() (ciphers []cipher.AEAD, err error) {
	for _, ca := range a.Trust().OperatorCAs {
		issuer, err := a.openIssuer(func() *x509.Certificate { return ca })
		if err != nil {
			return nil, err
		}
		private, err := x509.MarshalPKCS8PrivateKey(issuer.Key)
		if err != nil {
			return nil, err
		}
		key, err := hkdf.Key(sha256.New, private, ca.Raw, "drover wrap 1", 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		ciphers = append(ciphers, aead)
	}
	return ciphers, nil
}
