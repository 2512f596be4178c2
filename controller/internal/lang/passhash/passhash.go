// Package passhash makes the password hashes of crypt(3), with the defaults of
// Python's passlib, which Ansible uses.
package passhash

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"

	"github.com/drover-project/drover/controller/internal/lang/pyrandom"
)

const (
	saltAlphabet = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	maxPassword  = 4096
	maxCached    = 4096
)

// Scheme is a way to hash.
type Scheme struct {
	name                         string
	saltSize                     int
	rounds, minRounds, maxRounds int
	hash                         func(password []byte, o Options) (string, error)
}

// Find returns a scheme by Ansible's name for it or by passlib's.
func Find(name string) (Scheme, error) {
	switch name {
	case "md5", "md5_crypt":
		return Scheme{name: "md5_crypt", saltSize: 8, hash: md5Crypt}, nil
	case "sha256", "sha256_crypt":
		return Scheme{"sha256_crypt", 16, 535000, 1000, 999999999, sha256Crypt}, nil
	case "sha512", "sha512_crypt":
		return Scheme{"sha512_crypt", 16, 656000, 1000, 999999999, sha512Crypt}, nil
	case "blowfish", "bcrypt":
		return Scheme{"bcrypt", 22, 12, 4, 31, blowfish}, nil
	}
	return Scheme{}, fmt.Errorf("the hash type %q is not known; use sha512, sha256, bcrypt or md5", name)
}

// Options tune a hash. Zero values take the scheme's defaults, and a random salt.
type Options struct {
	Salt             string
	SaltSize, Rounds int
	// Ident is the version of bcrypt.
	Ident string
}

// DefaultIdent is the Ident that the scheme uses if given none; most have none.
func (s Scheme) DefaultIdent() string {
	if s.name == "bcrypt" {
		return "2b"
	}
	return ""
}

// NewSalt draws a salt of the default size.
func (s Scheme) NewSalt(random pyrandom.Random) string { return random.Text(saltAlphabet, s.saltSize) }

// Hash hashes a password.
func (s Scheme) Hash(password string, o Options) (string, error) {
	o.Rounds, o.Ident = cmp.Or(o.Rounds, s.rounds), cmp.Or(o.Ident, s.DefaultIdent())
	switch {
	case s.maxRounds == 0 && o.Rounds != 0:
		return "", fmt.Errorf("%s takes no rounds", s.name)
	case o.Rounds < s.minRounds || o.Rounds > s.maxRounds:
		return "", fmt.Errorf("the rounds of %s must be from %d to %d, not %d", s.name, s.minRounds, s.maxRounds, o.Rounds)
	case max(len(o.Salt), o.SaltSize) > s.saltSize || o.SaltSize < 0:
		return "", fmt.Errorf("the salt of %s may have at most %d characters", s.name, s.saltSize)
	case strings.Trim(o.Salt, saltAlphabet) != "":
		return "", errors.New(`a salt may hold only letters, digits, "." and "/"`)
	case len(password) > maxPassword || strings.Contains(password, "\x00"):
		return "", fmt.Errorf("a password may have at most %d bytes, and no NUL", maxPassword)
	case o.Salt == "":
		o.Salt = pyrandom.System().Text(saltAlphabet, cmp.Or(o.SaltSize, s.saltSize))
		return s.hash([]byte(password), o)
	}
	return s.remembered(password, o)()
}

// A hash is slow by design, and every host of a play asks for the same one.
var cache struct {
	sync.Mutex
	hashes map[cacheKey]func() (string, error)
}

type cacheKey struct {
	scheme, password string
	options          Options
}

func (s Scheme) remembered(password string, o Options) func() (string, error) {
	cache.Lock()
	defer cache.Unlock()
	if cache.hashes == nil || len(cache.hashes) >= maxCached {
		cache.hashes = map[cacheKey]func() (string, error){}
	}
	key := cacheKey{s.name, password, o}
	if cache.hashes[key] == nil {
		cache.hashes[key] = sync.OnceValues(func() (string, error) { return s.hash([]byte(password), o) })
	}
	return cache.hashes[key]
}

func md5Crypt(password []byte, o Options) (string, error) {
	return fmt.Sprintf("$1$%s$%s", o.Salt, crypt.KeyMD5Crypt(password, []byte(o.Salt))), nil
}

func sha256Crypt(password []byte, o Options) (string, error) {
	return shaText("5", o, crypt.KeySHACrypt(sha256.New, password, []byte(o.Salt), o.Rounds)), nil
}

func sha512Crypt(password []byte, o Options) (string, error) {
	return shaText("6", o, crypt.KeySHACrypt(sha512.New, password, []byte(o.Salt), o.Rounds)), nil
}

func shaText(id string, o Options, key []byte) string {
	const impliedRounds = 5000
	if o.Rounds == impliedRounds {
		return fmt.Sprintf("$%s$%s$%s", id, o.Salt, key)
	}
	return fmt.Sprintf("$%s$rounds=%d$%s$%s", id, o.Rounds, o.Salt, key)
}

func blowfish(password []byte, o Options) (string, error) {
	const saltSize, keySize = 22, 72
	if len(o.Salt) != saltSize {
		return "", fmt.Errorf("the salt of bcrypt must have exactly %d characters", saltSize)
	}
	if !slices.Contains([]string{"2a", "2b", "2y"}, o.Ident) {
		return "", fmt.Errorf("the ident of bcrypt must be 2a, 2b or 2y, not %q", o.Ident)
	}
	salt, err := bcrypt.Base64Decode([]byte(o.Salt))
	if err != nil {
		return "", err
	}
	key, err := bcrypt.Key(password[:min(len(password), keySize)], salt, o.Rounds)
	// Encoding the salt again clears the spare bits of its last character.
	return fmt.Sprintf("$%s$%02d$%s%s", o.Ident, o.Rounds, bcrypt.Base64Encode(salt), key), err
}
