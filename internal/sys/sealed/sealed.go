// Package sealed encrypts what a controller keeps on its own disk.
package sealed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	keyFile = "storage.key"
	keySize = 32
)

// ErrUnreadable says that data was changed, or sealed with another key or for another place.
var ErrUnreadable = errors.New("it is damaged, or was encrypted with another key")

// Key seals with AES-256-GCM. It is safe for concurrent use.
type Key struct{ aead cipher.AEAD }

// NewKey takes 32 secret bytes.
func NewKey(secret []byte) (*Key, error) {
	if len(secret) != keySize {
		return nil, fmt.Errorf("a key has %d bytes, not %d", keySize, len(secret))
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead}, err
}

// HomeKey reads the key of a controller's home. It makes the key, and the folder, if there is none.
func HomeKey(home string) (*Key, error) {
	path := filepath.Join(home, keyFile)
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret, err = create(path)
	}
	if err != nil {
		return nil, err
	}
	key, err := NewKey(secret)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func create(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	unlock, err := safefile.Lock(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	secret, err := os.ReadFile(path) // Another process may have been first.
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	secret = make([]byte, keySize)
	_, _ = rand.Read(secret) // It never fails.
	return secret, safefile.Write(path, secret, 0o600)
}

// Seal appends plain to dst, encrypted. It opens only under the same place, which names its format and where it belongs.
func (k *Key) Seal(dst, plain []byte, place string) []byte {
	return k.aead.Seal(dst, nil, plain, []byte(place))
}

// Open appends what Seal was given to dst.
func (k *Key) Open(dst, sealed []byte, place string) ([]byte, error) {
	plain, err := k.aead.Open(dst, nil, sealed, []byte(place))
	if err != nil {
		return nil, ErrUnreadable
	}
	return plain, nil
}
