package server

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

// visitor is a browser with no scripts.
type visitor struct {
	*http.Client
}

func newVisitor() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{&http.Client{Jar: jar, Timeout: proc.Patience, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// ask gives the last response, headers and all. Headers are given as name and value in turn.
func (v visitor) ask(method, address string, form url.Values, headers ...string) string {
	req, _ := http.NewRequest(method, address, strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.Do(req)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	var text strings.Builder
	fmt.Fprintln(&text, response.StatusCode, response.Request.URL.Path)
	_ = response.Header.Write(&text)
	_, _ = io.Copy(&text, response.Body)
	return text.String()
}

func (v visitor) get(address string) string { return v.ask(http.MethodGet, address, nil) }

func (v visitor) spend(link, next string, headers ...string) string {
	address, secret, _ := strings.Cut(strings.TrimSpace(link), "#")
	return v.ask(http.MethodPost, address, url.Values{"link": {secret}, "next": {next}}, headers...)
}

func TestLinksAndSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, "rules: [{name: ops, certificate: client/*, actions: [view, cancel], jobs: ['*']}]", "hold.yml", head+hold)
	alice, v := s.as("client", "alice"), newVisitor()

	link := alice.Run(0, "drover web")
	var winners atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if strings.HasPrefix(newVisitor().spend(link, ""), "200 /jobs") {
				winners.Add(1)
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 {
		t.Errorf("one link signed in %d browsers", winners.Load())
	}
	proc.Match(t, v.spend(link, ""), "^401", "has been used")

	// Neither a link nor a session lives in one process, and a link is no session.
	link = alice.Run(0, "drover web")
	_, secret, _ := strings.Cut(strings.TrimSpace(link), "#")
	proc.Match(t, v.ask(http.MethodGet, s.url+"/jobs", nil, "Cookie", fmt.Sprintf("drover-session%d=%s", s.front.Port(), secret)), "^401", "has ended")
	proc.Match(t, v.spend(link, "", "Sec-Fetch-Site", "cross-site"), "^403")
	proc.Match(t, v.spend(s.Run(0, "drover web"), "//localhost:1/hosts/x"), "^200 /jobs", "Content-Security-Policy: default-src 'none'", "!unsafe-")
	s.server.Signal(syscall.SIGTERM)
	s.server.Exits(0)
	proc.Match(t, s.Run(0, "cat "+s.home+"/server/drover.db* | grep -ac "+secret+" || true"), "^0$")
	s.start()
	s.connect()
	proc.Match(t, v.get(s.url+"/jobs"), "^200", "admin/")
	proc.Match(t, v.spend(link, "/hosts"), "^403 /hosts", "no rule of the server lets client/alice list hosts")

	id := s.detach("hold.yml --stream")
	s.holding(id)
	job := s.url + "/jobs/" + id
	for _, from := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://localhost:1"}} {
		for _, action := range []string{job + "/cancel", job + "/answer", s.url + "/signout"} {
			proc.Match(t, v.ask(http.MethodPost, action, nil, from...), "^403", "cross-origin")
		}
	}
	proc.Match(t, v.get(job+"/cancel"), "^404")
	proc.Match(t, v.get(job+"/feed?offset=-1"), "^400", "whole number")
	proc.Match(t, v.get(s.url+"/jobs?state=done"), "^400", "one of failed")

	// A revocation ends the session, and its open feed.
	feed, err := v.Get(job + "/feed")
	proc.Must(t, err)
	defer feed.Body.Close()
	s.Run(0, "drover revoke alice")
	told, err := io.ReadAll(feed.Body)
	proc.Must(t, err)
	proc.Match(t, string(told), `"State":"running"`, `!"done"`)
	proc.Match(t, v.get(job), "^401", "revoked")
	proc.Match(t, s.Run(0, "drover jobs show "+id), `state: +running`, `link: +`+job)
	s.Write("go", "")
}

func TestThePageNeedsTLSOffLoopback(t *testing.T) {
	t.Parallel()
	r := newRig(t, "names: [localhost]\nweb: {listen: '0.0.0.0:0'}")
	link, v, roots := r.Run(0, "drover web"), newVisitor(), x509.NewCertPool()
	roots.AddCert(r.admin().OperatorCAs[0])
	v.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	proc.Match(t, link, `^https://localhost:\d+/signin#\w{26}$`)
	proc.Match(t, v.spend(link, ""), `^303`, `Set-Cookie: __Host-drover-session\d+=\w+; Path=/; Max-Age=\d+; HttpOnly; Secure; SameSite=Lax`)

	for settings, want := range map[string]string{
		"{url: 'http://drover.example.com'}": "in the clear", "{url: 'https://example.com/drover'}": "no path", "{key: k.pem}": "go together",
		"{listen: 7413}": "an address such as", "{oidc: {issuer: 'https://id.example.com', client_id: x}}": "nobody could sign in",
	} {
		r.Write("bad.yml", "web: "+settings)
		proc.Match(t, r.Run(1, "drover serve --config bad.yml"), "bad.yml", want)
	}
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	r.configure("web: {listen: off}")
	r.start()
	proc.Match(t, r.Run(1, "drover web"), "no web page")
}

// newProvider is an issuer at which people sign in. Its tokens get the claims that the pointer holds then.
func newProvider(t *testing.T, claims *atomic.Pointer[map[string]any]) (issuer string, sign func(map[string]any) string) {
	var granted sync.Map
	routes := http.NewServeMux()
	routes.HandleFunc("GET /authorize", func(w http.ResponseWriter, req *http.Request) {
		code, query := rand.Text(), req.URL.Query()
		granted.Store(code, query)
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<a id=allow href="%s?code=%s&state=%s">Allow</a>`, query.Get("redirect_uri"), code, query.Get("state"))
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, req *http.Request) {
		stored, _ := granted.LoadAndDelete(req.FormValue("code"))
		asked, _ := stored.(url.Values)
		if _, secret, _ := req.BasicAuth(); secret != "hush" || oauth2.S256ChallengeFromVerifier(req.FormValue("code_verifier")) != asked.Get("code_challenge") {
			http.Error(w, "invalid_grant", http.StatusBadRequest)
			return
		}
		all := map[string]any{"aud": asked.Get("client_id"), "nonce": asked.Get("nonce"), "sub": "u1", "actor": "", "email": "dana@example.com", "groups": []string{"ops"}}
		maps.Copy(all, *claims.Load())
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "unused", "token_type": "Bearer", "id_token": sign(all)})
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	from := newIssuer(t, "authorization_endpoint", server.URL+"/authorize", "token_endpoint", server.URL+"/token")
	return from.url, from.sign
}

func TestSignInByOIDC(t *testing.T) {
	t.Parallel()
	var claims atomic.Pointer[map[string]any]
	issuer, sign := newProvider(t, &claims)
	secret := filepath.Join(t.TempDir(), "secret")
	proc.Must(t, os.WriteFile(secret, []byte("hush\r\n"), 0o600))
	s := newSite(t, fmt.Sprintf(`  oidc: {issuer: %q, client_id: page, client_secret_file: %q}
rules:
  - {name: ops, issuer: %[1]q, audience: page, claims: {groups: ops}, actions: [view], jobs: ["*"]}
  - {name: ci, issuer: %[1]q, audience: drover.test, claims: {repository: acme/infra}, actions: [view], jobs: ["*"]}
`, issuer, secret))
	id := strings.TrimSpace(s.Run(0, "drover run h1 -m ping --detach"))

	callback := func(v visitor) string {
		_, rest, _ := strings.Cut(v.get(s.url+"/signin/oidc"), `href="`)
		address, _, _ := strings.Cut(rest, `"`)
		return address
	}
	for want, change := range map[string]map[string]any{
		"differ from its token in: .*groups": {"groups": []string{"sales"}}, "expired": {"exp": time.Now().Add(-time.Minute).Unix()},
		"another sign-in": {"nonce": "old"}, "for another sign-in": {"aud": "drover.test"},
	} {
		claims.Store(&change)
		v := newVisitor()
		proc.Match(t, v.get(callback(v)), "^40[13]", want)
		proc.Match(t, v.get(s.url+"/jobs"), "^401")
	}
	claims.Store(&map[string]any{})
	proc.Match(t, newVisitor().get(callback(newVisitor())), "^401", "did not start in this browser")

	// A pipeline's short-lived token doesn't buy a long session.
	token := sign(map[string]any{"exp": time.Now().Add(5 * time.Minute).Unix()})
	v := newVisitor()
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	proc.Match(t, v.spend(s.With("DROVER_HOME="+t.TempDir(), "DROVER_SERVER_CA="+s.pin(), "DROVER_TOKEN="+token).Run(0, "drover web"), ""), `Max-Age=[12]\d\d;`)

	b := browser.Open(t)
	b.Go(s.url + "/jobs/" + id + "#host=h1&task=1")
	b.Shoot("signin-oidc")
	b.Click("#by-oidc")
	b.Click("#allow")
	b.See("#who", `u1 \(dana@example.com\)`)
	b.See("#state", "succeeded")
	b.See("#cell h2", "h1 › ping")
}
