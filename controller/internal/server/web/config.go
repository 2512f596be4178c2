package web

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/access"
)

const (
	// DefaultPort is the one after the API's.
	DefaultPort = 7413
	// Off, in place of an address, serves no page.
	Off = "off"
)

// Config is the page's part of a server's settings.
type Config struct {
	Listen string `yaml:"listen"`
	// URL is where browsers reach the page.
	URL         string `yaml:"url"`
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
	OIDC        OIDC   `yaml:"oidc"`
}

// OIDC is how the page is registered with an identity provider.
type OIDC struct {
	Issuer           string   `yaml:"issuer"`
	ClientID         string   `yaml:"client_id"`
	ClientSecretFile string   `yaml:"client_secret_file"`
	Scopes           []string `yaml:"scopes"`
}

// Validate says what is wrong with the settings, given the server's rules.
func (c Config) Validate(rules []access.Rule) error {
	if c.URL != "" {
		if _, err := parseOrigin(c.URL); err != nil {
			return err
		}
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil && c.Listen != "" && c.Listen != Off {
		return fmt.Errorf("web.listen is an address such as :%d, or off, not %q", DefaultPort, c.Listen)
	}
	switch o := c.OIDC; {
	case (c.Certificate == "") != (c.Key == ""):
		return errors.New("web.certificate and web.key go together")
	case o.Issuer == "" && o.ClientID == "" && o.ClientSecretFile == "" && len(o.Scopes) == 0:
		return nil
	case o.Issuer == "" || o.ClientID == "":
		return errors.New("web.oidc needs an issuer and a client_id")
	case !slices.ContainsFunc(rules, func(r access.Rule) bool { return r.Issuer == o.Issuer && r.Audience == o.ClientID }):
		return fmt.Errorf("nobody could sign in by web.oidc; add a rule with issuer: %s and audience: %s", o.Issuer, o.ClientID)
	}
	return nil
}

func parseOrigin(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host {
		return nil, fmt.Errorf("web.url is a scheme and a host with no path, such as https://drover.example.com, not %q", address)
	}
	if local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback(); u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return nil, fmt.Errorf("web.url must start with https:// unless it is on loopback, or sessions would travel in the clear: %q", address)
	}
	return u, nil
}
