package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

const (
	// often is the shortest wait that a cron line can have.
	often   = `"*/5 * * * * *"`
	hookKey = "a key of thirty-two bytes, or so"
)

// hook is a webhook that checks signatures, and notes each delivery that it accepts as "TYPE JOB [HOSTS]".
type hook struct {
	// settings are for server.yml.
	settings string
	refusing atomic.Bool

	mu      sync.Mutex
	heard   []string
	bodies  string
	refused []string // Ids, as accepted are.
	taken   []string
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		id, mac := r.Header.Get("Webhook-Id"), hmac.New(sha256.New, []byte(hookKey))
		fmt.Fprintf(mac, "%s.%s.%s", id, r.Header.Get("Webhook-Timestamp"), body)
		var got struct {
			Type string
			Data struct {
				SavedJob string `json:"saved_job"`
				Hosts    []string
			}
		}
		if json.Unmarshal(body, &got) != nil || r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("the webhook got %v %s", r.Header, body)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.refusing.Load() {
			h.refused = append(h.refused, id)
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if !slices.Contains(h.taken, id) {
			h.taken = append(h.taken, id)
			h.heard = append(h.heard, fmt.Sprint(got.Type, " ", got.Data.SavedJob, " ", got.Data.Hosts))
			h.bodies += string(body)
		}
	}))
	t.Cleanup(server.Close)
	files := proc.NewDir(t, "url", server.URL+"/hook-s3cret\n", "key", "whsec_"+base64.StdEncoding.EncodeToString([]byte(hookKey)))
	h.settings = fmt.Sprintf("notifications: [{name: ops, url_file: %[1]s/url, key_file: %[1]s/key}]\n", files.Path)
	return h
}

// await returns once the hook has heard just these, and gives their bodies.
func (h *hook) await(t *testing.T, want ...string) (bodies string) {
	t.Helper()
	var heard []string
	proc.Eventually(func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		heard, bodies = slices.Clone(h.heard), h.bodies
		return len(heard) >= len(want)
	})
	if !slices.Equal(heard, want) {
		t.Fatalf("the webhook heard %q, not %q", heard, want)
	}
	return bodies
}

// scheduled is the repository of the project shop. Its playbooks have the folder out to write to.
type scheduled struct {
	proc.Dir
	out      proc.Dir
	settings string
}

func newScheduled(t *testing.T, files ...string) scheduled {
	testkit.NeedProgram(t, "git")
	p := scheduled{Dir: proc.NewDir(t, files...), out: proc.NewDir(t)}
	p.Write("group_vars/all/dir.yml", "dir: "+p.out.Path+"\n")
	p.Run(0, "git init -q")
	p.commit()
	p.settings = "lease: 18s\nprojects: [{name: shop, git: " + p.Path + `, poll: "off", hosts: ["*"], users: ["*"]}]` + "\n"
	return p
}

func (p scheduled) commit(files ...string) {
	p.Write(files...)
	p.Run(0, "git add -A && git -c user.name=test -c user.email=test@localhost commit -q --no-gpg-sign -m change && chmod -R a+rX . ..")
}

// nextDrift gives a host's standing after a check that began since now.
func (r *rig) nextDrift(host string) (now *controllerv1.HostDrift) {
	r.T.Helper()
	c, ctx := r.dial(r.admin()), testkit.Context(r.T)
	schedules, err := c.Schedules(ctx)
	proc.Must(r.T, err)
	before := schedules[0].GetLastJob().GetId()
	var seen []string
	if !proc.Eventually(func() bool {
		schedules, _ := c.Schedules(ctx)
		if id := schedules[0].GetLastJob().GetId(); id != before {
			seen = append(seen, id)
		}
		hosts, _ := c.Drift(ctx, &controllerv1.ListDriftRequest{Host: host, WithClean: true})
		if len(hosts) == 1 {
			now = hosts[0]
		}
		time.Sleep(100 * time.Millisecond) // The server limits the rate of calls.
		return slices.Contains(seen, now.GetJobId())
	}) {
		r.T.Fatalf("no check came:\n%s", r.server.Output())
	}
	return now
}

func TestAScheduledCheckFindsAFileChangedByHandAndNotifiesOnce(t *testing.T) {
	t.Parallel()
	const jobs = "jobs: {site: {playbook: site.yml, enrolled: true}}\n"
	h, p := newHook(t), newScheduled(t, "drover.yml", jobs, "site.yml", head+
		"    - {name: Settings, copy: {dest: '{{ dir }}/{{ inventory_hostname }}', content: \"size=4\\nkey={{ key }}\\n\"}}\n")
	r := newRig(t, h.settings+p.settings+`rules:
  - {name: two, certificate: client/two, actions: [view], jobs: [shop/*], hosts: [h2]}
  - {name: desk, certificate: client/desk, actions: [launch], launch: [shop/site]}
`, "password", "open sesame\n")
	p.commit("group_vars/all/key.yml", r.Run(0, "drover vault encrypt_string --vault-password-file password --name key tell-nobody-this 2>/dev/null"))
	r.Run(0, "drover secrets set shop/vault < password && drover projects sync shop && drover launch shop/site")
	p.out.Write("h1", "size=9\nkey=tell-nobody-this\n")
	p.commit("drover.yml", jobs+"schedules: {nightly: {job: site, check: true, time_zone: Europe/Berlin, cron: "+often+"}}\n")
	r.Run(0, "drover projects sync shop")

	found := r.nextDrift("h1")
	proc.Match(t, r.Run(0, "drover drift --diff"), `^h1 +shop/nightly +drifted .* Settings$`, `^  -size=9$`, `^  \+size=4$`, `!\bh2\b`, `!tell-nobody`)
	proc.Match(t, r.as("client", "two").Run(0, "drover drift --all"), `^h2 +shop/nightly +clean`, `!h1`)
	proc.Match(t, r.as("client", "desk").Run(0, "drover drift --all; drover schedules"), `!\bh[12] `,
		`^shop/nightly +shop/site --check +\*/5 \* \* \* \* \* Europe/Berlin .* -$`)
	if at := found.GetTasks()[0].GetPosition(); at.GetFile() != "site.yml" {
		t.Errorf("the drifted task is at %v", at)
	}
	proc.Match(t, r.Run(1, "drover launch --again "+found.GetJobId()), `was only a check, and a launch would change the hosts`)
	proc.Match(t, r.Run(0, "drover drift --host h9; drover drift --host h2"), `no check has told of h9`, `!told of h2`)
	proc.Match(t, r.Run(1, "drover drift shop/sight"), `no scheduled check`)
	if again := r.nextDrift("h1"); !again.GetSince().AsTime().Equal(found.GetChecked().AsTime()) || p.out.Read("h1") != "size=9\nkey=tell-nobody-this\n" {
		t.Errorf("the first check found %v, and the next %v", found, again)
	}

	// A host that can't be checked is not clean, and its drift is no news once it can be again.
	p.commit("host_vars/h1.yml", "key: '{{ undefined }}'\n")
	r.Run(0, "drover projects sync shop")
	if now := r.nextDrift("h1"); now.GetState() != controllerv1.DriftState_DRIFT_STATE_UNKNOWN || len(now.GetTasks()) != 1 {
		t.Errorf("after a failure: %v", now)
	}
	p.commit("host_vars/h1.yml", "{}\n")
	r.Run(0, "drover projects sync shop")
	r.nextDrift("h1")
	p.commit("drover.yml", jobs+"schedules: {nightly: {job: site, check: true, cron: 0 0 29 2 *}}\n")
	r.Run(0, "drover projects sync shop && drover launch shop/site")
	until(r.Dir, "drover drift --all --host h1", " clean ")

	until(r.Dir, "drover schedules", "-02-")
	r.server.Await(`(?s)(notification delivered.*){3}`)
	h.mu.Lock()
	h.heard = slices.CompactFunc(h.heard, func(a, b string) bool { return a == b && strings.HasPrefix(a, "failure") }) // On a slow machine.
	h.mu.Unlock()
	bodies := h.await(t, "drift shop/site [h1]", "failure shop/site [h1]", "recovery shop/site []")
	proc.Match(t, bodies+r.server.Output(), `!tell-nobody`, `!size=`, `!hook-s3cret`)
}

func TestTwoReplicasOneOfThemKilledFireEachScheduleOnce(t *testing.T) {
	p := newScheduled(t, "site.yml", "- {hosts: localhost, gather_facts: false, tasks: [debug: ]}\n", "drover.yml",
		`{jobs: {site: {playbook: site.yml}}, schedules: {a: {job: site, cron: `+often+`}, b: {job: site, cron: "2/5 * * * * *"}}}`)
	c := newCluster(t, strings.Replace(p.settings, "18s", "9s", 1))
	killed, alive := c.replica(), c.replica()
	awaitJobs := func(n int) {
		if !proc.Eventually(func() bool { return strings.Count(killed.server.Output()+alive.server.Output(), "schedule fired") >= n }) {
			t.Fatalf("there were not %d jobs:\n%s", n, alive.server.Output())
		}
	}
	awaitJobs(3)
	killed.server.Signal(syscall.SIGKILL)
	awaitJobs(7)
	alive.server.Signal(syscall.SIGTERM)
	alive.server.Exits(0)

	// A time is skipped only while the job before it is not over, as one of the dead replica's is until its lease ends.
	log, jobs := killed.server.Output()+alive.server.Output(), 0
	for _, name := range []string{"shop/a", "shop/b"} {
		var times []time.Time
		for _, m := range regexp.MustCompile(`schedule (fired|skipped)\t\{"schedule": "`+name+`", "for": "(\S+)"`).FindAllStringSubmatch(log, -1) {
			at, err := time.Parse("2006-01-02T15:04:05Z0700", m[2])
			proc.Must(t, err)
			times = append(times, at)
			jobs += strings.Count(m[1], "fired")
		}
		slices.SortFunc(times, time.Time.Compare)
		if len(times) < 2 || len(slices.Compact(slices.Clone(times))) != len(times) {
			t.Errorf("%s took the times %v", name, times)
		}
	}
	// The killed one may have made a job that it had no time to log.
	stored := c.db.Query(`SELECT COUNT(*) FROM ` + c.db.Query(`SELECT schemaname FROM pg_tables WHERE tablename = 'jobs'`) + `.jobs`)
	if stored != fmt.Sprint(jobs) && stored != fmt.Sprint(jobs+1) {
		t.Errorf("%d times made %s jobs:\n%s", jobs, stored, log)
	}
	proc.Match(t, log, `!no server took it up`)
}

func TestAScheduleNeverOverlapsAndItsLostJobIsToldThroughRestartsAndRefusals(t *testing.T) {
	t.Parallel()
	h, p := newHook(t), newScheduled(t, "site.yml", head+count+hold,
		"drover.yml", `{jobs: {site: {playbook: site.yml, enrolled: true, limit: h1}}, schedules: {slow: {job: site, cron: `+often+`}}}`)
	r := newRig(t, h.settings+p.settings)
	r.server.Await(`schedule skipped`)
	proc.Match(t, r.Run(0, "drover schedules"), `^shop/slow .* running$`, `^shop/slow was last skipped at .*: its last job, \w+, was still running`)
	until(p.out, "cat count", "h1")
	if got := p.out.Read("count"); got != "h1\n" {
		t.Errorf("the schedule ran as %q", got)
	}
	p.commit("drover.yml", `{jobs: {site: {playbook: site.yml}}, schedules: {slow: {job: site, cron: 0 0 29 2 *}}}`)
	r.Run(0, "drover projects sync shop")
	until(r.Dir, "drover schedules", "-02-")
	restart := func(meanwhile string) {
		r.server.Signal(syscall.SIGKILL)
		r.server.Exits(-1)
		db, err := sql.Open("sqlite", "file:"+r.home+"/server/drover.db")
		proc.Must(t, err)
		proc.Must(t, errors.Join(first(db.Exec(meanwhile)), db.Close()))
		r.start()
	}

	// As if the server had been down since a time of the schedule, two minutes ago.
	h.refusing.Store(true)
	restart(`UPDATE schedules SET line = '0 0 29 2 * UTC', due = (unixepoch() - 120) * 1000000`)
	r.server.Await(`schedule skipped.*no server took it up`)
	r.server.Await(`(?s)(will be tried again.*503.*){2}`)
	restart(`UPDATE deliveries SET busy_until = 0`) // In place of a wait, if it died while it was sending.
	h.refusing.Store(false)
	proc.Match(t, h.await(t, "failure shop/site []"), `"state":"lost"`, `"schedule":"shop/slow"`)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(slices.Compact(h.refused), h.taken) || p.out.Read("count") != "h1\n" {
		t.Errorf("the webhook refused %q and took %q; the schedule ran as %q", h.refused, h.taken, p.out.Read("count"))
	}
}

func TestAScheduleOfAJobThatNeedsApprovalMakesAPlanThatWaits(t *testing.T) {
	h, p := newHook(t), newScheduled(t, "site.yml", head+"    - copy: {dest: '{{ dir }}/made', content: '{{ size }}'}\n", "drover.yml", `
jobs: {site: {playbook: site.yml, enrolled: true, limit: h1, approval: true, inputs: {size: {type: number}}}}
schedules: {weekly: {job: site, inputs: {size: 7}, cron: `+often+`}}`)
	r := newCluster(t, h.settings+p.settings).replica()
	digest := regexp.MustCompile(`"plan":"(\w+)"`).FindStringSubmatch(h.await(t, "approval shop/site [h1]"))[1]
	r.server.Await(`schedule skipped.*yet to be approved`)
	p.out.Run(0, "test ! -e made")
	h.await(t, "approval shop/site [h1]")
	r.Run(0, "drover approve "+digest)
	until(p.out, "cat made", "7")
	r.server.Await(`(?s)(schedule fired.*){2}`)
}
