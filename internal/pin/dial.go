package pin

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

// Proxy gives the proxy that HTTPS_PROXY and NO_PROXY choose for a server's address, or nil.
func Proxy(address string) (*url.URL, error) {
	return httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: "https", Host: address})
}

// Place names a server's address and its proxy, if any, for messages. It leaves out the proxy's password.
func Place(address string, proxy *url.URL) string {
	if proxy == nil {
		return address
	}
	return fmt.Sprintf("%s (through the proxy %s, from HTTPS_PROXY)", address, proxy.Host)
}

// Dial connects to a server's address, through an HTTP proxy unless that is nil.
func Dial(ctx context.Context, address string, proxy *url.URL) (net.Conn, error) {
	if proxy == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	conn, err := dialProxy(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("the proxy can't be reached: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = askProxy(conn, address, proxy.User)
	if !stop() {
		return nil, fmt.Errorf("the proxy does not answer: %w", ctx.Err())
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	switch proxy.Scheme {
	case "http":
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
	case "https":
		return new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	}
	return nil, fmt.Errorf("its scheme is %s, and must be http or https", proxy.Scheme)
}

// askProxy needs to keep no buffer, since a server says nothing before its client does.
func askProxy(conn net.Conn, address string, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return fmt.Errorf("the proxy hung up: %w", err)
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return fmt.Errorf("the proxy gave no answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
