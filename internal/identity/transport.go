package identity

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"strings"
	"unicode"

	"google.golang.org/grpc/credentials"
)

// transport is a Store as gRPC uses it, at either end.
type transport struct {
	store  *Store
	accept Accept
	expect Expect
}

func (*transport) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (t *transport) Clone() credentials.TransportCredentials { return new(*t) }

func (*transport) OverrideServerName(string) error { return nil }

func (*snapshot) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2"},
		// A resumed session would rest on a certificate that may since have been revoked.
		SessionTicketsDisabled: true,
		// Small first records help a browser paint early, and only slow a file down.
		DynamicRecordSizingDisabled: true,
	}
}

type authInfo struct {
	credentials.CommonAuthInfo
	peer   *Peer
	tunnel bool
}

func newAuthInfo(peer *Peer, tunnel bool) authInfo {
	return authInfo{credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}, peer, tunnel}
}

func (authInfo) AuthType() string { return "tls" }

// conn is a connection whose peer is known.
type conn struct {
	*tls.Conn
	peer   *Peer
	unread []byte // Read while looking for a refusal.
	// verdict, if set, has yet to find out whether the server has let us in.
	verdict func() error
	onClose func()
}

func (c *conn) Read(p []byte) (int, error) {
	if verdict := c.verdict; verdict != nil && len(c.unread) == 0 {
		c.verdict = nil
		if err := verdict(); err != nil {
			return 0, err
		}
	}
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return c.Conn.Close()
}

// A refusal is two HTTP/2 frames, so that any gRPC client can show it: empty
// SETTINGS, which a gRPC server never sends, then GOAWAY with the reason as JSON.
const (
	emptySettings   = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	goAwayAfterSize = "\x07\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x0c" // INADEQUATE_SECURITY.
	goAwayFixedSize = 8
	maxRefusalText  = 1000
)

func encodeRefusal(r *Refusal) []byte {
	body, _ := json.Marshal(r.printable()) //nolint:errchkjson // Strings always marshal.
	size := goAwayFixedSize + len(body)
	frames := append([]byte(emptySettings), 0, byte(size>>8), byte(size))
	return append(append(frames, goAwayAfterSize...), body...)
}

// readVerdict waits for the server's first frame, and returns the refusal if it begins one.
func (c *conn) readVerdict() (*Refusal, error) {
	first := make([]byte, len(emptySettings))
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		return nil, err
	}
	if !bytes.Equal(first, []byte(emptySettings)) {
		c.unread = first
		return nil, nil
	}
	if _, err := io.CopyN(io.Discard, c.Conn, int64(3+len(goAwayAfterSize))); err != nil {
		return nil, err
	}
	var refusal Refusal
	if err := json.NewDecoder(io.LimitReader(c.Conn, 1<<14)).Decode(&refusal); err != nil {
		return nil, err
	}
	return refusal.printable(), nil
}

// printable bounds text that quotes a stranger's certificate, and keeps it from steering a terminal.
func (r *Refusal) printable() *Refusal {
	clean := func(text string) string {
		return strings.Map(func(c rune) rune {
			if unicode.IsPrint(c) {
				return c
			}
			return '?'
		}, text[:min(len(text), maxRefusalText)])
	}
	return &Refusal{Reason: Reason(clean(string(r.Reason))), Text: clean(r.Text), Hint: clean(r.Hint)}
}
