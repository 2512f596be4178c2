package filters

import (
	"crypto"
	_ "crypto/md5" // The blank imports make these hashes available.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	_ "golang.org/x/crypto/blake2b"
	_ "golang.org/x/crypto/blake2s"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/passhash"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/vault"
)

func hashFilters() filterTable {
	fixed := func(algorithm string) jinja.Filter {
		return onText(plain(func(s string) string { return digest(hashers[algorithm], s) }))
	}
	return filterTable{
		"hash":          onText(hashText),
		"md5":           fixed("md5"),
		"sha1":          fixed("sha1"),
		"checksum":      fixed("sha1"),
		"to_uuid":       onText(toUUID),
		"password_hash": onStringOrBytes(passwordHash),
		"vault":         onStringOrBytes(vaultText),
		"unvault":       {Func: unvaultText, Undefined: jinja.Unchecked},
	}
}

// hashers has the names of Python's hashlib, without dashes and underscores.
var hashers = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1,
	"sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
	"sha512224": crypto.SHA512_224, "sha512256": crypto.SHA512_256,
	"sha3224": crypto.SHA3_224, "sha3256": crypto.SHA3_256, "sha3384": crypto.SHA3_384, "sha3512": crypto.SHA3_512,
	"blake2b": crypto.BLAKE2b_512, "blake2s": crypto.BLAKE2s_256,
}

func digest(algorithm crypto.Hash, s string) string {
	h := algorithm.New()
	h.Write([]byte(s))
	return hex.EncodeToString(h.Sum(nil))
}

func hashText(c *jinja.Call, s string) (Value, error) {
	name := "sha1"
	if err := c.Unpack("hashtype?", &name); err != nil {
		return nil, err
	}
	algorithm, ok := hashers[strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "_", ""), "-", "")]
	if !ok {
		return nil, fmt.Errorf("the hash type %q is not known; use md5, sha1, sha256, sha512, sha3_256, blake2b or their like", name)
	}
	return digest(algorithm, s), nil
}

func toUUID(c *jinja.Call, s string) (Value, error) {
	text := "361E6D51-FAEC-444A-9079-341386DA8E2E" // Ansible's own.
	if err := c.Unpack("namespace?", &text); err != nil {
		return nil, err
	}
	namespace, err := uuid.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the namespace %q is not a UUID", text)
	}
	return uuid.NewSHA1(namespace, []byte(s)).String(), nil
}

func passwordHash(c *jinja.Call, password string) (Value, error) {
	name := "sha512"
	var salt Value
	var o passhash.Options
	if err := c.Unpack("hashtype?", &name, "salt?", &salt, "salt_size?", &o.SaltSize,
		"rounds?", &o.Rounds, "ident?", &o.Ident); err != nil {
		return nil, err
	}
	scheme, err := passhash.Find(name)
	if err != nil {
		return nil, err
	}
	if value.Truth(salt) {
		o.Salt = value.Str(salt)
	} else {
		c.Unrepeatable()
	}
	return scheme.Hash(password, o)
}

const filterVaultID = "filter_default"

func vaultText(c *jinja.Call, s string) (Value, error) {
	var password, salt string
	var given Value
	var wrap bool
	id := filterVaultID
	if err := c.Unpack("secret", &password, "salt?", &given, "vault_id?", &id, "wrap_object?", &wrap); err != nil {
		return nil, err
	}
	if given != nil {
		salt = value.Str(given)
	}
	if salt == "" {
		c.Unrepeatable()
	}
	sealed, err := vault.Encrypt([]byte(s), vault.Secret{ID: id, Password: []byte(password)}, []byte(salt))
	if wrap && err == nil {
		return yaml.MarkVaulted(s, string(sealed)), nil
	}
	return string(sealed), err
}

func unvaultText(c *jinja.Call, in Value) (Value, error) {
	var password string
	id := filterVaultID
	if err := c.Unpack("secret", &password, "vault_id?", &id); err != nil {
		return nil, err
	}
	// A !vault value needs no password of the run, as the filter brings its own.
	if locked, ok := errors.AsType[*yaml.LockedError](jinja.Defined(in)); ok {
		in = locked.Ciphertext
	}
	s, err := asString(in)
	if err != nil || !vault.IsEncrypted([]byte(s)) {
		return s, err
	}
	keyring := vault.Keyring{Secrets: []vault.Secret{{ID: id, Password: []byte(password)}}}
	c.Secret()
	opened, _, err := keyring.Decrypt([]byte(s))
	return string(opened), err
}
