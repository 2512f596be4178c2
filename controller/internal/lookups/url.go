package lookups

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/jinja"
	"github.com/drover-project/drover/controller/internal/source"
	"github.com/drover-project/drover/controller/internal/value"
)

const maxRedirects = 10

// urlOptions are the options of the url lookup. Those with a suffix can also be
// set by the variable ansible_lookup_url_SUFFIX, or that name in the environment.
var urlOptions = [][2]string{
	{"validate_certs"}, {"split_lines"}, {"use_proxy"}, {"username"}, {"password"}, {"headers"},
	{"force", "force"}, {"timeout", "timeout"}, {"http_agent", "agent"}, {"force_basic_auth", "force_basic_auth"},
	{"follow_redirects", "follow_redirects"}, {"use_gssapi", "use_gssapi"}, {"use_netrc", "use_netrc"},
	{"unix_socket", "unix_socket"}, {"ca_path", "ca_path"}, {"unredirected_headers", "unredir_headers"}, {"ciphers", "ciphers"},
}

// fetcher gets URLs with one set of options.
type fetcher struct {
	client          http.Client
	header          http.Header
	timeout         time.Duration
	user            *url.Userinfo
	authFirst       bool
	useNetrc        bool
	unredirected    []string
	followRedirects bool
}

func (s *Set) url(c *jinja.Call) ([]Value, error) {
	o := urlOptionsOf(c)
	f, split := newFetcher(o), o.flag("split_lines", true)
	if o.err != nil {
		return nil, o.err
	}
	done, err := s.takeTurn(c.Renderer.Context())
	if err != nil {
		return nil, err
	}
	defer done()
	return eachTerm(c.Args, func(address string) ([]Value, error) {
		target, err := url.Parse(address)
		if err != nil {
			return nil, errors.New("the term is not a URL") // The cause would show any password in it.
		}
		body, err := f.fetch(c.Renderer.Context(), target)
		if err != nil {
			return nil, fmt.Errorf("get %s: %w", target.Redacted(), err)
		}
		if split {
			return splitLines(body), nil
		}
		return []Value{body}, nil
	})
}

func urlOptionsOf(c *jinja.Call) *options {
	var names []string
	for _, option := range urlOptions {
		names = append(names, option[0])
	}
	o := optionsOf(c, names...)
	for _, option := range urlOptions {
		name, variable := option[0], "ansible_lookup_url_"+option[1]
		if option[1] == "" || o.has(name) {
			continue
		}
		if v, ok := c.Renderer.Var(variable); ok {
			o.set(name, v)
		} else if text, ok := os.LookupEnv(strings.ToUpper(variable)); ok {
			o.set(name, text)
		}
	}
	return o
}

func newFetcher(o *options) *fetcher {
	seconds, err := strconv.ParseFloat(o.text("timeout", "10"), 64)
	if err != nil || !(seconds > 0) {
		o.fail(errors.New("the option 'timeout' must be a positive number of seconds"))
	}
	if o.flag("use_gssapi", false) || o.has("ciphers") {
		o.fail(errors.New("the options use_gssapi and ciphers are not supported; run curl through the pipe lookup"))
	}
	redirects := o.choice("follow_redirects", "urllib2", "all", "safe", "yes", "True", "none", "no", "False")
	f := &fetcher{
		header:          http.Header{"User-Agent": {o.text("http_agent", "ansible-httpget")}},
		timeout:         time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)),
		authFirst:       o.flag("force_basic_auth", false),
		useNetrc:        o.flag("use_netrc", true),
		unredirected:    o.list("unredirected_headers"),
		followRedirects: !slices.Contains([]string{"none", "no", "False"}, redirects),
	}
	if o.flag("force", false) {
		f.header.Set("Cache-Control", "no-cache")
	}
	for name, v := range o.dict("headers").All() {
		f.header.Set(value.Str(name), value.Str(v))
	}
	if o.has("username") {
		f.user = url.UserPassword(o.text("username", ""), o.text("password", ""))
	}
	f.client = http.Client{Transport: newTransport(o), CheckRedirect: f.checkRedirect}
	return f
}

func newTransport(o *options) *http.Transport {
	t := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: !o.flag("validate_certs", true)}}
	if socket := o.text("unix_socket", ""); socket != "" {
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	} else if o.flag("use_proxy", true) {
		t.Proxy = http.ProxyFromEnvironment
	}
	if path := o.text("ca_path", ""); path != "" {
		bundle, err := os.ReadFile(source.ExpandUser(path))
		t.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle) {
			o.fail(cmp.Or(err, fmt.Errorf("%s holds no certificate in PEM form", path)))
		}
	}
	return t
}

func (f *fetcher) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if !f.followRedirects {
		return http.ErrUseLastResponse
	}
	if len(earlier) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	next.Header.Del("Referer")
	for _, name := range f.unredirected {
		next.Header.Del(name)
	}
	return nil
}

// fetch returns the body. The timeout is for silence, so a long download that keeps coming is not cut.
func (f *fetcher) fetch(ctx context.Context, target *url.URL) (string, error) {
	if target.Scheme == "file" {
		data, err := os.ReadFile(target.Path)
		return string(data), err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(f.timeout, func() { stop(fmt.Errorf("the server sent nothing for %v", f.timeout)) })
	defer silence.Stop()

	response, err := f.authenticated(ctx, target)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("the server answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body := &boundedText{stop: stop}
	for err == nil {
		silence.Reset(f.timeout)
		const step = 16 << 10
		_, err = io.CopyN(body, response.Body, step)
	}
	if !errors.Is(err, io.EOF) {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return body.text.String(), nil
}

// authenticated sends the user's password only once the server asks for it, unless told otherwise.
func (f *fetcher) authenticated(ctx context.Context, target *url.URL) (*http.Response, error) {
	user, bare := cmp.Or(f.user, target.User), *target
	bare.User = nil
	if user == nil && f.useNetrc && f.header.Get("Authorization") == "" {
		return f.get(ctx, &bare, netrcUser(target.Hostname()))
	}
	if user != nil && !f.authFirst {
		response, err := f.get(ctx, &bare, nil)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		response.Body.Close()
	}
	return f.get(ctx, &bare, user)
}

func (f *fetcher) get(ctx context.Context, target *url.URL, user *url.Userinfo) (*http.Response, error) {
	request := &http.Request{Method: http.MethodGet, URL: target, Header: f.header.Clone(), Host: f.header.Get("Host")}
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return f.client.Do(request.WithContext(ctx))
}

// netrcUser returns the login that ~/.netrc has for host, or nil.
func netrcUser(host string) *url.Userinfo {
	data, _ := os.ReadFile(cmp.Or(os.Getenv("NETRC"), source.ExpandUser("~/.netrc"))) // Most users have none.
	var words []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	entry, applies := map[string]string{}, false
	for i := 0; i+1 < len(words); i += 2 {
		if applies && (words[i] == "machine" || words[i] == "default") {
			break
		}
		switch {
		case words[i] == "default":
			applies = true
			i--
		case words[i] == "machine":
			applies = words[i+1] == host
		case applies:
			entry[words[i]] = strings.Trim(words[i+1], `"`)
		}
	}
	if entry["login"] == "" || entry["password"] == "" {
		return nil
	}
	return url.UserPassword(entry["login"], entry["password"])
}
