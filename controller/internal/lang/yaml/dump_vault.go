package yaml

import (
	"strings"
	"sync"
	"unsafe"
)

// A decrypted value is an ordinary string, yet Dump must write it encrypted, as
// Ansible does. So it is known by where its bytes are: a copy of the value
// shares them, while an equal string from anywhere else does not.
type vaultedBytes struct {
	start *byte
	size  int
}

var ciphertexts sync.Map // From vaultedBytes to string.

func bytesOf(s string) vaultedBytes { return vaultedBytes{unsafe.StringData(s), len(s)} }

// MarkVaulted returns plain as a string whose ciphertext is remembered.
func MarkVaulted(plain, ciphertext string) string {
	if plain = strings.Clone(plain); plain != "" {
		ciphertexts.Store(bytesOf(plain), ciphertext)
	}
	return plain
}

// Ciphertext returns the vault that s came from, if it did.
func Ciphertext(s string) (string, bool) {
	found, _ := ciphertexts.Load(bytesOf(s))
	ciphertext, ok := found.(string)
	return ciphertext, ok
}

// Unmarked returns s as plain text, with no tie to a vault.
func Unmarked(s string) string {
	if _, ok := Ciphertext(s); ok {
		return strings.Clone(s)
	}
	return s
}
