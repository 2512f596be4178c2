package webclient

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// get returns the body, or else the error.
func get(t *testing.T, request Request, env map[string]string) string {
	t.Helper()
	request.Getenv = func(name string) string { return env[name] }
	response, err := request.Do(t.Context())
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Close()
	body, err := response.ReadAll(1 << 20)
	if err != nil {
		return "error: " + err.Error()
	}
	return string(body)
}

func TestCredentialsStayWithTheFirstServer(t *testing.T) {
	report := func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		for _, name := range []string{"Authorization", "Cookie", "Private-Token", "Accept"} {
			if r.Header.Get(name) != "" {
				fmt.Fprint(w, name, " ")
			}
		}
	}
	first, other := serve(t, report), serve(t, report)
	header := http.Header{"Cookie": {"a=1"}, "Private-Token": {"x"}, "Accept": {"*/*"}}
	for _, atOnce := range []bool{true, false} {
		for to, want := range map[string]string{
			"/here":                "Authorization Cookie Private-Token Accept ",
			other:                  "Accept ",
			other + "?to=" + first: "Accept ",
		} {
			request := Request{URL: first + "?to=" + url.QueryEscape(to), Header: header, User: url.UserPassword("me", "pw"), AuthFirst: atOnce}
			if got := get(t, request, nil); got != want {
				t.Errorf("after a redirect to %s the server saw %q, not %q", to, got, want)
			}
		}
	}
}

func TestSameServer(t *testing.T) {
	for pair, want := range map[string]bool{
		"http://a http://A:80": true, "http://a https://a": true,
		"https://a http://a": false, "https://a https://b.a": false, "http://a:8080 https://a": false,
	} {
		from, _ := Parse(strings.Fields(pair)[0])
		to, _ := Parse(strings.Fields(pair)[1])
		if sameServer(from, to) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestProxyComesFromTheGivenEnvironment(t *testing.T) {
	origin := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "direct") })
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "proxied ", r.URL) })
	for noProxy, want := range map[string]string{
		"": "proxied " + origin + "/", "7.0.0.1": "proxied " + origin + "/",
		"x, 127.0.0.1": "direct", "*": "direct", "127.0.0.0/8": "direct",
	} {
		if got := get(t, Request{URL: origin + "/"}, map[string]string{"HTTP_PROXY": proxy, "no_proxy": noProxy}); got != want {
			t.Errorf("no_proxy=%s gave %q", noProxy, got)
		}
	}
	if got := get(t, Request{URL: origin, NoProxy: true}, map[string]string{"http_proxy": proxy}); got != "direct" {
		t.Errorf("NoProxy gave %q", got)
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.TLS.PeerCertificates), " client certificates")
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	path := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		request Request
		env     map[string]string
		want    string
	}{
		{Request{}, nil, "CERTIFICATE_VERIFY_FAILED"},
		{Request{Insecure: true}, nil, "0 client"},
		{Request{}, map[string]string{"SSL_CERT_FILE": path}, "0 client"},
		{Request{CAPath: path, ClientCert: path}, nil, "1 client"},
		{Request{CAPath: path + ".none"}, nil, "holds no certificate"},
	} {
		c.request.URL = server.URL
		if got := get(t, c.request, c.env); !strings.Contains(got, c.want) {
			t.Errorf("case %d gave %q", i, got)
		}
	}
}

func TestUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // The whole path could be too long for a socket.
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	if got := get(t, Request{URL: "http://localhost/", UnixSocket: "socket"}, nil); got != "localhost" {
		t.Error(got)
	}
}

func TestBadAnswers(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/file":
			http.Redirect(w, r, "file:///none", http.StatusFound)
		case "/short":
			w.Header().Set("Content-Length", "10")
		case "/stall":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	for path, want := range map[string]string{"/loop": "more than 10 times", "/file": "not an HTTP address", "/short": "unexpected EOF"} {
		if got := get(t, Request{URL: site + path}, nil); !strings.Contains(got, want) {
			t.Errorf("%s gave %q", path, got)
		}
	}
	if got := get(t, Request{URL: site + "/stall", Timeout: 100 * time.Millisecond}, nil); !strings.Contains(got, "time") {
		t.Errorf("silence gave %q", got)
	}
}

// The example is that of RFC 7616, section 3.9.1.
func TestDigest(t *testing.T) {
	const terms = `realm="http-auth@example.org", qop="auth, auth-int", nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v", algorithm=`
	for algorithm, want := range map[string]string{
		"MD5": "8ca523f5e9506fed4657c9700eebdbec", "SHA-256": "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1",
	} {
		proof := digestAuth(terms+algorithm, url.UserPassword("Mufasa", "Circle of Life"), "GET", "/dir/index.html", "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ")
		if !strings.Contains(proof, `response="`+want+`"`) {
			t.Errorf("%s: %s", algorithm, proof)
		}
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:p@ss@host/a@b": "https://me:********@host/a@b", "http://host:80/a:b@c": "http://host:80/a:b@c", "/a/path": "/a/path",
	} {
		if got := Redact(address); got != want {
			t.Errorf("%s gave %s", address, got)
		}
	}
}
