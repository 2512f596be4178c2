package web

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/controller/internal/server/store"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

func TestASearchFindsTheSameLinesHoweverOutputIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := []string{"a", "B", "é", "É", "İ", "\u212a", " ", "\n", "\x1b[1m"}
	word := func(n int, from []string) (text string) {
		for range n {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	for range 500 {
		needle := word(1+random.IntN(2), letters[:7])
		var want, got []string
		left := []string{word(60, letters), word(60, letters), word(60, letters), word(60, letters)}
		for i, text := range left {
			for line := range strings.SplitSeq(strings.ReplaceAll(text, "\x1b[1m", ""), "\n") {
				if strings.Contains(strings.ToLower(line), strings.ToLower(needle)) {
					want = append(want, fmt.Sprintf("h%d %s", i/2, line))
				}
			}
		}
		var events []*eventsv1.Event
		for strings.Join(left, "") != "" {
			i := random.IntN(len(left))
			n := random.IntN(min(len(left[i]), 12) + 1)
			events, left[i] = append(events, output(1, fmt.Sprint("h", i/2), i%2 == 1, left[i][:n])), left[i][n:]
		}
		batch, err := store.NewBatch(0, events)
		proc.Must(t, err)
		f := newFinder(needle)
		proc.Must(t, eachEvent(batch, f.event))
		f.finishAll()
		for _, h := range f.Hits {
			got = append(got, h.Host+" "+h.Line)
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) || f.Total != len(want) {
			t.Fatalf("%q: found %q, not %q", needle, got, want)
		}
	}
}

func TestLargeCellsAreClippedOnlyOnThePage(t *testing.T) {
	f := newFixture(t)
	var whole strings.Builder
	for i := range 100_000 {
		line := fmt.Sprintf("line %d\n", i)
		whole.WriteString(line)
		f.emit(output(1, "a", false, line))
	}
	f.emit(output(1, "endless", false, strings.Repeat("x", 2*maxLine)+"nee"))
	f.emit(output(1, "endless", false, "dle"))
	for i := range 5000 {
		item := passed()
		if i == 7 {
			item = failed("the one that broke")
		}
		item.Item = new(fmt.Sprint("item", i))
		f.result(2, "a", 0, item)
	}
	f.result(3, "a", 0, &eventsv1.Result{Values: []byte(`{"stdout":"only \"once\"","stdout_lines":["only \"once\""]}`)})
	f.flush(nil)

	var cell cellView
	proc.Must(t, json.Unmarshal([]byte(f.get("/cell?task=1&host=a")), &cell))
	if text := cell.Blocks[0].Text; !cell.Clipped || len(text) > maxBlockText+10 || !strings.HasSuffix(whole.String(), strings.TrimPrefix(text, "…")) {
		t.Errorf("the page got %d bytes that are not the marked end of the output", len(text))
	}
	if f.get("/text?task=1&host=a") != whole.String() {
		t.Error("the plain text is not the whole output")
	}
	proc.Match(t, f.get("/cell?task=2&host=a"), `^.{0,80}"item7".{0,80}the one that broke`, "item4999", `!"item100"`, `"clipped":true`)
	proc.Match(t, f.get("/search?q=LINE"), `"total":100000`, `!line 200"`)
	proc.Match(t, f.get("/search?q=needle"), `"total":1}`, `"endless"`)
	proc.Match(t, f.get("/search?q=%22once"), `"total":1}`)
}

func TestPlainDropsEscapesAndKeepsTheRest(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b(B\x1b[mb": "ab", "\x1b[38:5:196mred\x1b[m\x0f": "red", "\x1b]8;;http://a\x1b\\link\x1b]8;;\a": "link",
		"\x1b7\x1b[?25la\x1b8": "a", "\x1b]no end\nnext\a": "no end\nnext", "[1m ü\t": "[1m ü\t",
	} {
		if got := plain(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
}

func TestASignInLeadsOnlyToOwnPages(t *testing.T) {
	for asked, want := range map[string]string{
		"/jobs/abc": "/jobs/abc", "/jobs?state=lost": "/jobs?state=lost", "/hosts": "/hosts",
		"/jobs/abc#host=a%26b&task=2": "/jobs/abc#host=a%26b&task=2", "": "/jobs", "//example.com": "/jobs",
		`/\example.com`: "/jobs", "https://example.com/hosts": "/hosts", "/signout": "/jobs", "/jobs/a;b": "/jobs", "javascript:/hosts": "/hosts",
		"/saved/shop/a.b": "/saved/shop/a.b", "/saved/../signout": "/jobs", "/plans/abc": "/plans/abc", "/drift?host=h1": "/drift?host=h1",
	} {
		if got := nextPage(asked); got != want {
			t.Errorf("%q leads to %q, not %q", asked, got, want)
		}
	}
}

func TestSerialBatchesShareColumnsAndALostJobStopsRunning(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := uint32(0)
	for _, host := range []string{"a", "b"} {
		f.play(host)
		for _, name := range []string{"Drain", "Again", "Again"} {
			id++
			f.task(id, name)
			if f.start(id, host); id < 6 {
				f.result(id, host, time.Second, passed())
			}
		}
	}
	f.flush(nil)
	tab := f.browse()
	tab.See("#legend", `^2 hosts, 3 tasks\s+1 running\s+5 ok$`)
	_, err := f.site.Service.Store.MarkLost(t.Context(), true)
	proc.Must(t, err)
	tab.See("#legend", `^2 hosts, 3 tasks\s+5 ok\s+1 lost$`)
	tab.See("#errors", "the job is lost")
	tab.Click("#cell-1-2")
	tab.See("#cell", "outcome is unknown")
	tab.Shoot("lost")
}

// fill makes up a run in which every cell prints lines, one an event, and the last host fails at the last task.
func (f *fixture) fill(hosts, tasks, lines int) {
	names := make([]string, hosts)
	for i := range names {
		names[i] = fmt.Sprintf("web%04d.example.com", i)
	}
	f.play(names...)
	for task := uint32(1); int(task) <= tasks; task++ {
		f.task(task, fmt.Sprintf("role%d : Carry out step %d", task/10, task))
		for _, host := range names {
			f.start(task, host)
		}
		for line := range lines {
			for _, host := range names {
				f.emit(output(task, host, false, fmt.Sprintf("Unpacking part %d of step %d on %s, which takes a moment\n", line, task, host)))
			}
		}
		f.clock = f.clock.Add(time.Duration(task%7+1) * time.Second)
		for i, host := range names {
			result := &eventsv1.Result{Status: eventsv1.Status(1 + (i/8+int(task))%5/2)}
			if i == hosts-1 && int(task) == tasks {
				result = failed("no space left on device")
			}
			f.result(task, host, time.Duration(i%997)*time.Millisecond, result)
		}
	}
	f.end(store.Failed)
}

func TestALargeGridDrawsOnlyWhatIsInView(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.fill(1000, 100, 0)
	tab := f.browse()
	tab.See("#cell", "(?s)web0999.* step 100.*no space left")
	tab.Click("#cell-0-99")
	tab.Press(kb.Home + kb.PageDown + kb.ArrowRight)
	tab.See("#cell h2", `web00\d\d.* step 2$`)
	tab.Click("#host-filter")
	tab.Press("B077")
	tab.See("[role=rowheader]", `^(web077\d.example.com\n?){10}$`)
	tab.Press(kb.Backspace + kb.Backspace)
	tab.See("[role=rowheader]", `web0001`)
	if n := browser.Eval[int](tab, `document.querySelectorAll("*").length`); n > 2000 {
		t.Errorf("the page has %d elements", n)
	}
}

// BenchmarkLargeJob has 1,000 hosts, 100 tasks and a million lines, each line an event of its own.
func BenchmarkLargeJob(b *testing.B) {
	f := newFixture(b)
	f.fill(1000, 100, 10)
	busy := func() time.Duration {
		var usage syscall.Rusage
		proc.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	measure := func(name string, run func()) {
		b.Run(name, func(b *testing.B) {
			before := busy()
			for b.Loop() {
				run()
			}
			b.ReportMetric((busy()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
	const perTask = 1 + 12*1000
	measure("feed", func() { f.get("/feed") })
	measure("cell", func() { f.get(fmt.Sprint("/cell?host=web0999.example.com&task=100&from=", 1+99*perTask)) })
	measure("search", func() { proc.Match(b, f.get("/search?q=part+7+of+step+50+on+WEB0500"), `"total":1}`) })

	tab := f.browse()
	busy = tab.Busy
	const (
		loaded = `new Promise(done => job.ariaBusy == "false" ? done(1) : new MutationObserver(() => done(1)).observe(job, {attributes: true}))`
		drawn  = ` && new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(1))))`
	)
	tab.See("#failures", "1 of 1,000 hosts")
	measure("browser/load", func() {
		tab.Go(f.site.JobURL(f.claim.GetId()))
		browser.Eval[int](tab, loaded)
	})
	tab.See("#cell .stdout", "part 9 of step 100")
	tab.Shoot("large")
	measure("browser/scroll", func() { browser.Eval[int](tab, `(grid.scrollTop = (grid.scrollTop + 997) % 26000, 1)`+drawn) })
	measure("browser/timeline", func() {
		browser.Eval[int](tab, `["tab-grid", "tab-timeline"].map(id => document.getElementById(id).click())`+drawn)
	})
	tab.Shoot("large-timeline")
}
