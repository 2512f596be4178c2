package webclient

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCertificatesThatOpenSSLAccepts(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	sign := func(certificate, issuer *x509.Certificate) []byte {
		certificate.SerialNumber = big.NewInt(0x7badcafe)
		certificate.NotAfter = time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, certificate, issuer, public, key)
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	for name, c := range map[string]struct {
		commonName       string
		names, permitted []string
		host             string
		negativeSerial   bool
		refused          bool
	}{
		"a name only in CN":       {commonName: "localhost", host: "localhost"},
		"another name in CN":      {commonName: "other", host: "localhost", refused: true},
		"CN beside listed names":  {commonName: "localhost", names: []string{"other"}, host: "localhost", refused: true},
		"an address in CN":        {commonName: "127.0.0.1", host: "127.0.0.1", refused: true},
		"CN beyond the CA's zone": {commonName: "localhost", permitted: []string{"other"}, host: "localhost", refused: true},
		"a negative serial":       {host: "localhost", negativeSerial: true},
	} {
		authority := &x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true, PermittedDNSDomains: c.permitted}
		caPath := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(caPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(authority, authority)}), 0o600); err != nil {
			t.Fatal(err)
		}
		leaf := sign(&x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: c.names}, authority)
		if c.negativeSerial {
			leaf = bytes.Replace(leaf, []byte{0x7b, 0xad, 0xca, 0xfe}, []byte{0x8b, 0xad, 0xca, 0xfe}, 1)
		}
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}
		server.StartTLS()
		got := get(t, Request{URL: strings.Replace(server.URL, "127.0.0.1", c.host, 1), CAPath: caPath, Insecure: c.negativeSerial}, nil)
		server.Close()
		if want := map[bool]string{false: "reached", true: "CERTIFICATE_VERIFY_FAILED"}[c.refused]; !strings.Contains(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
