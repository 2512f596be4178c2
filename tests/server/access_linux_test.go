package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

func first[T any](_ T, err error) error { return err }

func received[T any](stream interface{ Recv() (T, error) }, err error) error {
	if err == nil {
		if err = first(stream.Recv()); errors.Is(err, io.EOF) {
			return nil
		}
	}
	return err
}

// calls has a harmless call of each RPC, about a job that is over.
func calls(ctx context.Context, c *client.Client, id string) map[string]func() error {
	return map[string]func() error{
		"Submit": func() error {
			req := command("run", "h1", "-m", "ping")
			req.Command.Files = []*controllerv1.File{{Path: []byte("/x"), Kind: &controllerv1.File_Sha256{Sha256: make([]byte, 32)}}}
			return first(c.API.Submit(ctx, req))
		},
		"Upload": func() error {
			stream, err := c.API.Upload(ctx)
			if err != nil {
				return err
			}
			return first(stream.CloseAndRecv())
		},
		"Watch":       func() error { return received(c.API.Watch(ctx, &controllerv1.WatchRequest{JobId: id})) },
		"Download":    func() error { return received(c.API.Download(ctx, &controllerv1.DownloadRequest{JobId: id})) },
		"GetJob":      func() error { return first(c.API.GetJob(ctx, &controllerv1.GetJobRequest{JobId: id})) },
		"Cancel":      func() error { return first(c.API.Cancel(ctx, &controllerv1.CancelRequest{JobId: id})) },
		"Answer":      func() error { return first(c.API.Answer(ctx, &controllerv1.AnswerRequest{JobId: id})) },
		"ListHosts":   func() error { return first(c.API.ListHosts(ctx, &controllerv1.ListHostsRequest{})) },
		"CreateToken": func() error { return first(c.API.CreateToken(ctx, &controllerv1.CreateTokenRequest{Name: "new"})) },
		"Join":        func() error { return first(c.API.Join(ctx, &controllerv1.JoinRequest{})) },
		"CreateSignIn": func() error {
			return first(c.API.CreateSignIn(ctx, &controllerv1.CreateSignInRequest{JobId: id}))
		},
		"ListJobs": func() error {
			listed, err := c.API.ListJobs(ctx, &controllerv1.ListJobsRequest{})
			if err == nil && len(listed.GetJobs()) == 0 {
				return status.Error(codes.NotFound, "an empty list")
			}
			return err
		},
	}
}

func TestEveryCallWithEveryRole(t *testing.T) {
	t.Parallel()
	r := newRig(t, `rules:
  - {name: deploy, certificate: ci/deploy, actions: [play, run], hosts: [h1], users: ["*"]}
  - {name: audit, certificate: "client/audit*", actions: [view], jobs: ["*"]}
  - {name: approve, certificate: operator/approver, actions: [answer, cancel], jobs: [admin]}
  - {name: enrol, certificate: client/enroller, actions: [token, hosts], hosts: ["new*"]}
`)
	id := strings.TrimSpace(r.Run(0, "drover run h1 -m ping --detach"))
	r.Run(0, "drover jobs watch "+id)
	const seeing = " Watch Download GetJob ListJobs CreateSignIn"
	allowed := map[string]string{
		"admin/root": "Submit Upload Cancel Answer ListHosts CreateToken" + seeing, "ci/deploy": "Submit Upload ListHosts",
		"client/auditor": seeing, "operator/approver": "Cancel Answer" + seeing, "client/enroller": "CreateToken ListHosts",
	}
	callers := map[string]identity.Credentials{"nobody": {}}
	for _, role := range identity.Roles() {
		allowed[string(role)+"/deploy"] += ""
	}
	allowed["admin/deploy"] = allowed["admin/root"]
	for caller := range allowed {
		callers[caller] = r.mint(caller)
	}
	foreign, err := identity.NewCAs("lab", time.Now())
	proc.Must(t, err)
	callers["another fleet's admin"], err = foreign.Mint(identity.Grant{ID: identity.ID{Role: identity.RoleAdmin, Name: "root"}, Life: time.Hour}, time.Now())
	proc.Must(t, err)

	methods := controllerv1.File_drover_controller_v1_controller_proto.Services().Get(0).Methods()
	for caller, credentials := range callers {
		table := calls(t.Context(), r.dial(credentials), id)
		for i := range methods.Len() {
			name := string(methods.Get(i).Name())
			if table[name] == nil {
				t.Fatalf("this test has no call of %s", name)
			}
			err := table[name]()
			refused := slices.Contains([]codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.NotFound}, status.Code(err))
			if want := name == "Join" || slices.Contains(strings.Fields(allowed[caller]), name); want == refused {
				t.Errorf("%s calling %s: %v", caller, name, err)
			}
		}
	}
}

// mint signs a certificate of any role, such as a job's, with the lab's own CAs.
func (r *rig) mint(id string) identity.Credentials {
	text, err := os.ReadFile(filepath.Join(r.home, "ca", "ca.json"))
	proc.Must(r.T, err)
	var state struct{ Keys string }
	proc.Must(r.T, json.Unmarshal(text, &state))
	keys, err := identity.ParseKeys([]byte(state.Keys))
	proc.Must(r.T, err)
	trust := r.admin().Trust
	cas := identity.CAs{Domain: "lab", Operator: &identity.Issuer{Certificate: trust.OperatorCAs[0], Key: keys[0]}, Host: &identity.Issuer{Certificate: trust.HostCAs[0], Key: keys[1]}}
	role, name, _ := strings.Cut(id, "/")
	grant := identity.Grant{ID: identity.ID{Role: identity.Role(role), Name: name}, Life: time.Hour}
	if grant.Role == identity.RoleJob {
		grant.Limits = identity.Limits{Hosts: []string{"*"}, Users: []string{"*"}}
	}
	credentials, err := cas.Mint(grant, time.Now())
	proc.Must(r.T, err)
	return credentials
}

// newIssuer serves OIDC discovery, and the token endpoint of a GitHub Actions runner.
// More of its discovery document may be given, as name and value in turn.
func newIssuer(t *testing.T, more ...string) (url string, sign func(change map[string]any) string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	proc.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	proc.Must(t, err)
	sign = func(change map[string]any) string {
		token, _ := jwt.Signed(signer).Claims(map[string]any{
			"iss": url, "aud": "drover.test", "sub": "repo:acme/infra", "exp": time.Now().Add(time.Hour).Unix(),
			"repository": "acme/infra", "ref": "refs/heads/main", "actor": "octo",
		}).Claims(change).Serialize()
		return token
	}
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var body any = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}}
		if req.URL.Path == "/token" && req.Header.Get("Authorization") == "Bearer runner" {
			body = map[string]string{"value": sign(map[string]any{"aud": req.URL.Query().Get("audience")})}
		} else if req.URL.Path != "/keys" {
			discovery := map[string]any{"issuer": url, "jwks_uri": url + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"}}
			for pair := range slices.Chunk(more, 2) {
				discovery[pair[0]] = pair[1]
			}
			body = discovery
		}
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(issuer.Close)
	url = issuer.URL
	return url, sign
}

func TestAPipelineDeploysWithAnOIDCTokenAlone(t *testing.T) {
	t.Parallel()
	url, sign := newIssuer(t)
	_, forge := newIssuer(t)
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

func TestRevocationAndNewRulesApplyWithoutARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+hold)
	alice := r.as("client", "alice")
	proc.Match(t, alice.Run(1, "drover jobs list"), `no rule of the server is for the certificate client/alice`)
	r.configure("rules: [{name: alice, certificate: client/alice, actions: [view], jobs: ['*']}]\n")
	r.server.Signal(syscall.SIGHUP)
	r.server.Await(`rules read again`)
	watch := alice.Start("drover jobs watch " + r.detach("site.yml --stream -l h1"))
	watch.Await(`holding`)
	r.Run(0, "drover revoke client/alice")
	proc.Match(t, watch.Exits(250)+alice.Run(1, "drover jobs list"), `(?s)is revoked.*is revoked`)
	r.Write("go", "")
}

func TestCallsAreHeldToARate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	stranger := r.dial(identity.Credentials{})
	if !proc.Eventually(func() bool {
		for range 300 {
			if status.Code(received(stranger.API.Watch(t.Context(), &controllerv1.WatchRequest{}))) == codes.ResourceExhausted {
				return true
			}
		}
		return false
	}) {
		t.Error("a stranger may call as fast as it likes")
	}
	r.Run(0, "drover jobs list")
}

func TestGrpcurlListsTheAPIAndWatchesAJob(t *testing.T) {
	t.Parallel()
	grpcurl := testkit.NeedProgram(t, "grpcurl")
	r := newRig(t, "")
	call := func(data, what string) string {
		return r.Run(0, "cd $DROVER_HOME/identity; "+grpcurl+" -cacert operator-ca.pem -cert cert.pem -key key.pem "+data+" $DROVER_SERVER "+what)
	}
	const service = "drover.controller.v1.ControllerService"
	proc.Match(t, call("", "list "+service), `Submit`, `Watch`, `Join`)
	proc.Match(t, call("", "grpc.health.v1.Health/Check"), `"SERVING"`)
	var submitted struct{ Job struct{ ID string } }
	proc.Must(t, json.Unmarshal([]byte(call(`-d '{"command": {"args": ["run", "h1", "-a", "echo hi"]}}'`, service+"/Submit")), &submitted))
	proc.Match(t, call(`-d '{"job_id": "`+submitted.Job.ID+`"}'`, service+"/Watch"), `"data": "aGkK"`, `STATUS_CHANGED`, `runEnded`)
}
