package webclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	defaultTimeout = 30 * time.Second
	maxHeaderBytes = 1 << 20
)

// transport serves one request, so that nothing of one task stays in a warm plugin for the next.
func (r *Request) transport(target URL, proxy *url.URL) (_ *http.Transport, err error) {
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: r.dial,
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if target.Scheme == "https" || proxy != nil && proxy.Scheme == "https" {
		transport.TLSClientConfig, err = r.tlsConfig(target, proxy)
	}
	return transport, err
}

// proxy differs from net/http's rule in sending loopback addresses to the proxy too, as Ansible and curl do.
func (r *Request) proxy(target URL) (*url.URL, error) {
	setting := func(name string) string { return cmp.Or(r.Getenv(name), r.Getenv(strings.ToUpper(name))) }
	address := setting(target.Scheme + "_proxy")
	if r.NoProxy || r.UnixSocket != "" || address == "" || exempt(setting("no_proxy"), target) {
		return nil, nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	proxy, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("%s_proxy is not a URL", target.Scheme) // The cause would show its password.
	}
	return proxy, nil
}

func exempt(noProxy string, target URL) bool {
	ip, _ := netip.ParseAddr(target.Hostname())
	for entry := range strings.SplitSeq(strings.ToLower(noProxy), ",") {
		entry = strings.TrimSpace(entry)
		if network, _ := netip.ParsePrefix(entry); entry == "*" || network.Contains(ip) {
			return true
		}
		suffix := "." + strings.TrimLeft(entry, "*.")
		for _, name := range []string{target.Hostname(), target.Host} {
			if suffix != "." && strings.HasSuffix("."+strings.ToLower(name), suffix) {
				return true
			}
		}
	}
	return false
}

func (r *Request) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: cmp.Or(r.Timeout, defaultTimeout)}
	addresses := listedAddresses(address)
	if r.UnixSocket != "" {
		network, addresses = "unix", []string{r.UnixSocket}
	}
	for _, address := range addresses {
		if conn, err = dialer.DialContext(ctx, network, address); err == nil {
			return watchedConn{conn, dialer.Timeout}, nil
		}
	}
	// Playbooks test for the C library's words.
	if lookup, failed := errors.AsType[*net.DNSError](err); failed && lookup.IsNotFound {
		return nil, fmt.Errorf("%s: Name or service not known", lookup.Name)
	} else if os.IsTimeout(err) {
		return nil, fmt.Errorf("timed out: %w", err)
	}
	return nil, err
}

// listedAddresses reads /etc/hosts afresh. The resolver keeps it for seconds, and would miss the task before.
func listedAddresses(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	table, _ := os.ReadFile("/etc/hosts") // Without it, the resolver decides.
	var found []string
	for line := range strings.Lines(string(table)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(words[1:], host) {
			found = append(found, net.JoinHostPort(words[0], port))
		}
	}
	if found == nil {
		return []string{address}
	}
	return found
}

// watchedConn fails once nothing has moved, in either direction, for its patience.
type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c watchedConn) Read(into []byte) (int, error)  { return c.watch(c.Conn.Read, into) }
func (c watchedConn) Write(data []byte) (int, error) { return c.watch(c.Conn.Write, data) }

func (c watchedConn) watch(move func([]byte) (int, error), data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // On a closed connection, move fails too.
	n, err := move(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("timed out: the server sent nothing for %v", c.patience)
	}
	return n, err
}

func (r *Request) tlsConfig(target URL, proxy *url.URL) (*tls.Config, error) {
	// verifyServer takes the place of the library's own check. Some servers ask for a client's certificate by renegotiating.
	config := &tls.Config{InsecureSkipVerify: true, Renegotiation: tls.RenegotiateOnceAsClient}
	if r.ClientCert != "" {
		pair, err := tls.LoadX509KeyPair(r.ClientCert, cmp.Or(r.ClientKey, r.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("load the client certificate %s: %w", r.ClientCert, err)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if r.Insecure {
		return config, nil
	}
	authorities, err := r.authorities()
	// The connections come in this order. Their state has no name for a server that is an IP address.
	var hosts []string
	if proxy != nil && proxy.Scheme == "https" {
		hosts = append(hosts, proxy.Hostname())
	}
	hosts = append(hosts, target.Hostname())
	config.VerifyConnection = func(state tls.ConnectionState) error {
		host := hosts[0]
		if len(hosts) > 1 {
			hosts = hosts[1:]
		}
		return verifyServer(state, host, authorities)
	}
	return config, err
}

// authorities reads the CAs afresh. crypto/x509 reads them once in a process, and would miss one that a task has added.
func (r *Request) authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if r.CAPath != "" {
		if !addAuthorities(pool, r.CAPath) {
			return nil, fmt.Errorf("ca_path: %s can't be read, or holds no certificate in PEM form", r.CAPath)
		}
		return pool, nil
	}
	file, dir := r.Getenv("SSL_CERT_FILE"), r.Getenv("SSL_CERT_DIR")
	if runtime.GOOS == "darwin" && file+dir == "" {
		return nil, nil // The keychain decides.
	}
	for _, bundle := range []string{file, "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", "/etc/ssl/certs"} {
		if addAuthorities(pool, bundle) {
			break
		}
	}
	for _, path := range filepath.SplitList(dir) {
		addAuthorities(pool, path)
	}
	return pool, nil
}

// addAuthorities takes a file or a folder of them, and reports whether it held any.
func addAuthorities(pool *x509.CertPool, path string) (added bool) {
	paths := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(path, entry.Name()))
	}
	for _, path := range paths {
		bundle, _ := os.ReadFile(path)
		added = pool.AppendCertsFromPEM(bundle) || added
	}
	return added
}
