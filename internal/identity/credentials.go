package identity

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// Credentials is all that one end needs: who it is, and whom it believes.
type Credentials struct {
	Key   crypto.Signer
	Chain []*x509.Certificate // Its own certificate, then any intermediate CAs.
	Trust
}

// The files of a credentials folder.
const (
	KeyFile         = "key.pem"
	CertificateFile = "cert.pem"
	OperatorCAFile  = "operator-ca.pem"
	HostCAFile      = "host-ca.pem"
	RevocationsFile = "revoked.pem"
)

// ErrNoCredentials says that a folder holds no certificate.
var ErrNoCredentials = errors.New("no certificate")

// Load reads a credentials folder.
func Load(dir string) (Credentials, error) {
	var c Credentials
	// A renewal in another process must not land between the certificate and its key.
	unlock, err := safefile.Lock(dir)
	if err == nil {
		defer unlock()
		c.Chain, err = readPEM(dir, CertificateFile, ParseCertificates)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(c.Chain) == 0 {
		return c, fmt.Errorf("%w at %s", ErrNoCredentials, filepath.Join(dir, CertificateFile))
	} else if err != nil {
		return c, err
	}
	if c.Key, err = KeyFor(dir, c.Chain[0]); err != nil {
		return c, err
	}
	if c.OperatorCAs, err = readPEM(dir, OperatorCAFile, ParseCertificates); err != nil {
		return c, err
	}
	if c.HostCAs, err = readPEM(dir, HostCAFile, ParseCertificates); err != nil {
		return c, err
	}
	lists, err := readPEM(dir, RevocationsFile, ParseRevocations)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	c.Trust = c.WithRevocations(lists...)
	return c, nil
}

func readPEM[T any](dir, name string, parse func([]byte) ([]T, error)) ([]T, error) {
	path := filepath.Join(dir, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	items, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return items, nil
}

// Keys reads the private keys of a credentials folder, the newest last.
func Keys(dir string) ([]crypto.Signer, error) {
	path := filepath.Join(dir, KeyFile)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("the private key %s is open to other users (mode %04o); run `chmod 600 %s`, and replace the key if anyone may have read it",
			path, info.Mode().Perm(), path)
	}
	return readPEM(dir, KeyFile, ParseKeys)
}

// KeyFor finds the private key of cert in a credentials folder.
func KeyFor(dir string, cert *x509.Certificate) (crypto.Signer, error) {
	keys, err := Keys(dir)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(keys, func(key crypto.Signer) bool { return Owns(key, cert) })
	if i < 0 {
		return nil, fmt.Errorf("%s does not hold the key of the certificate for %q", filepath.Join(dir, KeyFile), cert.Subject.CommonName)
	}
	return keys[i], nil
}

// Owns reports whether cert was issued for key.
func Owns(key crypto.Signer, cert *x509.Certificate) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}

// WriteFunc replaces one file.
type WriteFunc func(path string, data []byte, mode fs.FileMode) error

// Save writes c to a credentials folder. A crash at any point leaves a certificate
// with its key: the key file holds both the old key and the new while the certificate changes.
func (c Credentials) Save(dir string) error { return c.SaveWith(dir, safefile.Write) }

// SaveWith is Save with another way to write, such as os.WriteFile for a throw-away folder.
func (c Credentials) SaveWith(dir string, write WriteFunc) error {
	key, err := EncodeKey(c.Key)
	if err != nil {
		return err
	}
	type file struct {
		name string
		text []byte
		mode fs.FileMode
	}
	return editFolder(dir, func(oldKeys []byte) error {
		files := []file{
			{OperatorCAFile, EncodeCertificates(c.OperatorCAs...), 0o644},
			{HostCAFile, EncodeCertificates(c.HostCAs...), 0o644},
			{RevocationsFile, EncodeRevocations(c.Revocations...), 0o644},
		}
		// While the certificate stays, so does any key that awaits its own.
		chain, _ := readPEM(dir, CertificateFile, ParseCertificates)
		if _, err := KeyFor(dir, c.Chain[0]); err != nil || !slices.EqualFunc(chain, c.Chain, (*x509.Certificate).Equal) {
			files = append(files,
				file{KeyFile, joinKeys(oldKeys, key), 0o600},
				file{CertificateFile, EncodeCertificates(c.Chain...), 0o644},
				file{KeyFile, key, 0o600})
		}
		for _, file := range files {
			path := filepath.Join(dir, file.name)
			if old, _ := os.ReadFile(path); !bytes.Equal(old, file.text) {
				if err := write(path, file.text, file.mode); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// AddKey keeps a new key in a credentials folder, beside any in use, until its certificate comes.
func AddKey(dir string, key crypto.Signer) error {
	text, err := EncodeKey(key)
	if err != nil {
		return err
	}
	return editFolder(dir, func(oldKeys []byte) error {
		return safefile.Write(filepath.Join(dir, KeyFile), joinKeys(oldKeys, text), 0o600)
	})
}

func joinKeys(oldKeys, key []byte) []byte {
	if len(oldKeys) == 0 {
		return key
	}
	return slices.Concat(oldKeys, []byte("\n"), key)
}

func editFolder(dir string, edit func(oldKeys []byte) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unlock, err := safefile.Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	oldKeys, err := os.ReadFile(filepath.Join(dir, KeyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return edit(oldKeys)
}
