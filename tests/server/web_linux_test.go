package server

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

// site is a rig whose web page is reached through a relay of its own.
type site struct {
	*rig
	url   string
	front *relay.Relay
}

// newSite takes settings that go on from within `web:`.
func newSite(t *testing.T, settings string, files ...string) *site {
	t.Helper()
	return newSiteOf(t, 2, settings, files...)
}

func newSiteOf(t *testing.T, hosts int, settings string, files ...string) *site {
	t.Helper()
	return newSiteOn(t, settings, func(settings string) *rig { return newRigOf(t, hosts, settings, files...) })
}

// newSiteOn has start make the server.
func newSiteOn(t *testing.T, settings string, start func(settings string) *rig) *site {
	t.Helper()
	s := &site{front: relay.New(t, "127.0.0.1:1")}
	s.url = fmt.Sprintf("http://localhost:%d", s.front.Port())
	s.rig = start("web:\n  url: " + s.url + "\n" + settings)
	s.connect()
	return s
}

const webListen = `web page\t\{"listen": "(\S+)"`

func (s *site) connect() { s.front.Retarget(s.server.Await(webListen)) }

func signInLink(as proc.Dir, job string) string {
	return strings.TrimSpace(as.Run(0, "drover web "+job))
}

func signIn(b *browser.Tab, as proc.Dir, job string) {
	as.T.Helper()
	b.Go(signInLink(as, job))
	b.Click("#by-link button")
	b.See("#who", ".")
}

func cell(label string) string { return fmt.Sprintf(`[role=gridcell][aria-label=%q]`, label) }

func TestABrowserFollowsARunThroughACut(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "site.yml", head+`    - name: Write
      copy: {content: "new line\n", dest: "{{ dir }}/{{ inventory_hostname }}.conf"}
    - name: Hold
      shell: echo holding; until [ -e {{ dir }}/go ]; do sleep 0.02; done; printf 'Need'; sleep 0.05; echo le on {{ inventory_hostname }}
    - name: Check
      shell: echo disk full >&2; [ {{ inventory_hostname }} = h1 ]
    - include_tasks: last.yml
`, "last.yml", `[{name: Last, debug: {msg: "{{ item }}"}, loop: [one, two]}]`, "h1.conf", "old line\n")
	b := browser.Open(t)
	client := s.Start(play + "site.yml --stream --diff")
	id := client.Await(`^job (\w+) on `)
	b.Go(client.Await(`^job \w+ on (http\S+)\n`))
	b.See("main", "Sign in(?s).*drover web "+id)
	b.Shoot("signin")
	signIn(b, s.Dir, id)

	b.See("#legend", `2 running\s+2 changed`)
	b.Click(cell("h1, Hold: running"))
	b.See("#cell pre", `^holding\s*$`)
	b.Shoot("live")

	s.front.Retarget("127.0.0.1:1")
	s.front.Cut()
	b.See("#connection", "broken")
	s.Write("go", "")
	client.Exits(2)
	s.connect()
	b.See("#state", "^failed$")
	b.See("#connection", "^$")
	b.See("#legend", `2 hosts, 5 tasks\s+1 failed\s+5 changed\s+2 ok$`)
	b.See("#cell pre", `^holding\nNeedle on h1\s*$`)

	// The failure comes first, and the keys reach every cell and view.
	b.See("#failures", `1 of 2 hosts failed\s+failed\s*Check\s*h2\s+non-zero return code \(rc=1\): disk full`)
	b.Press(kb.ArrowUp + kb.ArrowRight)
	b.See("#cell", `(?s)h2 › Check.*non-zero.*stderr\s+disk full.*"rc": 1`)
	b.Shoot("failed")
	b.Press(kb.ArrowDown + kb.End)
	b.See("#cell", `(?s)h1 › Last.*one.*two`)
	b.Shoot("loop")
	b.Press(kb.ArrowLeft)
	b.See("#cell", `(?s)^ok.*Included.*last.yml`)
	b.Press(kb.Home + kb.Enter)
	b.See("#cell:focus del", "-old line")
	b.See("#cell ins", `\+new line`)
	b.Press("/needle" + kb.Enter)
	b.See("#found", "^2 lines")
	b.Press(kb.Tab + kb.Tab + kb.Enter)
	b.See("#cell mark", "^Needle$")
	b.Shoot("search")
	b.Click("#tab-search")
	b.Press(kb.ArrowLeft)
	b.See("#view-timeline .slow[title]", "Hold")
	b.Shoot("timeline")

	s.Run(0, "drover run h1 -m ping")
	b.Go(s.url)
	b.See("tbody", `(?s)succeeded\s+run .*failed\s+play site.yml`)
	b.Shoot("jobs")
	b.Click("[name=host]")
	b.Press("h2" + kb.Enter)
	b.See("tbody", `^failed\s+failed\s+play site.yml[^\n]*\s*$`)
	s.Run(0, "drover run h2 -m ping")
	b.See("tbody", `^ok\s+succeeded`)
	b.Go(s.url + "/jobs?state=lost")
	b.See("#listing", "No job")
	b.Click("nav [href='/hosts']")
	b.See("tbody", `(?s)^reachable\s+h1\s+127.0.0.1:\d+\s+\S*\d\.\d.*\sin \d+ \w+\s+reachable\s+h2`)
	b.Shoot("hosts")
	b.Click("#narrow")
	b.Press("h2")
	b.See("tbody a", "^h2$")
}

func TestABrowserAnswersAndCancelsAsTheRulesAllow(t *testing.T) {
	t.Parallel()
	s := newSite(t, `rules:
  - {name: audit, certificate: client/auditor, actions: [view], jobs: ["*"]}
  - {name: other, certificate: ci/other, actions: [play], hosts: [h2], users: ["*"]}
`, "gate.yml", head+`    - pause: {prompt: Password of the vault, echo: false}
      register: gate
    - copy: {content: "{{ gate.user_input }}", dest: "{{ dir }}/answer"}
      run_once: true
`+hold)
	b := browser.Open(t)
	id := s.detach("gate.yml --wait-for-answers 10m")
	statuses := func(pattern string) {
		t.Helper()
		proc.Match(t, browser.Eval[string](b, fmt.Sprintf(`Promise.all([
			...["feed", "cell?task=1&host=h1", "text?task=1&host=h1", "search?q=a"].map(path => fetch("/jobs/%[1]s/" + path)),
			...["cancel", "answer"].map(path => fetch("/jobs/%[1]s/" + path, {method: "POST", body: new URLSearchParams("prompt=1")})),
		]).then(all => all.map(r => (r.body.cancel(), r.status)).join(" "))`, id)), pattern)
	}

	other := s.as("ci", "other")
	proc.Match(t, other.Run(1, "drover web "+id), "no job")
	signIn(b, other, "")
	b.See("#listing", "no job that you may see")
	statuses("^404 404 404 404 404 404$")
	b.Go(s.url + "/jobs/" + id)
	proc.Match(t, b.See("main", "no job .* that you may see"), "!gate.yml")
	b.Shoot("refused")
	b.Go(s.url + "/hosts")
	b.See("tbody a", "^h2$")
	b.Click("#signout")
	b.See("h1", "Sign in")
	statuses("^401 401 401 401 401 401$")

	signIn(b, s.as("client", "auditor"), id)
	b.See("#prompt", `Password of the vault(?s).*No rule lets you answer`)
	b.See("#cancel, #answer", "^$")
	statuses("^200 200 200 200 403 403$")

	signIn(b, s.Dir, id)
	b.See("#state", "needs an answer")
	b.Click("#answer[type=password]")
	b.Shoot("prompt")
	b.Press("s3 & ü=+")
	b.Aim("#prompt button")
	b.Press(kb.Enter)
	b.See("#prompt", "^$")
	b.See("#legend", "2 running")
	b.Click("#tab-notices")
	b.See("#view-notices", "answered by admin/")
	b.Click("#cancel")
	b.Shoot("cancel")
	b.Click("#really")
	b.See("h1, #took", "(?s)cancelled.*cancelled by admin/")
	b.See("#cancel", "^$")
	if got := s.Read("answer"); got != "s3 & ü=+" {
		t.Errorf("the job got the answer %q", got)
	}
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `</pre></title>"><img src=x onerror=document.write(1)><script>document.write(1)</script>&amp;`
	s := newSite(t, "", "<img src=x>.yml", strings.ReplaceAll(`- hosts: all
  name: 'MARKUP'
  gather_facts: false
  tasks:
    - name: 'MARKUP'
      command: cat {{ dir }}/markup
    - copy: {content: 'MARKUP', dest: "{{ dir }}/{{ inventory_hostname }}"}
    - pause: {prompt: 'MARKUP'}
    - fail: {msg: 'MARKUP'}
      loop: ['MARKUP']
`, "MARKUP", markup), "markup", "\x1b[31m"+markup+"\x1b[0m\xff\n")
	b, literal := browser.Open(t), regexp.QuoteMeta(markup)
	id := strings.TrimSpace(s.With("GITHUB_SHA="+markup).Run(0, play+"'<img src=x>.yml' --stream --diff --wait-for-answers 10m --detach"))
	see := func(selector, pattern string) {
		t.Helper()
		b.See(selector, pattern)
		if n := browser.Eval[int](b, `document.querySelectorAll("main :is(img, script)").length`); n > 0 {
			t.Errorf("with %s showing, the page has %d elements made from text", selector, n)
		}
	}
	signIn(b, s.Dir, id)
	see("h1", "<img src=x>.yml")
	see(".facts", literal)
	see("#question", literal)
	b.Click("#prompt button")
	see("#state", "failed")
	see("#cell .item", literal)
	see("#cell .failure", literal)
	see("[role=columnheader]", literal)
	b.Click("#cell-0-1")
	see("#cell ins", literal)
	b.Press(kb.ArrowLeft)
	see("#cell .stdout", "^"+literal+"\uFFFD")
	b.Press("/<script>" + kb.Enter)
	see("#hits", literal)
	b.Shoot("markup")
	b.Click("#tab-timeline")
	see("#view-timeline", literal)
	b.Go(browser.Eval[string](b, `document.querySelector("#cell a").href`))
	b.See("body > pre", literal)
	b.Go(s.url + "/jobs?search=%22%3E%3Cimg+src%3Dx")
	see("tbody", literal)
	b.Go(s.url + "/jobs/%3Cimg%20src=x%3E")
	see("main", "<img src=x>")
}
