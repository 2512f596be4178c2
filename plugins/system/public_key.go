package system

import (
	"slices"
	"strings"
)

// publicKey is a line of authorized_keys or known_hosts.
type publicKey struct {
	// before is what precedes the key: its options, or its marker and hosts.
	before              string
	kind, blob, comment string
}

func parsePublicKey(line string) (publicKey, bool) {
	if isRemark(line) {
		return publicKey{}, false
	}
	words := splitUnquoted(line, " \t")
	for i := range len(words) - 1 {
		if isKey(words[i], words[i+1]) {
			return publicKey{strings.Join(words[:i], " "), words[i], words[i+1], strings.Join(words[i+2:], " ")}, true
		}
	}
	return publicKey{}, false
}

// isKey reports whether two words are a key's type and its data. A host may be named like a type that is not a usual one.
func isKey(kind, blob string) bool {
	if slices.Contains([]string{"ssh-rsa", "ssh-dss", "ssh-ed25519"}, kind) || strings.HasPrefix(kind, "ecdsa-sha2-nistp") {
		return true
	}
	// Every key begins with the length of its type's name, whose first three bytes are zero.
	return strings.HasPrefix(blob, "AAAA") && slices.ContainsFunc([]string{"ssh-", "ecdsa-", "sk-", "rsa-", "webauthn-"},
		func(family string) bool { return strings.HasPrefix(kind, family) })
}

// authorizesAs reports whether two lines say the same, whatever the order of their options.
func (k publicKey) authorizesAs(other publicKey) bool {
	options := func(k publicKey) []string { return slices.Sorted(slices.Values(splitUnquoted(k.before, ","))) }
	return k.kind == other.kind && k.comment == other.comment && slices.Equal(options(k), options(other))
}

// splitUnquoted splits text at those separators that are outside double quotes.
func splitUnquoted(text, separators string) (parts []string) {
	start, quoted := 0, false
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || !quoted && strings.IndexByte(separators, text[i]) >= 0:
			if i > start {
				parts = append(parts, text[start:i])
			}
			start = i + 1
		case strings.HasPrefix(text[i:], `\"`):
			i++
		case text[i] == '"':
			quoted = !quoted
		}
	}
	return parts
}
