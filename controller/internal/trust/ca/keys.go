package ca

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"

	"golang.org/x/crypto/scrypt"

	"github.com/drover-project/drover/internal/identity"
)

// sealed is text under AES-256-GCM, with a key that scrypt draws from a passphrase.
type sealed struct {
	Salt []byte `json:"scrypt_salt"`
	Data []byte `json:"data"`
}

const scryptCost = 1 << 17 // 128 MiB for each guess.

func (s *sealed) cipher(passphrase []byte) (cipher.AEAD, error) {
	key, err := scrypt.Key(passphrase, s.Salt, scryptCost, 8, 1, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Unlock opens the keys now, so that a wrong passphrase shows before any work begins.
func (a *Authority) Unlock() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.openKeys()
}

func (a *Authority) openKeys() error {
	if a.keys != nil {
		return nil
	}
	text := []byte(a.state.Keys)
	if s := a.state.SealedKeys; s != nil {
		passphrase, err := a.passphrase()
		if err != nil {
			return err
		}
		aead, err := s.cipher(passphrase)
		if err != nil {
			return err
		}
		if text, err = aead.Open(nil, nil, s.Data, nil); err != nil {
			return fmt.Errorf("wrong passphrase for the CA keys in %s", a.dir)
		}
	}
	var err error
	if a.keys, err = identity.ParseKeys(text); err != nil {
		return fmt.Errorf("read %s: %w", a.path(stateFile), err)
	}
	return nil
}

// storeKeys puts the open keys in the state, encrypted unless passphrase is empty.
func (a *Authority) storeKeys(passphrase []byte) error {
	var text []byte
	for _, key := range a.keys {
		block, err := identity.EncodeKey(key)
		if err != nil {
			return err
		}
		text = append(text, block...)
	}
	if len(passphrase) == 0 {
		a.state.Keys, a.state.SealedKeys = string(text), nil
		return nil
	}
	s := &sealed{Salt: []byte(rand.Text())}
	aead, err := s.cipher(passphrase)
	if err != nil {
		return err
	}
	s.Data = aead.Seal(nil, nil, text, nil)
	a.state.Keys, a.state.SealedKeys = "", s
	return nil
}

// restoreKeys is storeKeys under the passphrase in force.
func (a *Authority) restoreKeys() error {
	if a.state.SealedKeys == nil {
		return a.storeKeys(nil)
	}
	passphrase, err := a.passphrase()
	if err != nil {
		return err
	}
	if len(passphrase) == 0 {
		return errors.New("the CA keys were encrypted meanwhile; run the command again")
	}
	return a.storeKeys(passphrase)
}

// SetPassphrase encrypts the keys anew or, given none, stores them in the clear.
func (a *Authority) SetPassphrase(passphrase []byte) error {
	return a.edit(func() error {
		a.passphrase = func() ([]byte, error) { return passphrase, nil }
		return a.storeKeys(passphrase)
	})
}
