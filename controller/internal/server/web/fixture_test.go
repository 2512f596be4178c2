package web

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

// fixture is a site on a real store, with one job whose events the test makes up.
type fixture struct {
	t       testing.TB
	site    *Site
	caller  *access.Caller
	session string

	claim   store.Claim
	clock   time.Time
	next    uint64
	pending []*eventsv1.Event
	size    int
}

func newFixture(t testing.TB) *fixture {
	db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "drover.db"), make([]byte, store.KeySize))
	proc.Must(t, err)
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close(); _ = db.Close() })
	policy := access.NewPolicy([]access.Rule{{Name: "all", Issuer: "test", Audience: "page", Actions: []access.Action{access.View}, Jobs: []string{"*"}}})
	f := &fixture{t: t, clock: time.Now()}
	f.site, err = New(Options{
		Config: Config{URL: "http://" + server.Listener.Addr().String()}, Service: &api.Service{Store: db}, Log: zap.NewNop(),
		Admit: func(proof access.Proof) (*access.Caller, error) { return policy.ForIdentity(*proof.Identity) },
		Pace:  func(*access.Caller, string) error { return nil },
	})
	proc.Must(t, err)
	f.site.Service.SignInURL, server.Config.Handler = f.site.SignInURL, f.site
	server.Start()

	f.caller, err = policy.ForIdentity(access.Identity{Issuer: "test", Subject: "viewer", Audience: []string{"page"}, Expires: time.Now().Add(time.Hour)})
	proc.Must(t, err)
	proof, err := json.Marshal(f.caller.Proof)
	proc.Must(t, err)
	f.session, err = db.CreatePass(t.Context(), store.Session, proof, time.Hour)
	proc.Must(t, err)
	job, err := db.CreateJob(t.Context(), store.Job{Job: &controllerv1.Job{Kind: "play", Title: "site.yml", Caller: "ci/deploy"}}, "key", &controllerv1.RunSpec{Playbooks: []string{"site.yml"}}, false)
	proc.Must(t, err)
	f.claim, _, err = db.Claim(t.Context(), job.GetId(), "test", time.Hour)
	proc.Must(t, err)
	return f
}

func (f *fixture) emit(e *eventsv1.Event) {
	e.Time = timestamppb.New(f.clock)
	f.pending = append(f.pending, e)
	if f.size += proto.Size(e); f.size > 256<<10 {
		f.flush(nil)
	}
}

func (f *fixture) flush(outcome *store.Outcome) {
	batch, err := store.NewBatch(f.next, f.pending)
	proc.Must(f.t, err)
	proc.Must(f.t, f.site.Service.Store.Append(f.t.Context(), f.claim, batch, outcome))
	f.next, f.pending, f.size = batch.Next, nil, 0
}

func (f *fixture) play(hosts ...string) {
	f.emit(&eventsv1.Event{Kind: &eventsv1.Event_PlayStarted{PlayStarted: &eventsv1.PlayStarted{Name: "all", Hosts: hosts}}})
}

func (f *fixture) task(id uint32, name string) {
	f.emit(&eventsv1.Event{Task: id, Kind: &eventsv1.Event_TaskStarted{TaskStarted: &eventsv1.TaskStarted{Name: name}}})
}

func (f *fixture) start(task uint32, host string) {
	f.emit(&eventsv1.Event{Task: task, Host: host, Kind: &eventsv1.Event_HostStarted{HostStarted: &eventsv1.HostStarted{}}})
}

func output(task uint32, host string, stderr bool, data string) *eventsv1.Event {
	return &eventsv1.Event{Task: task, Host: host, Kind: &eventsv1.Event_Output{Output: &eventsv1.Output{Stderr: stderr, Data: []byte(data)}}}
}

func (f *fixture) result(task uint32, host string, took time.Duration, result *eventsv1.Result) {
	result.Duration = durationpb.New(took)
	f.emit(&eventsv1.Event{Task: task, Host: host, Kind: &eventsv1.Event_Result{Result: result}})
}

func passed() *eventsv1.Result { return &eventsv1.Result{Status: eventsv1.Status_STATUS_OK} }

func failed(message string) *eventsv1.Result {
	return &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED, Failure: &eventsv1.Failure{Message: message}}
}

func (f *fixture) end(state controllerv1.JobState) {
	f.pending = append(f.pending, &eventsv1.Event{Time: timestamppb.New(f.clock), Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{}}})
	f.flush(&store.Outcome{State: state})
}

func (f *fixture) get(path string) string {
	req, err := http.NewRequest(http.MethodGet, f.site.JobURL(f.claim.GetId())+path, nil)
	proc.Must(f.t, err)
	req.AddCookie(&http.Cookie{Name: f.site.cookieName(sessionCookie), Value: f.session})
	response, err := http.DefaultClient.Do(req)
	proc.Must(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s, %v: %s", path, response.Status, err, body)
	}
	return string(body)
}

func (f *fixture) browse() *browser.Tab {
	link, err := f.site.Service.CreateSignIn(f.t.Context(), f.caller, f.claim.GetId())
	proc.Must(f.t, err)
	tab := browser.Open(f.t)
	tab.Go(link.GetUrl())
	tab.Click("#by-link button")
	return tab
}
