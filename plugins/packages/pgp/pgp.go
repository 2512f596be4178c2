// Package pgp tells OpenPGP public keys apart (RFC 9580), so that a host needs no gpg to manage them.
// It verifies no signature: that stays with the package manager.
package pgp

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	armourStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	armourEnd   = "-----END PGP PUBLIC KEY BLOCK-----"

	tagSignature = 2
	tagSecretKey = 5
	tagPublicKey = 6
	tagSubkey    = 14
)

var errMalformed = errors.New("it is not an OpenPGP public key, or is cut short")

// Certificate is a primary key with its subkeys, names and signatures.
type Certificate struct {
	// Keys starts with the primary key.
	Keys    []Key
	Packets []byte
}

// Key is a primary key or a subkey.
type Key struct {
	// Fingerprint and its 16 digits of ID are upper-case hexadecimal.
	Fingerprint, ID string

	created, lifetime, signed uint32
}

// Expired reports whether the key's newest self-signature gives it an end that has passed.
func (k Key) Expired(now time.Time) bool {
	return k.lifetime != 0 && int64(k.created)+int64(k.lifetime) < now.Unix()
}

// Is reports whether id, from ParseID, names the key.
func (k Key) Is(id string) bool { return id == k.Fingerprint || strings.HasSuffix(k.ID, id) }

// Has reports whether id names one of the certificate's keys.
func (c Certificate) Has(id string) bool {
	return slices.ContainsFunc(c.Keys, func(k Key) bool { return k.Is(id) })
}

// ParseID reads a fingerprint, or a key id of 8 or 16 digits.
func ParseID(text string) (id string, ok bool) {
	id = strings.TrimPrefix(strings.ToUpper(strings.Join(strings.Fields(text), "")), "0X")
	return id, slices.Contains([]int{8, 16, 40, 64}, len(id)) && strings.Trim(id, "0123456789ABCDEF") == ""
}

// IsArmoured tells keys as text from binary ones.
func IsArmoured(data []byte) bool { return bytes.Contains(data, []byte(armourStart)) }

// Parse reads a keyring, binary or armoured.
func Parse(data []byte) (certificates []Certificate, err error) {
	if IsArmoured(data) {
		if data, err = unarmour(string(data)); err != nil {
			return nil, err
		}
	}
	for len(data) > 0 {
		tag, body, rest, ok := cutPacket(data)
		switch {
		case ok && tag == tagSecretKey:
			return nil, errors.New("it is a secret key; export the public one")
		case !ok || certificates == nil && tag != tagPublicKey:
			return nil, errMalformed
		case tag == tagPublicKey:
			certificates = append(certificates, Certificate{})
		}
		c := &certificates[len(certificates)-1]
		c.Packets, data = append(c.Packets, data[:len(data)-len(rest)]...), rest
		switch tag {
		case tagPublicKey, tagSubkey:
			if len(body) < 8 {
				return nil, errMalformed
			}
			c.Keys = append(c.Keys, readKey(body))
		case tagSignature:
			c.Keys[len(c.Keys)-1].noteSignature(body, c.Keys[0].ID)
		}
	}
	return certificates, nil
}

// Encode writes a keyring.
func Encode(certificates []Certificate, armoured bool) []byte {
	var packets []byte
	for _, c := range certificates {
		packets = append(packets, c.Packets...)
	}
	if !armoured || packets == nil {
		return packets
	}
	text := []byte(armourStart + "\n\n")
	for line := range slices.Chunk(packets, 48) {
		text = append(base64.StdEncoding.AppendEncode(text, line), '\n')
	}
	// Older readers find the end of the data by its checksum.
	return fmt.Appendf(text, "=%s\n%s\n", base64.StdEncoding.EncodeToString(crc24(packets)), armourEnd)
}

func crc24(data []byte) []byte {
	crc := uint32(0xB704CE)
	for _, b := range data {
		crc ^= uint32(b) << 16
		for range 8 {
			if crc <<= 1; crc&(1<<24) != 0 {
				crc ^= 0x1864CFB
			}
		}
	}
	return binary.BigEndian.AppendUint32(nil, crc)[1:]
}

func unarmour(text string) (packets []byte, err error) {
	for _, block := range strings.Split(text, armourStart)[1:] {
		block, _, closed := strings.Cut(block, armourEnd)
		var digits []byte
		for line := range strings.Lines(block) {
			line = strings.TrimSpace(line)
			if isChecksum := len(line) == 5 && line[0] == '='; !isChecksum && !strings.Contains(line, ":") {
				digits = append(digits, line...)
			}
		}
		if packets, err = base64.StdEncoding.AppendDecode(packets, digits); err != nil || !closed {
			return nil, errMalformed
		}
	}
	return packets, nil
}

func cutPacket(data []byte) (tag byte, body, rest []byte, ok bool) {
	switch first := data[0]; {
	case first&0x80 == 0:
		return 0, nil, nil, false
	case first&0x40 != 0:
		body, rest, ok = cutVariable(data[1:])
		return first & 0x3f, body, rest, ok
	default:
		body, rest, ok = cutSized(data[1:], 1<<(first&3), 0)
		return first >> 2 & 0xf, body, rest, ok
	}
}

// cutVariable takes something that starts with its length in one, two or five bytes.
func cutVariable(data []byte) (body, rest []byte, ok bool) {
	switch {
	case len(data) == 0 || data[0] < 192:
		return cutSized(data, 1, 0)
	case data[0] < 255:
		return cutSized(data, 2, 192<<8-192)
	}
	return cutSized(data[1:], 4, 0)
}

// cutSized takes something that starts with its length plus bias, in width bytes.
func cutSized(data []byte, width int, bias uint64) (body, rest []byte, ok bool) {
	if len(data) < width {
		return nil, nil, false
	}
	var size uint64
	for _, b := range data[:width] {
		size = size<<8 | uint64(b)
	}
	if size, data = size-bias, data[width:]; size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}

func readKey(body []byte) Key {
	key := Key{created: binary.BigEndian.Uint32(body[1:])}
	if version := body[0]; version > 4 {
		key.Fingerprint = fmt.Sprintf("%X", sha256.Sum256(append(binary.BigEndian.AppendUint32([]byte{0x95 + version}, uint32(len(body))), body...)))
		key.ID = key.Fingerprint[:16]
		return key
	}
	key.Fingerprint = fmt.Sprintf("%X", sha1.Sum(append(binary.BigEndian.AppendUint16([]byte{0x99}, uint16(len(body))), body...)))
	key.ID = key.Fingerprint[24:]
	return key
}

// noteSignature takes the key's lifetime from the newest version 4 signature that its owner has made on it.
func (k *Key) noteSignature(body []byte, owner string) {
	const created, keyLifetime, issuer, issuerFingerprint = 2, 9, 16, 33
	if len(body) < 4 || body[0] != 4 || !slices.Contains([]byte{0x10, 0x11, 0x12, 0x13, 0x18}, body[1]) {
		return
	}
	hashed, rest, _ := cutSized(body[4:], 2, 0)
	unhashed, _, _ := cutSized(rest, 2, 0)
	var signed, lifetime uint32
	own := false
	for field, rest, ok := cutVariable(slices.Concat(hashed, unhashed)); ok && len(field) > 0; field, rest, ok = cutVariable(rest) {
		switch kind, value := field[0]&0x7f, field[1:]; {
		case kind == created && len(value) == 4:
			signed = binary.BigEndian.Uint32(value)
		case kind == keyLifetime && len(value) == 4:
			lifetime = binary.BigEndian.Uint32(value)
		case kind == issuer || kind == issuerFingerprint:
			own = own || strings.HasSuffix(fmt.Sprintf("%X", value), owner)
		}
	}
	if own && signed >= k.signed {
		k.signed, k.lifetime = signed, lifetime
	}
}

// ParseSome is Parse for data that must hold a key.
func ParseSome(data []byte) ([]Certificate, error) {
	certificates, err := Parse(data)
	if err == nil && certificates == nil {
		return nil, errMalformed
	}
	return certificates, err
}
