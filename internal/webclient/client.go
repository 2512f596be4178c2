// Package webclient makes HTTP requests with the options that playbooks give them.
//
// It verifies TLS, follows the proxy variables of the environment that it is
// handed, and keeps credentials from any server but the one first named.
package webclient

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const maxRedirects = 10

// Redirects says which redirects are followed.
type Redirects int

const (
	FollowUsual Redirects = iota // Those of GET and HEAD, and those that turn a POST into a GET.
	FollowSafe                   // Those of GET and HEAD.
	FollowAll
	FollowNone
)

// Request is one exchange, with its redirects and its authentication.
type Request struct {
	// Method is GET unless set.
	Method string
	// URL is http, https or file.
	URL    string
	Header http.Header
	// Body is sent again from its start if the server asks for that.
	Body *io.SectionReader
	// Timeout bounds each silence, so a long transfer that keeps moving is not cut.
	Timeout time.Duration

	// User is sent once the server asks for it or, with AuthFirst, at once.
	User      *url.Userinfo
	AuthFirst bool
	Netrc     bool

	Redirects Redirects
	// Unredirected names headers that no redirect carries, even to the same server.
	Unredirected []string
	// Decompress undoes a gzip Content-Encoding.
	Decompress bool

	// Getenv gives the proxy variables, HOME, NETRC, SSL_CERT_FILE and SSL_CERT_DIR.
	Getenv                        func(string) string
	NoProxy, Insecure             bool
	CAPath, ClientCert, ClientKey string
	UnixSocket                    string
}

// Response is the last answer of an exchange, whatever its status. Close it.
type Response struct {
	io.ReadCloser
	Status int
	Reason string
	Header http.Header
	// Size is that of the body, or -1 if it is not known.
	Size int64
	// URL is where the answer came from, with no password.
	URL        URL
	Redirected bool
	// Cookies are those that the servers set on the way.
	Cookies []*http.Cookie
}

// OK reports whether the status is a success.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// Redact returns address with any password hidden.
func Redact(address string) string {
	user := Userinfo(address)
	if name, _, secret := strings.Cut(user, ":"); secret {
		return strings.Replace(address, "://"+user+"@", "://"+name+":********@", 1)
	}
	return address
}

// Userinfo returns the name and password of address as they are written, even if they make it malformed.
func Userinfo(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if _, err := parseReference(address); err == nil {
		rest, _, _ = strings.Cut(rest, "/")
	}
	return rest[:max(strings.LastIndexByte(rest, '@'), 0)]
}

// Do carries out the exchange.
func (r Request) Do(ctx context.Context) (*Response, error) {
	target, err := Parse(r.URL)
	if err != nil {
		return nil, err
	}
	if target.Scheme == "file" {
		return openFile(target)
	}
	r.Method = cmp.Or(r.Method, http.MethodGet)
	if r.Header = r.Header.Clone(); r.Header == nil {
		r.Header = http.Header{}
	}
	r.User, target.User = cmp.Or(r.User, target.User), nil
	if r.User == nil && r.Netrc && r.Header.Get("Authorization") == "" {
		r.User, r.AuthFirst = netrcUser(r.Getenv, target.Hostname()), true
	}
	jar := newCookies()
	for hops := 0; hops <= maxRedirects; hops++ {
		answer, err := r.authenticated(ctx, target, jar)
		if err != nil {
			return nil, err
		}
		location := answer.Header.Get("Location")
		next, err := target.Resolve(location)
		if location == "" || err != nil || !r.follows(answer.StatusCode) {
			return r.respond(answer, &Response{URL: target, Redirected: hops > 0, Cookies: jar.set})
		}
		answer.Body.Close()
		if next.Scheme != "http" && next.Scheme != "https" {
			return nil, fmt.Errorf("the server redirects to %s, which is not an HTTP address", next)
		}
		r.redirect(answer.StatusCode, target, next)
		target, next.User = next, nil
	}
	return nil, fmt.Errorf("the server redirects more than %d times", maxRedirects)
}

func keepsMethod(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func (r *Request) follows(status int) bool {
	switch {
	case r.Redirects == FollowNone, !keepsMethod(status) && (status < http.StatusMovedPermanently || status > http.StatusSeeOther):
		return false
	case r.Redirects == FollowAll, r.Method == http.MethodGet, r.Method == http.MethodHead:
		return true
	}
	return r.Redirects == FollowUsual && r.Method == http.MethodPost && !keepsMethod(status)
}

// redirect makes r the request for the next hop.
func (r *Request) redirect(status int, from, to URL) {
	if !keepsMethod(status) {
		if r.Method != http.MethodHead && (status != http.StatusMovedPermanently || r.Method == http.MethodPost) {
			r.Method = http.MethodGet
		}
		r.Body = nil
		r.Header.Del("Content-Type")
	}
	for _, name := range r.Unredirected {
		if r.Header.Del(name); strings.EqualFold(name, "Authorization") && r.AuthFirst {
			r.User = nil
		}
	}
	if sameServer(from, to) {
		return
	}
	r.User, r.ClientCert, r.ClientKey = nil, "", ""
	for name := range r.Header {
		if name == "Host" || isCredential(name) {
			delete(r.Header, name)
		}
	}
}

// sameServer allows for the usual move from http to https, and for no other.
func sameServer(from, to URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	was, is := from.Scheme+":"+port(from), to.Scheme+":"+port(to)
	return was == is || was == "http:80" && is == "https:443"
}

func port(u URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// isCredential goes by the name, since each service has its own: PRIVATE-TOKEN, X-Api-Key, X-JFrog-Art-Api.
func isCredential(header string) bool {
	header = strings.ToLower(header)
	return strings.HasSuffix(header, "-api") || slices.ContainsFunc(
		[]string{"auth", "cookie", "token", "key", "secret", "pass", "session", "credential", "signature", "jwt"},
		func(word string) bool { return strings.Contains(header, word) })
}

// authenticated sends one request, and a second if the server asks for the password.
func (r *Request) authenticated(ctx context.Context, target URL, jar *cookies) (*http.Response, error) {
	if r.User != nil && r.AuthFirst {
		return r.send(ctx, target, jar, basicAuth(r.User))
	}
	answer, err := r.send(ctx, target, jar, "")
	if err != nil || r.User == nil || answer.StatusCode != http.StatusUnauthorized {
		return answer, err
	}
	proof := answerChallenge(answer.Header.Values("Www-Authenticate"), r.User, r.Method, target.forRequest(false).RequestURI())
	if proof == "" {
		return answer, nil
	}
	answer.Body.Close()
	return r.send(ctx, target, jar, proof)
}

func (r *Request) send(ctx context.Context, target URL, jar *cookies, authorization string) (*http.Response, error) {
	proxy, err := r.proxy(target)
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: r.Method, Header: r.Header.Clone(), Host: r.Header.Get("Host")}
	request.URL = target.forRequest(proxy != nil && target.Scheme == "http" && strings.HasPrefix(proxy.Scheme, "http"))
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	if request.Header.Get("Accept-Encoding") == "" {
		request.Header.Set("Accept-Encoding", "identity")
	}
	if known := jar.header(target); known != "" && request.Header.Get("Cookie") == "" {
		request.Header.Set("Cookie", known)
	}
	if r.Body != nil && r.Body.Size() > 0 {
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(r.Body, 0, r.Body.Size())), r.Body.Size()
	}
	transport, err := r.transport(target, proxy)
	if err != nil {
		return nil, err
	}
	answer, err := transport.RoundTrip(request.WithContext(ctx))
	if err == nil {
		jar.receive(target, answer.Header)
	}
	return answer, err
}
