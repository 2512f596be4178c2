// Package vault reads and writes Ansible's vault format, versions 1.1 and 1.2.
//
// A vault is a header line and then, in hex, three hex lines: a salt, an
// HMAC-SHA256 of the ciphertext, and the padded text under AES-256-CTR. The two
// keys and the counter come from the password by PBKDF2.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/charset"
)

const (
	magic      = "$ANSIBLE_VAULT"
	cipherName = "AES256"
	keySize    = 32
	iterations = 10000
	lineWidth  = 80

	// DefaultID is the id of a password that was given none.
	DefaultID = "default"
)

var (
	// ErrNoPassword means that something is encrypted and no password was given.
	ErrNoPassword = errors.New("this is encrypted with vault, and no vault password was given")
	// ErrWrongPassword means that no password fits, or that the ciphertext was changed.
	ErrWrongPassword = errors.New("decryption failed: no vault password fits")
)

// Secret is one vault password.
type Secret struct {
	ID       string
	Password []byte
}

// Forms returns the password as it was meant and then, if its file has a byte
// order mark, as it was saved: Ansible takes the mark for part of it.
func (s Secret) Forms() []Secret {
	if meant := charset.UTF8(s.Password); !bytes.Equal(meant, s.Password) {
		return []Secret{{s.ID, bytes.TrimSpace(meant)}, s}
	}
	return []Secret{s}
}

// Keyring is the passwords of one run. A nil *Keyring has none.
type Keyring struct {
	Secrets []Secret
	// MatchID tries only the passwords whose id the vault names.
	MatchID bool
}

// IsEncrypted reports whether data is a vault.
func IsEncrypted(data []byte) bool {
	return bytes.HasPrefix(charset.UTF8(data[:min(len(data), 64)]), []byte(magic+";"))
}

// Encrypt seals plain. An empty salt, the safe choice, means a random one.
func Encrypt(plain []byte, secret Secret, salt []byte) ([]byte, error) {
	if strings.ContainsAny(secret.ID, ";\r\n") {
		return nil, fmt.Errorf("the vault id %q can't hold a semicolon or a line break", secret.ID)
	}
	if len(salt) == 0 {
		salt = make([]byte, keySize)
		_, _ = rand.Read(salt) // It never fails.
	}
	k, err := deriveKeys(secret.Password, salt)
	if err != nil {
		return nil, err
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	sealed := slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding))
	k.stream.XORKeyStream(sealed, sealed)

	out := fmt.Appendf(nil, "%s;1.1;%s\n", magic, cipherName)
	if secret.ID != "" && secret.ID != DefaultID {
		out = fmt.Appendf(nil, "%s;1.2;%s;%s\n", magic, cipherName, secret.ID)
	}
	body := hex.AppendEncode(nil, hex.AppendEncode(fmt.Appendf(nil, "%x\n%x\n", salt, k.sum(sealed)), sealed))
	out = slices.Grow(out, len(body)+len(body)/lineWidth+1)
	for line := range slices.Chunk(body, lineWidth) {
		out = append(append(out, line...), '\n')
	}
	return out, nil
}

// Decrypt opens a vault. It also returns the password that fitted, under the
// id that the vault names, so that an edit can be sealed as it was.
func (r *Keyring) Decrypt(data []byte) ([]byte, Secret, error) {
	e, err := parseEnvelope(data)
	if err != nil {
		return nil, Secret{}, err
	}
	if r == nil || len(r.Secrets) == 0 {
		return nil, Secret{}, ErrNoPassword
	}
	for _, secret := range r.candidates(e.id) {
		k, err := deriveKeys(secret.Password, e.salt)
		if err != nil {
			return nil, Secret{}, err
		}
		if hmac.Equal(k.sum(e.sealed), e.sum) {
			k.stream.XORKeyStream(e.sealed, e.sealed)
			plain, err := unpad(e.sealed)
			return plain, Secret{e.id, secret.Password}, err
		}
	}
	if e.id != DefaultID {
		return nil, Secret{}, fmt.Errorf("%w (its vault id is %q)", ErrWrongPassword, e.id)
	}
	return nil, Secret{}, ErrWrongPassword
}

// candidates puts the likely passwords first, since each try costs milliseconds.
func (r *Keyring) candidates(id string) []Secret {
	var named, others []Secret
	for _, secret := range r.Secrets {
		if secret.ID == id {
			named = append(named, secret.Forms()...)
		} else if !r.MatchID {
			others = append(others, secret.Forms()...)
		}
	}
	return append(named, others...)
}

type keys struct {
	stream cipher.Stream
	mac    []byte
}

func deriveKeys(password, salt []byte) (keys, error) {
	material, err := pbkdf2.Key(sha256.New, string(password), salt, iterations, 2*keySize+aes.BlockSize)
	if err != nil {
		return keys{}, fmt.Errorf("derive the vault keys: %w", err)
	}
	block, err := aes.NewCipher(material[:keySize])
	if err != nil {
		return keys{}, fmt.Errorf("derive the vault keys: %w", err)
	}
	return keys{cipher.NewCTR(block, material[2*keySize:]), material[keySize : 2*keySize]}, nil
}

func (k keys) sum(sealed []byte) []byte {
	mac := hmac.New(sha256.New, k.mac)
	mac.Write(sealed)
	return mac.Sum(nil)
}

func unpad(padded []byte) ([]byte, error) {
	if len(padded) > 0 {
		if n := int(padded[len(padded)-1]); n > 0 && n <= min(aes.BlockSize, len(padded)) {
			return padded[:len(padded)-n], nil
		}
	}
	return nil, errors.New("the vault is damaged: its padding is wrong")
}

type envelope struct {
	id                string
	salt, sum, sealed []byte
}

func parseEnvelope(data []byte) (envelope, error) {
	header, body, _ := bytes.Cut(bytes.TrimSpace(charset.UTF8(data)), []byte("\n"))
	fields := strings.Split(string(header), ";")
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	if len(fields) < 3 || fields[0] != magic {
		return envelope{}, fmt.Errorf("this is not vault data: it does not start with %s;1.1;%s", magic, cipherName)
	}
	if fields[2] != cipherName {
		return envelope{}, fmt.Errorf("the vault's cipher is %.20q; it must be %s, followed by a line break", fields[2], cipherName)
	}
	e := envelope{id: DefaultID}
	if len(fields) > 3 {
		e.id = fields[3]
	}
	damaged := errors.New("the vault is damaged: lines are missing, or hold something other than hex digits")
	inner, err := hex.AppendDecode(nil, bytes.Join(bytes.Fields(body), nil))
	parts := bytes.Split(inner, []byte("\n"))
	if err != nil || len(parts) != 3 {
		return envelope{}, damaged
	}
	for i, field := range []*[]byte{&e.salt, &e.sum, &e.sealed} {
		if *field, err = hex.AppendDecode(nil, parts[i]); err != nil {
			return envelope{}, damaged
		}
	}
	return e, nil
}
