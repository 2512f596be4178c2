package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/drover-project/drover/tests/proc"
)

type issuer struct {
	url  string
	sign func(change map[string]any) string
	down atomic.Value // The path that fails for now.
}

// newIssuer serves OIDC discovery, and the token endpoint of a GitHub Actions runner.
// More of its discovery document may be given, as name and value in turn.
func newIssuer(t *testing.T, more ...string) *issuer {
	i := &issuer{}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	proc.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	proc.Must(t, err)
	i.sign = func(change map[string]any) string {
		token, _ := jwt.Signed(signer).Claims(map[string]any{
			"iss": i.url, "aud": "drover.test", "sub": "repo:acme/infra", "exp": time.Now().Add(time.Hour).Unix(),
			"repository": "acme/infra", "ref": "refs/heads/main", "actor": "octo", "project_id": "7654321", "ref_protected": "true",
		}).Claims(change).Serialize()
		return token
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if i.down.Load() == req.URL.Path {
			http.Error(w, "try later", http.StatusServiceUnavailable)
			return
		}
		var body any = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}}
		if req.URL.Path == "/token" && req.Header.Get("Authorization") == "Bearer runner" {
			body = map[string]string{"value": i.sign(map[string]any{"aud": req.URL.Query().Get("audience")})}
		} else if req.URL.Path != "/keys" {
			discovery := map[string]any{"issuer": i.url, "jwks_uri": i.url + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"}}
			for pair := range slices.Chunk(more, 2) {
				discovery[pair[0]] = pair[1]
			}
			body = discovery
		}
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func TestAPipelineDeploysWithAnOIDCTokenAlone(t *testing.T) {
	t.Parallel()
	from := newIssuer(t)
	url, sign, forge := from.url, from.sign, newIssuer(t).sign
	r := newRig(t, fmt.Sprintf(`rules:
  - {name: main, issuer: %q, audience: drover.test, claims: {repository: acme/infra, ref: refs/heads/main}, actions: [play], hosts: [h1], users: ["*"]}
  - {name: tags, issuer: %[1]q, audience: drover.test, claims: {repository: acme/infra, ref: "refs/tags/*"}, actions: [play], hosts: [h2], users: [nobody]}
`, url), "site.yml", head+"    - ping:\n", "sneak.yml", head+"    - add_host: {name: h2, ansible_host: 127.0.0.1, drover_port: '{{ port }}'}\n    - {ping: , delegate_to: h2}\n")
	ci := r.With("DROVER_HOME="+t.TempDir(), "DROVER_SERVER_CA="+r.pin())
	with := func(change map[string]any) proc.Dir { return ci.With("DROVER_TOKEN=" + sign(change)) }

	github := ci.With("ACTIONS_ID_TOKEN_REQUEST_URL="+url+"/token?v=1", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner", "DROVER_AUDIENCE=drover.test")
	proc.Match(t, github.Run(0, play+"site.yml"), `^h1 +: ok=1`, `!h2`)
	proc.Match(t, with(nil).Run(0, "drover jobs list"), `repo:acme/infra \(octo\)`)
	for want, change := range map[string]map[string]any{
		"expired": {"exp": time.Now().Add(-time.Minute).Unix()}, "audience": {"aud": "another.service"},
		"differ from its token in: ref": {"ref": "refs/heads/feature"}, "repository": {"repository": "acme/infra-fork"}, "issuer": {"iss": url + "/other"},
		"not valid yet": {"nbf": time.Now().Add(time.Hour).Unix()}, "sub and exp": {"exp": nil},
	} {
		proc.Match(t, with(change).Run(1, play+"site.yml"), want)
	}
	proc.Match(t, ci.With("DROVER_TOKEN="+forge(map[string]any{"iss": url})).Run(1, play+"site.yml"), `signature`)
	proc.Match(t, with(nil).Run(1, "drover run all -m ping"), "no rule of the server lets")
	proc.Match(t, with(nil).With("DROVER_SERVER_CA=sha256:"+strings.Repeat("0", 64)).Run(1, play+"site.yml"), `untrusted`)

	// The agents hold a job to its rule's hosts and users, and a token for another rule sees none of these jobs.
	port := r.Start("drover inventory --host h2").Await(`"drover_port": (\d+)`)
	proc.Match(t, with(nil).Run(4, play+"sneak.yml -e port="+port), `denied`, `limited to the hosts h1`)
	tag := with(map[string]any{"ref": "refs/tags/v1"})
	proc.Match(t, tag.Run(0, "drover jobs list"), `!site.yml`)
	proc.Match(t, tag.Run(4, play+"site.yml"), `denied`, `nobody`)
}

// pipeline is a rig that trusts an issuer's tokens for acme/infra, and a folder with no other credentials.
func pipeline(t *testing.T, from *issuer, files ...string) (*rig, proc.Dir) {
	r := newRig(t, fmt.Sprintf(`rules:
  - {name: main, issuer: %q, audience: drover.test, claims: {repository: acme/infra, project_id: 7654321, ref_protected: true}, actions: [play, answer], hosts: ["*"], users: ["*"]}
`, from.url), files...)
	return r, r.With("DROVER_HOME="+t.TempDir(), "DROVER_SERVER_CA="+r.pin())
}

func TestAnEmailAddressCountsOnlyIfItIsVerified(t *testing.T) {
	t.Parallel()
	from := newIssuer(t)
	r := newRig(t, fmt.Sprintf("rules: [{name: staff, issuer: %q, audience: drover.test, claims: {email: '*@example.com'}, actions: [view]}]", from.url))
	for verified, code := range map[any]int{true: 0, "true": 0, false: 1, nil: 1} {
		token := from.sign(map[string]any{"email": "dana@example.com", "email_verified": verified})
		if out := r.With("DROVER_TOKEN="+token).Run(code, "drover jobs list"); code != 0 {
			proc.Match(t, out, `differ from its token in: email_verified`)
		}
	}
}

func TestAClientOutlastsAnOutageOfItsIssuer(t *testing.T) {
	t.Parallel()
	from := newIssuer(t)
	r, ci := pipeline(t, from)
	ci = ci.With("ACTIONS_ID_TOKEN_REQUEST_URL="+from.url+"/token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner", "DROVER_AUDIENCE=drover.test")
	for path, cause := range map[string]string{
		"/token": "GitHub can give no token", "/keys": "can't get the keys", "/.well-known/openid-configuration": "can't get the keys",
	} {
		from.down.Store(path)
		client := ci.Start("drover jobs list")
		client.Await(`trying again: .*` + cause)
		from.down.Store("")
		client.Exits(0)
		r.server.Signal(syscall.SIGTERM) // It has the keys now.
		r.server.Exits(0)
		r.start()
	}
}

func TestAnExpiredTokenFollowsItsOwnJobAndNothingElse(t *testing.T) {
	t.Parallel()
	from := newIssuer(t)
	r, ci := pipeline(t, from, "hold.yml", head+hold, "site.yml", head+hold+"    - fetch: {src: '{{ dir }}/site.yml', dest: got, flat: true}\n")
	other := strings.TrimSpace(ci.With("DROVER_TOKEN="+from.sign(nil)).Run(0, play+"--detach hold.yml -l h2"))
	var brief proc.Dir
	var id string
	for life := 2 * time.Second; id == ""; life *= 2 { // On a busy machine, a token may not last until it is shown.
		if life > proc.Patience {
			t.Fatal("no token was taken")
		}
		brief = ci.With("DROVER_TOKEN=" + from.sign(map[string]any{"exp": time.Now().Add(life).Unix()}))
		out, _ := brief.Command(play + "--detach --stream site.yml -l h1").Output()
		id = strings.TrimSpace(string(out))
	}
	until(brief, "drover jobs list", "the token expired")
	for _, refused := range []string{play + "hold.yml", "drover web", "drover jobs watch " + other, "drover jobs cancel " + other} {
		proc.Match(t, brief.Run(1, refused), `the token expired|no job "`+other+`"`)
	}
	stranger := ci.With("DROVER_TOKEN=" + from.sign(map[string]any{"exp": time.Now().Add(-time.Minute).Unix()}))
	proc.Match(t, stranger.Run(1, "drover jobs watch "+id), `the token expired`)

	watch := brief.Start("drover jobs watch " + id)
	watch.Await(`holding`)
	r.relay.Cut()
	watch.Await(`trying again`)
	r.Write("go", "")
	watch.Exits(0)
	brief.Run(0, "drover jobs cancel "+id+" && drover jobs show "+id+" --files saved && find saved -name got | grep -q .")
}
