package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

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

// calls has a harmless call of each RPC, about a job that is over and a plan.
func calls(ctx context.Context, c *client.Client, id, digest string) map[string]func() error {
	return map[string]func() error{
		"Submit": func() error {
			req := runRequest("h1", "ping", "")
			req.Spec.Files = []*controllerv1.File{{Path: []byte("/x"), Kind: &controllerv1.File_Sha256{Sha256: make([]byte, 32)}}}
			return first(c.API.Submit(ctx, req))
		},
		"Upload": func() error {
			stream, err := c.API.Upload(ctx)
			if err != nil {
				return err
			}
			return first(stream.CloseAndRecv())
		},
		"Watch":    func() error { return received(c.API.Watch(ctx, &controllerv1.WatchRequest{JobId: id})) },
		"Download": func() error { return received(c.API.Download(ctx, &controllerv1.DownloadRequest{JobId: id})) },
		"GetJob":   func() error { return first(c.API.GetJob(ctx, &controllerv1.GetJobRequest{JobId: id})) },
		"Cancel":   func() error { return first(c.API.Cancel(ctx, &controllerv1.CancelRequest{JobId: id})) },
		"Answer":   func() error { return first(c.API.Answer(ctx, &controllerv1.AnswerRequest{JobId: id})) },
		"GetOrigin": func() error {
			_, err := c.API.GetOrigin(ctx, &controllerv1.GetOriginRequest{})
			if status.Code(err) == codes.NotFound { // The caller may ask, and has no unfinished job.
				return nil
			}
			return err
		},
		"ListHosts":   func() error { return first(c.API.ListHosts(ctx, &controllerv1.ListHostsRequest{})) },
		"CreateToken": func() error { return first(c.API.CreateToken(ctx, &controllerv1.CreateTokenRequest{Name: "new"})) },
		"Join":        func() error { return first(c.API.Join(ctx, &controllerv1.JoinRequest{})) },
		"CreateSignIn": func() error {
			return first(c.API.CreateSignIn(ctx, &controllerv1.CreateSignInRequest{JobId: id}))
		},
		"GetPlan":     func() error { return first(c.Plan(ctx, digest)) },
		"ApprovePlan": func() error { return first(c.Approve(ctx, digest)) },
		"ApplyPlan":   func() error { return first(c.Apply(ctx, &controllerv1.ApplyPlanRequest{Digest: digest})) },
		"Peek":        func() error { return first(c.API.Peek(ctx, &controllerv1.PeekRequest{JobId: id})) },
		"Connect":     func() error { return first(c.Connect(ctx, &controllerv1.ConnectRequest{Host: "h1", Action: "shell"})) },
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
  - {name: lead, certificate: client/lead, actions: [approve], jobs: [admin]}
  - {name: audit, certificate: "client/audit*", actions: [view], jobs: ["*"]}
  - {name: approve, certificate: operator/approver, actions: [answer, cancel], jobs: [admin]}
  - {name: enrol, certificate: client/enroller, actions: [token, hosts], hosts: ["new*"]}
`)
	id := strings.TrimSpace(r.Run(0, "drover run h1 -m ping --detach"))
	r.Run(0, "drover jobs watch "+id)
	r.Write("empty.yml", "- {hosts: h1, gather_facts: false}\n")
	digest := digestIn(t, r.as("admin", "root").Run(0, "drover plan empty.yml --enrolled"))
	const seeing = " GetPlan Watch Download GetJob ListJobs CreateSignIn Peek"
	allowed := map[string]string{
		"admin/root": "ApprovePlan Connect GetOrigin Submit Upload Cancel Answer ListHosts CreateToken" + seeing, "ci/deploy": "GetOrigin Submit Upload ListHosts",
		"client/lead": "ApprovePlan" + seeing, "client/auditor": seeing, "operator/approver": "Cancel Answer" + seeing, "client/enroller": "CreateToken ListHosts",
	}
	callers := map[string]identity.Credentials{"nobody": {}}
	for _, role := range identity.Roles() {
		allowed[string(role)+"/deploy"] += ""
	}
	allowed["admin/deploy"] = allowed["admin/root"]
	allowed["admin/root"] += " ApplyPlan"
	for caller := range allowed {
		callers[caller] = r.mint(caller)
	}
	foreign, err := identity.NewCAs("lab", time.Now())
	proc.Must(t, err)
	callers["another fleet's admin"], err = foreign.Mint(identity.Grant{ID: identity.ID{Role: identity.RoleAdmin, Name: "root"}, Life: time.Hour}, time.Now())
	proc.Must(t, err)

	methods := controllerv1.File_drover_controller_v1_controller_proto.Services().Get(0).Methods()
	for caller, credentials := range callers {
		table := calls(testkit.Context(t), r.dial(credentials), id, digest)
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

func TestRevocationAndNewRulesApplyWithoutARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+hold)
	alice := r.as("client", "alice")
	proc.Match(t, alice.Run(1, "drover jobs list"), `no rule of the server is for the certificate client/alice`)
	r.reload("rules: [{name: alice, certificate: client/alice, actions: [view], jobs: ['*']}]\n")
	watch := alice.Start("drover jobs watch " + r.detach("site.yml --stream -l h1"))
	watch.Await(`holding`)
	r.Run(0, "drover revoke client/alice")
	proc.Match(t, watch.Exits(250)+alice.Run(1, "drover jobs list"), `(?s)is revoked.*is revoked`)
	r.Write("go", "")
}

func TestARuleThatIsTakenAwayEndsWhatItAllowed(t *testing.T) {
	t.Parallel()
	rules := func(deploy, audit string) string {
		return "max_jobs: 2\nrules:\n- {name: deploy, certificate: ci/deploy, actions: [play], users: ['*'], " + deploy + "}\n" +
			"- {name: audit, certificate: client/audit, actions: [view], " + audit + "}\n"
	}
	const other = "- {name: other, certificate: ci/other, actions: [play], hosts: [h2], users: ['*']}\n"
	r := newRig(t, rules("hosts: ['h1*']", "jobs: ['*']")+other, "hold.yml", head+hold, "count.yml", head+count)
	deploy, audit, removed := r.as("ci", "deploy"), r.as("client", "audit"), r.as("ci", "other")
	kept := strings.TrimSpace(deploy.Run(0, play+"--detach --stream hold.yml"))
	submitter := removed.Start(play + "--stream hold.yml")
	submitter.Await(`holding`)
	ended := submitter.Await(`^job (\w+)`)
	queued := removed.Run(0, play+"--detach count.yml")
	auditor, own := audit.Start("drover jobs watch "+kept), deploy.Start("drover jobs watch "+kept)
	auditor.Await(`holding`)
	own.Await(`holding`)

	// One rule goes, one is narrowed to other jobs, and one is widened.
	r.reload(rules("hosts: ['h*']", "jobs: [admin]"))
	proc.Match(t, auditor.Exits(250), `no job "`+kept+`" that you may see`)
	proc.Match(t, r.Run(99, "drover jobs watch "+ended)+r.Run(99, "drover jobs watch "+queued), `(?s)rules no longer give.*rules no longer give`)
	proc.Match(t, r.Run(0, "drover jobs show "+kept)+r.Read("count"), `^state: +running`, `!^h2$`)

	r.reload(rules("hosts: [h2]", "jobs: [admin]"))
	proc.Match(t, own.Exits(99), `rules no longer give`)
}

func TestCallsAreHeldToARate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	stranger := r.dial(identity.Credentials{})
	if !proc.Eventually(func() bool {
		for range 300 {
			if status.Code(received(stranger.API.Watch(testkit.Context(t), &controllerv1.WatchRequest{}))) == codes.ResourceExhausted {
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
	proc.Must(t, json.Unmarshal([]byte(call(`-d '{"spec": {"task": {"pattern": "h1", "args": "echo hi"}}}'`, service+"/Submit")), &submitted))
	proc.Match(t, call(`-d '{"job_id": "`+submitted.Job.ID+`"}'`, service+"/Watch"), `"data": "aGkK"`, `STATUS_CHANGED`, `runEnded`)
}
