package server

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

// inView is a JavaScript expression that says whether an element's top left corner is on the screen, and not covered.
func inView(selector string) string {
	return fmt.Sprintf(`((e, r = e.getBoundingClientRect()) => e.contains(document.elementFromPoint(r.x + 4, r.y + 4)))(document.querySelector(%q))`, selector)
}

func listsGoByEachHost(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.url + "/jobs?search=fail.yml&host=h3&state=failed")
	b.See("tbody code.dim", "^"+s.jobs["on h3"]+"$")
	b.See(".totals", `^1 failed\s+1 changed\s+1 ok\s*$`)
	b.Go(s.url + "/jobs?search=fail.yml&host=h3")
	b.See(".on-host", `^ok\s+failed\s*$`)
	b.Go(s.url + "/jobs?host=h9")
	b.See("#listing", "No job")
	b.Go(s.url + "/jobs?host=h9&state=not_reached")
	b.See("tbody", `^not run\s+failed\s+play rollout.yml.*2 failed.*8 not run`)
}

func laterBatchesCount(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("rollout"))
	b.See("#failures-title", "^2 of 12 hosts failed, 8 not run$")
	b.See("[role=rowheader].dim", `^(h\d+\n?){8}$`)
	b.See("#resume-command", "drover resume "+s.jobs["rollout"])
	b.Shoot("rollout")
}

func causesStayApart(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("causes"))
	b.See("#failures-title", "^6 of 6")
	proc.Match(t, b.See("#failures li", "."), `Fetch\s*h2\s*h10\s+.*error 503`, `Fetch\s*h1\s+.*error 404`,
		`Start\s*h3\s+.*rc=127`, `Start\s*h4\s+.*rc=137`, `Migrate\s*h5\s+item orders: .*rc=3.*no such table`)
	b.See("[role=rowheader]", "^h1\nh2\nh3\nh4\nh5\nh10$")
	b.Click(cell("h5, Migrate: failed"))
	b.See("#cell", `(?s)orders.*no such table.*\n1\n2\n`)
	b.Until(inView("#cell .stderr"))
	b.Shoot("causes")
}

func batchesShareColumns(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("batches"))
	b.Until(`[...document.querySelectorAll("[role=columnheader][title]")].sort((a, b) => a.offsetLeft - b.offsetLeft).map(e => e.title).join() ==
		"Drain … now,Deploy,Verify,Roll back,Enable,Restart"`)
	b.Click(cell("h2, Drain h2 now: changed"))
	b.See("#cell h2", "h2 › Drain h2 now")
	b.Shoot("batches")
}

func predictionsDiffer(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("predict"))
	b.See("#legend", `2 changed\s+2 would change`)
	for _, label := range []string{"Real: changed", "Forced: changed", "Dry: would change", "Dry play: would change"} {
		b.Click(cell("h1, " + label))
	}
	b.See("#cell", `(?s)^would change.*check mode`)
	b.Shoot("predict")
	b.Go(s.job("mixed"))
	b.Click(cell("h2, All: would change"))
	b.Click(cell("h2, Some: changed"))
	for job, totals := range map[string]string{"predict": `^1 changed\s*$`, "drift": `^4 would change\s*$`} {
		b.Go(s.url + "/jobs?search=" + s.jobs[job])
		b.See(".totals", totals)
	}
}

func eachDiffOnce(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("drift"))
	b.Click("#tab-diffs")
	b.See("#view-diffs h3", `^differs\s+Set the port\s+would change 1 of 4 hosts\s+h3\s+Set the port\s+would change 3 of 4 hosts\s+h1\s+h2\s+h10$`)
	b.See("#view-diffs del", `^-port = 8080\s+-port = 80\s*$`)
	b.Click("#view-diffs button")
	b.See("#cell", `(?s)h3 › Set the port.*8080`)
	b.Shoot("diffs")
}

func aViewerSeesOnlyTheirHosts(t *testing.T, s stage, b *browser.Tab) {
	signIn(b, s.keeper, s.jobs["drift"])
	b.Click("#tab-diffs")
	b.See("#tab-diffs", `\(2\)`)
	b.See("#view-diffs h3", `^Set the port\s+would change 2 hosts\s+h1\s+h2$`)
	b.Go(s.job("rollout"))
	b.See("#legend", `^2 hosts`)
	b.See("[role=rowheader]", `^h\d\nh\d$`)
	b.Go(s.url + "/jobs?host=h3&state=failed")
	b.See("#listing", "No job")
	b.Go(s.url + "/jobs?search=" + s.jobs["on h3"])
	b.See(".totals", `^1 changed\s+1 ok\s*$`)
	const check = `fetch("/hosts/check", {method: "POST", body: new URLSearchParams({host: %q})}).then(r => r.status)`
	for host, want := range map[string]int{"h1": 200, "h3": 404} {
		if got := browser.Eval[int](b, fmt.Sprintf(check, host)); got != want {
			t.Errorf("a check of %s gave %d", host, got)
		}
	}
}

func searchesFindWhatIsShown(t *testing.T, s stage, b *browser.Tab) {
	for _, text := range []string{"play überprüfung.yml", s.jobs["text"]} {
		b.Go(s.url + "/jobs?search=" + url.QueryEscape(text))
		b.See("tbody a", "^play Überprüfung.yml$")
	}
	b.Go(s.job("text"))
	b.Click(cell("h1, Colours: changed"))
	b.See("#cell .stdout", `^red link end\n?$`)
	for text, marked := range map[string]string{"überprüfung": "^Überprüfung$", `C:\dir`: `^C:\\\\dir$`} {
		b.Press("/" + text + kb.Enter)
		b.See("#hits mark", marked)
		b.Click("#hits button")
		b.See("#cell mark.current", marked)
	}
	b.Press("/twice" + kb.Enter)
	b.See("#found", "^2 lines")
	b.Click("#hits li + li button")
	b.Until(inView("#cell mark + mark.current"))
	b.Press("/nowhere" + kb.Enter)
	b.See("#found", "^No line")
}

func smallScreensShowAll(t *testing.T, s stage, b *browser.Tab) {
	for _, size := range [][2]int{{390, 720}, {800, 360}} {
		b.Resize(size[0], size[1])
		for name, address := range map[string]string{"jobs": s.url + "/jobs", "hosts": s.url + "/hosts", "job": s.job("causes")} {
			b.Go(address)
			b.See("tbody, #failures", ".")
			b.Until(`[document.documentElement, ...document.querySelectorAll("#listing")].every(e => e.scrollWidth <= e.clientWidth)`)
			b.Shoot(fmt.Sprint(name, "-", size[0]))
		}
		b.Go(s.job("causes"))
		tap := b.Aim(cell("h4, Start: failed"))
		b.Shoot(fmt.Sprint("grid-", size[0]))
		tap()
		b.See("#cell", "h4 › Start")
		b.Until(inView("#cell .failure"))
		b.Shoot(fmt.Sprint("cell-", size[0]))
	}
	b.Resize(1280, 720)
	b.Go(s.url + "/jobs")
	b.Shoot("jobs-wide")
}

func linksLast(t *testing.T, s stage, b *browser.Tab) {
	link := s.job("causes") + "#host=h4&task=2"
	b.Go(s.job("causes"))
	b.See("#cell h2", "Fetch")
	b.Go(link)
	b.See("#cell h2", "h4 › Start")

	// Each goes through a sign-in, whose button gets a double click.
	const filtered = "/jobs?host=h3&search=fail.yml&state=failed"
	for _, wanted := range []string{link, s.url + filtered} {
		b.Click("#signout")
		b.See("h1", "Sign in")
		b.Go(wanted)
		b.Go(signInLink(s.Dir, ""))
		b.Aim("#by-link button")
		browser.Eval[any](b, `(button => { button.click(); setTimeout(() => button.click(), 5) })(document.querySelector("#by-link button"))`)
		b.See("#who", "admin/")
		b.Until(fmt.Sprintf("location.href == %q", wanted))
	}

	b.Click("[name=host]")
	b.Press(kb.End + kb.Backspace + "1" + kb.Enter)
	b.See("tbody code.dim", "^"+s.jobs["on h1"]+"$")
	b.Back()
	b.See("tbody code.dim", "^"+s.jobs["on h3"]+"$")
	b.Until(`document.querySelector("[name=host]").value == "h3"`)

	b.Click("nav [href='/hosts']")
	b.Click("#narrow")
	b.Press("h1")
	b.See("tbody a", "^h1\nh10\nh11\nh12$")
	b.Click("tbody a")
	b.See("h1", "Jobs")
	b.Back()
	b.See("tbody a", "^h1\nh10\nh11\nh12$")
	b.Until(`document.getElementById("narrow").value == "h1"`)
}

func backAfterSigningOut(t *testing.T, s stage, b *browser.Tab) {
	b.Go(s.job("causes"))
	b.See("#failures", "404")
	b.Click("nav [href='/hosts']")
	b.See("tbody", "h12")
	b.Click("#signout")
	b.See("h1", "Sign in")
	for _, path := range []string{"/hosts", "/jobs/" + s.jobs["causes"]} {
		b.Back()
		b.Until(fmt.Sprintf("location.pathname == %q", path))
		proc.Match(t, b.See("body", "Sign in"), "!h12", "!error 404")
	}
}
