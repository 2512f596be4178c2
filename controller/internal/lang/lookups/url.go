package lookups

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/webclient"
)

// urlOptions are the options of the url lookup. Those with a suffix can also be
// set by the variable ansible_lookup_url_SUFFIX, or that name in the environment.
var urlOptions = [][2]string{
	{"validate_certs"}, {"split_lines"}, {"use_proxy"}, {"username"}, {"password"}, {"headers"},
	{"force", "force"}, {"timeout", "timeout"}, {"http_agent", "agent"}, {"force_basic_auth", "force_basic_auth"},
	{"follow_redirects", "follow_redirects"}, {"use_gssapi", "use_gssapi"}, {"use_netrc", "use_netrc"},
	{"unix_socket", "unix_socket"}, {"ca_path", "ca_path"}, {"unredirected_headers", "unredir_headers"}, {"ciphers", "ciphers"},
}

func (s *Set) url(c *jinja.Call) ([]Value, error) {
	o := urlOptionsOf(c)
	if o.has("ciphers") || o.flag("use_gssapi", false) {
		if found, served, err := s.handOver(c); served {
			return found, err
		}
	}
	request, split := newRequest(o), o.flag("split_lines", true)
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
		body, err := fetch(c.Renderer.Context(), request, address)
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

func newRequest(o *options) webclient.Request {
	seconds, err := strconv.ParseFloat(o.text("timeout", "10"), 64)
	if err != nil || !(seconds > 0) {
		o.fail(errors.New("the option 'timeout' must be a positive number of seconds"))
	}
	if o.flag("use_gssapi", false) || o.has("ciphers") {
		o.fail(errors.New("the options use_gssapi and ciphers are not supported; run curl through the pipe lookup"))
	}
	redirects := o.choice("follow_redirects", "urllib2", "all", "safe", "yes", "True", "none", "no", "False")
	request := webclient.Request{
		Header:       http.Header{"User-Agent": {o.text("http_agent", "ansible-httpget")}},
		Timeout:      time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)),
		AuthFirst:    o.flag("force_basic_auth", false),
		Netrc:        o.flag("use_netrc", true),
		Unredirected: o.list("unredirected_headers"),
		Decompress:   true,
		Getenv:       os.Getenv,
		NoProxy:      !o.flag("use_proxy", true),
		Insecure:     !o.flag("validate_certs", true),
		CAPath:       source.ExpandUser(o.text("ca_path", "")),
		UnixSocket:   o.text("unix_socket", ""),
	}
	if slices.Contains([]string{"none", "no", "False"}, redirects) {
		request.Redirects = webclient.FollowNone
	}
	if o.flag("force", false) {
		request.Header.Set("Cache-Control", "no-cache")
	}
	for name, v := range o.dict("headers").All() {
		request.Header.Set(value.Str(name), value.Str(v))
	}
	if o.has("username") {
		request.User = url.UserPassword(o.text("username", ""), o.text("password", ""))
	}
	return request
}

func fetch(ctx context.Context, request webclient.Request, address string) (string, error) {
	request.URL = address
	response, err := request.Do(ctx)
	if err != nil {
		return "", err
	}
	defer response.Close()
	if !response.OK() {
		return "", fmt.Errorf("the server answered HTTP %d %s", response.Status, response.Reason)
	}
	body, err := response.ReadAll(maxOutput)
	return string(body), err
}
