package client

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
)

// FromEnvironment finds credentials as the drover command does. The caller is the OIDC token in
// DROVER_TOKEN, else the certificate in DROVER_HOME, else the GitHub Actions job. The server's
// CA is in DROVER_SERVER_CA, as a pin, a file or PEM text, else in DROVER_HOME.
func FromEnvironment(address string) (Options, error) {
	options := Options{Address: address}
	known, err := home.Open(home.Dir())
	if err != nil {
		return options, err
	}
	var own identity.Credentials
	if store, err := known.Identity(); err == nil {
		own = store.Credentials()
	} else if !errors.Is(err, identity.ErrNoCredentials) {
		return options, err
	}
	switch token := strings.TrimSpace(os.Getenv("DROVER_TOKEN")); {
	case token != "":
		options.Token = func(context.Context) (string, error) { return token, nil }
	case own.Key != nil:
		options.Certificate = Certificate(own.Key, own.Chain)
	case os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL") != "":
		options.Token = (&gitHubToken{audience: cmp.Or(os.Getenv("DROVER_AUDIENCE"), address)}).get
	case os.Getenv("GITHUB_ACTIONS") == "true":
		return options, errors.New("this job can't get an OIDC token; give it `permissions: {id-token: write}`")
	default:
		return options, fmt.Errorf("there are no credentials for the server: put a certificate from `drover issue` in %s, or an OIDC token in DROVER_TOKEN", known.Path())
	}
	options.Pins, err = pins(strings.TrimSpace(os.Getenv("DROVER_SERVER_CA")), own.OperatorCAs)
	return options, err
}

// Certificate pairs a key with its chain, for Options. With no key it gives nil.
func Certificate(key crypto.Signer, chain []*x509.Certificate) *tls.Certificate {
	if key == nil {
		return nil
	}
	paired := &tls.Certificate{PrivateKey: key}
	for _, cert := range chain {
		paired.Certificate = append(paired.Certificate, cert.Raw)
	}
	return paired
}

func pins(setting string, cas []*x509.Certificate) (found []string, err error) {
	if strings.HasPrefix(setting, pin.Prefix) {
		return strings.FieldsFunc(strings.ToLower(setting), func(r rune) bool { return r == ',' || r <= ' ' }), nil
	}
	if text := []byte(setting); setting != "" {
		if !strings.Contains(setting, "-----BEGIN") {
			text, err = os.ReadFile(setting)
		}
		if err == nil {
			cas, err = identity.ParseCertificates(text)
		}
		if err != nil {
			return nil, fmt.Errorf("DROVER_SERVER_CA is no pin, PEM text or readable file: %w", err)
		}
	}
	for _, ca := range cas {
		found = append(found, pin.Of(ca))
	}
	if len(found) == 0 {
		return nil, errors.New("the server's CA is unknown; set DROVER_SERVER_CA to the pin that `drover serve` logs when it starts")
	}
	return found, nil
}

var errIssuerBusy = errors.New("GitHub can give no token just now")

// gitHubToken asks the runner for a token, and again when that one is a minute old: they last only five.
type gitHubToken struct {
	audience string

	mu      sync.Mutex
	token   string
	fetched time.Time
}

func (g *gitHubToken) get(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.fetched) < time.Minute {
		return g.token, nil
	}
	address, err := url.Parse(os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))
	if err != nil {
		return "", fmt.Errorf("ACTIONS_ID_TOKEN_REQUEST_URL: %s", err.Error())
	}
	query := address.Query()
	query.Set("audience", g.audience)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return "", fmt.Errorf("%w: %s", errIssuerBusy, response.Status)
	}
	var body struct{ Value string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&body) != nil || body.Value == "" {
		return "", fmt.Errorf("GitHub gave no token: %s", response.Status)
	}
	g.token, g.fetched = body.Value, time.Now()
	return g.token, nil
}
