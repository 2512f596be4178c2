package server

import (
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

func aDoubleClickAnswersOnce(t *testing.T, s stage, b *browser.Tab) {
	id := s.detach("gates.yml -l h1,h2 --wait-for-answers 10m")
	t.Cleanup(func() { s.Run(0, "drover jobs cancel "+id) })
	b.Go(s.url + "/jobs/" + id)
	b.See("#question", "Go on with h1")
	// The second click comes at the worst time: as soon as the next question is there.
	browser.Eval[any](b, `new MutationObserver(() => {
		if (!document.getElementById("question").textContent.includes("h2")) return;
		document.querySelector("#prompt button").click();
		window.clickedAgain = true;
	}).observe(document.getElementById("question"), {childList: true})`)
	b.Click("#prompt button")
	b.Until("window.clickedAgain")
	b.Aim("#prompt button")
	proc.Match(t, s.Run(0, "drover jobs show "+id), "Go on with h2")
	b.Click(cell("h1, Gate: ok"))
	b.See("#cell", `Asked, .*\d:\d\d.*\s+Go on with h1\s+Notice, .*\d:\d\d.*\s+answered by admin/`)
	b.Shoot("answered")
	b.Click("#prompt button")
	b.See("#state", "succeeded")
}

// talk starts a task on h1 that says a line, and another each time that it is given its cue. The third cue ends it.
func talk(r *rig, flags string) (id string, cue func()) {
	name, cues := fmt.Sprint("cue", rand.Int(), "-"), 0
	cue = func() {
		cues++
		r.Write(fmt.Sprint(name, cues), "")
	}
	id = r.detach("talk.yml -l h1 -e cue=" + name + " " + flags)
	r.T.Cleanup(func() { r.Run(0, "drover jobs cancel "+id) })
	return id, cue
}

const selectOutput = `getSelection().setBaseAndExtent(...[0, 6].flatMap(at => [document.querySelector("#cell .stdout").firstChild, at]))`

func aRunningTaskShowsItsLastLines(t *testing.T, s stage, b *browser.Tab) {
	id, cue := talk(s.rig, "")
	b.Go(s.url + "/jobs/" + id)
	b.Click(cell("h1, Talk: running"))
	b.See("#cell", `(?s)said-1.*not stored`)
	cue()
	b.See("#cell .stdout", `^said-1\nsaid-2$`)
	b.Shoot("peek")

	// Meanwhile another job waits for the host, and one matches none.
	waiter := s.detach("predict.yml -l h1")
	b.Go(s.url + "/jobs/" + waiter)
	b.See("#state", "^waiting for hosts$")
	b.See("#why", "another job is using: job "+id)
	b.Shoot("waiting")
	s.Write("nobody.yml", "- hosts: nobody\n")
	s.record("nobody", 0, "nobody.yml")
	b.Go(s.url + "/jobs")
	b.See("tbody td:first-child", `^matched no host\s+waiting for hosts\s+running`)
	b.Click("tbody a")
	b.See("#state, #why", "matched no host\nNo host matched")

	signIn(b, s.keeper, id)
	b.Click(cell("h1, Talk: running"))
	proc.Match(t, b.See("#cell", "not shown: you did not submit the job, and may not run commands there"), "!said", "!No output")
	cue()
	cue()
	b.See("#cell", "Nothing was recorded")
	proc.Match(t, s.Run(0, "drover jobs watch "+id), "!said-")
	s.Run(0, "drover jobs watch "+waiter)
}

func streamedOutputKeepsASelection(t *testing.T, s stage, b *browser.Tab) {
	id, cue := talk(s.rig, "--stream")
	b.Go(s.url + "/jobs/" + id)
	b.Click(cell("h1, Talk: running"))
	b.See("#cell .stdout", "said-1\n")
	browser.Eval[any](b, selectOutput)
	cue()
	b.See("#cell .stdout", "said-2")
	proc.Match(t, browser.Eval[string](b, "String(getSelection())"), "^said-1$")
}

func listsSayWhenStale(t *testing.T, s stage, b *browser.Tab) {
	defer s.front.CloseNext(0)
	for _, page := range []string{"/jobs", "/hosts"} {
		b.Go(s.url + page)
		s.front.CloseNext(math.MaxInt)
		s.front.Cut()
		b.See(".stale #connection", `can't be reached, so this list is as of .*\d:\d\d`)
		b.Shoot("stale-" + page[1:])
		s.front.CloseNext(0)
		browser.Eval[any](b, `dispatchEvent(new Event("online"))`)
		b.See("#connection", "^$")
	}
}

func aMissedHostIsChecked(t *testing.T, s stage, b *browser.Tab) {
	way := relay.New(t, "127.0.0.1:"+s.Start("drover inventory --host h12").Await(`"drover_port": (\d+)`))
	s.Run(0, "drover hosts add h12 "+way.Address())
	way.CloseNext(math.MaxInt)
	b.Go(s.url + "/hosts")
	b.See("tbody a", "^h1\nh2\n(?s).*h9\nh10\nh11\nh12$")
	s.Run(4, "drover run h12 -m ping")
	b.See("tbody tr:first-child", `(?s)^unreachable\s+h12.*\d:\d\d.*Check now\s+last seen`)
	b.Shoot("hosts-unreachable")
	b.Click("#narrow")
	b.Press("reachable h12")
	b.See("#no-match", "No host matches")
	b.Press(kb.Home + "un")
	way.CloseNext(0)
	b.Click("button[value=h12]")
	b.See("#tally", "^12 enrolled$")
}

// The proxy has HTTPS and a name of its own, and the replicas behind it speak plain HTTP.
func TestALiveViewMovesBetweenReplicasBehindAProxy(t *testing.T) {
	c := newCluster(t, "", stageFiles...)
	var target atomic.Pointer[url.URL]
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) },
		ErrorLog:      log.New(io.Discard, "", 0), // A replica is killed on purpose.
		FlushInterval: time.Millisecond,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	c.settings = "web: {url: " + proxy.URL + "}"
	use := func(r *rig) { target.Store(&url.URL{Scheme: "http", Host: r.server.Await(webListen)}) }

	runner := c.replica()
	id, cue := talk(runner, "")
	until(runner.Dir, "drover jobs list --state running", id)
	first := c.replica()
	use(first)
	b := browser.Open(t)
	signIn(b, runner.Dir, id)
	b.Click(cell("h1, Talk: running"))
	b.See("#cell .stdout", "^said-1$")
	b.Until(`location.protocol == "https:" && document.cookie == ""`)

	first.server.Signal(syscall.SIGKILL)
	b.See("#connection", "broken")
	cue()
	use(runner)
	b.See("#connection", "^$")
	b.See("#cell .stdout", "^said-1\nsaid-2$")
	b.Click("#cancel")
	b.Click("#really")
	b.See("#state", "cancelled")
	b.See("#legend", `^1 host, 1 task\s+1 cancelled$`)
}
