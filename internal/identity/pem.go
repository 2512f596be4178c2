package identity

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/charset"
)

// PEM block types. The two for CAs appear only in a bundle, where they tell the CAs apart.
const (
	blockCertificate = "CERTIFICATE"
	blockKey         = "PRIVATE KEY"
	blockRequest     = "CERTIFICATE REQUEST"
	blockRevocations = "X509 CRL"
	blockOperatorCA  = "DROVER OPERATOR CA"
	blockHostCA      = "DROVER HOST CA"
)

var indentation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[ \t]+`) })

// Blocks splits PEM text, which may have been indented or saved by an editor.
func Blocks(text []byte) ([]*pem.Block, error) {
	text = charset.UTF8(text)
	if bytes.Contains(text, []byte(" -----BEGIN")) || bytes.Contains(text, []byte("\t-----BEGIN")) {
		text = indentation().ReplaceAll(text, nil)
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != bytes.Count(text, []byte("-----BEGIN ")) {
		return nil, errors.New("a PEM block is damaged or cut short")
	}
	if len(blocks) == 0 && len(bytes.TrimSpace(text)) > 0 {
		return nil, errors.New("it is not PEM text: there is no line that starts with -----BEGIN")
	}
	return blocks, nil
}

func parseBlocks[T any](text []byte, kind string, parse func([]byte) (T, error)) ([]T, error) {
	blocks, err := Blocks(text)
	if err != nil {
		return nil, err
	}
	var items []T
	for _, block := range blocks {
		if block.Type != kind {
			continue
		}
		item, err := parse(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("bad %s: %w", kind, err)
		}
		items = append(items, item)
	}
	return items, nil
}

// ParseCertificates reads the certificates in PEM text.
func ParseCertificates(text []byte) ([]*x509.Certificate, error) {
	return parseBlocks(text, blockCertificate, x509.ParseCertificate)
}

// ParseRevocations reads the revocation lists in PEM text.
func ParseRevocations(text []byte) ([]*x509.RevocationList, error) {
	return parseBlocks(text, blockRevocations, x509.ParseRevocationList)
}

// ParseKeys reads the private keys in PEM text, in any of OpenSSL's unencrypted forms.
func ParseKeys(text []byte) ([]crypto.Signer, error) {
	blocks, err := Blocks(text)
	if err != nil {
		return nil, err
	}
	var keys []crypto.Signer
	for _, block := range blocks {
		var key any
		switch block.Type {
		case blockKey:
			key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case "EC " + blockKey:
			key, err = x509.ParseECPrivateKey(block.Bytes)
		case "RSA " + blockKey:
			key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case "ENCRYPTED " + blockKey:
			err = errors.New("decrypt it first, with `openssl pkey`")
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("bad %s: %w", block.Type, err)
		}
		signer, ok := key.(crypto.Signer)
		if !ok {
			return nil, fmt.Errorf("a key of type %T can't sign", key)
		}
		keys = append(keys, signer)
	}
	return keys, nil
}

// EncodeCertificates gives certs as PEM text.
func EncodeCertificates(certs ...*x509.Certificate) []byte {
	return encodeCertificatesAs(blockCertificate, certs)
}

func encodeCertificatesAs(kind string, certs []*x509.Certificate) []byte {
	var text []byte
	for _, cert := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: cert.Raw})...)
	}
	return text
}

// EncodeRevocations gives lists as PEM text.
func EncodeRevocations(lists ...*x509.RevocationList) []byte {
	var text []byte
	for _, list := range lists {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: blockRevocations, Bytes: list.Raw})...)
	}
	return text
}

// EncodeKey gives key as unencrypted PEM text.
func EncodeKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: blockKey, Bytes: der}), nil
}

// Bundle gives c as one PEM text, to carry to its holder. It lacks whatever c lacks.
func (c Credentials) Bundle() ([]byte, error) {
	var key []byte
	if c.Key != nil {
		var err error
		if key, err = EncodeKey(c.Key); err != nil {
			return nil, err
		}
	}
	return slices.Concat(key, EncodeCertificates(c.Chain...), c.Trust.Bundle()), nil
}

// Bundle gives t as one PEM text.
func (t Trust) Bundle() []byte {
	return slices.Concat(
		encodeCertificatesAs(blockOperatorCA, t.OperatorCAs), encodeCertificatesAs(blockHostCA, t.HostCAs),
		EncodeRevocations(t.Revocations...))
}

// ParseBundle reads what Bundle wrote.
func ParseBundle(text []byte) (Credentials, error) {
	var c Credentials
	keys, err := ParseKeys(text)
	if err != nil {
		return c, err
	}
	if len(keys) > 0 {
		c.Key = keys[0]
	}
	var errs [4]error
	c.Chain, errs[0] = ParseCertificates(text)
	c.OperatorCAs, errs[1] = parseBlocks(text, blockOperatorCA, x509.ParseCertificate)
	c.HostCAs, errs[2] = parseBlocks(text, blockHostCA, x509.ParseCertificate)
	c.Revocations, errs[3] = ParseRevocations(text)
	return c, errors.Join(errs[:]...)
}
