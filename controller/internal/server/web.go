package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/web"
	"github.com/drover-project/drover/internal/pin"
)

// serveWeb speaks plain HTTP on loopback, and TLS anywhere else.
func (s *Server) serveWeb(ctx context.Context) error {
	config := s.options.Web
	if config.Listen == web.Off {
		return nil
	}
	listener, err := s.openPort(ctx, "web.listen", cmp.Or(config.Listen, besideAPI(s.options.Listen)))
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	server.ErrorLog, _ = zap.NewStdLogAt(s.options.Log, zap.DebugLevel) // Failed handshakes, mostly.
	serve, scheme := server.Serve, "http"
	if !address.IP.IsLoopback() || config.Certificate != "" {
		if server.TLSConfig, err = s.webTLS(); err != nil {
			return err
		}
		serve, scheme = func(l net.Listener) error { return server.ServeTLS(l, "", "") }, "https"
	}
	config.URL = cmp.Or(config.URL, scheme+"://"+s.nameOf(address))
	gate := &api.Gate{Policy: s.Policy, CA: s.options.CA}
	site, err := web.New(web.Options{Config: config, Service: s.Service, Policy: s.Policy, Log: s.options.Log, Admit: gate.Proven, Pace: gate.Pace})
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", site)
	routes.Handle(projects.WebhookRoute, s.Service.Projects.Webhooks(func(address string) error { return gate.Pace(nil, address) }))
	server.Handler = routes
	s.link = site.NotificationURL
	s.Service.JobURL = site.JobURL
	s.Service.SignInURL = site.SignInURL
	s.options.Log.Info("serving the web page", zap.Stringer("listen", address), zap.String("url", config.URL))
	context.AfterFunc(ctx, func() { _ = server.Close() })
	s.servers = append(s.servers, func() { _ = serve(listener) })
	return nil
}

// besideAPI gives the page a fixed port only where the API has its usual one, so that servers can share a machine.
func besideAPI(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if port == strconv.Itoa(pin.DefaultPort) {
		return net.JoinHostPort(host, strconv.Itoa(web.DefaultPort))
	}
	return net.JoinHostPort(host, "0")
}

// nameOf gives an address as browsers would reach it.
func (s *Server) nameOf(address *net.TCPAddr) string {
	name := address.IP.String()
	if len(s.options.Names) > 0 && !address.IP.IsLoopback() {
		name = s.options.Names[0]
	} else if machine, err := os.Hostname(); err == nil && address.IP.IsUnspecified() {
		name = machine
	}
	return net.JoinHostPort(name, strconv.Itoa(address.Port))
}

func (s *Server) webTLS() (*tls.Config, error) {
	config := s.options.Web
	get := (&ownCertificate{ca: s.options.CA, names: slices.Clone(s.options.Names)}).get
	if config.Certificate != "" {
		// Read for each handshake, so that a renewal needs no restart.
		get = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(config.Certificate, config.Key)
			return &pair, err
		}
	}
	if _, err := get(nil); err != nil {
		return nil, fmt.Errorf("the web page's certificate: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: get}, nil
}
