package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// text prints a run as Ansible's default callback does.
type text struct {
	page
	out  Printer
	opts Options
	// tracing is the verbosity of the lines that hold no values.
	tracing int

	played    bool            // A play has started.
	heading   *task           // The task whose banner is the last on the page.
	replaced  bool            // A stdout callback shows the run.
	begun     bool            // A task has started.
	first     *task           // The first task, while its banner waits.
	explained map[string]bool // The errors whose details are under that banner.
	live      liveLines
	diffs     heldDiffs
	answers   map[string]*answer // By how they are printed.
	failures  *failures
	fold      fold

	afterRecap strings.Builder
}

func newText(out Printer, opts Options) *text {
	return &text{
		page: page{colored: opts.Color}, out: out, opts: opts, tracing: opts.Verbosity,
		explained: map[string]bool{}, live: liveLines{}, failures: newFailures(),
		diffs: heldDiffs{byTask: map[*task]*taskDiffs{}}, answers: map[string]*answer{},
		fold: fold{ci: opts.CI},
	}
}

func (t *text) event(e *eventsv1.Event, of *task) {
	if t.leftToCallbacks(e) {
		return
	}
	t.fold.now = e.GetTime().GetSeconds()
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		t.showAllDiffs()
		t.playStarted(kind.PlayStarted)
	case *eventsv1.Event_TaskStarted:
		if of.GetHosts() > 0 { // Under the free strategy, hosts may still come to earlier tasks.
			t.showAllDiffs()
		}
		// Otherwise the banner waits for something to show under it.
		if of.GetHosts() > 0 && !t.opts.HideOK && !t.opts.HideSkipped {
			t.start(of)
		}
	case *eventsv1.Event_HostStarted:
		t.hostStarted(e.GetHost(), of)
	case *eventsv1.Event_Output:
		t.under(of)
		t.live.add(&t.page, stream{e.GetHost(), of.id, kind.Output.GetStderr()}, kind.Output.GetData())
	case *eventsv1.Event_Retry:
		t.retry(e.GetHost(), of, kind.Retry)
	case *eventsv1.Event_Polled:
		t.polled(e.GetHost(), of, kind.Polled)
	case *eventsv1.Event_Result:
		t.result(e.GetHost(), of, kind.Result)
		if of.GetHosts() > 0 && of.done >= int(of.GetHosts()) {
			t.showDiffs(of)
		}
	case *eventsv1.Event_Included:
		t.included(of, kind.Included)
	case *eventsv1.Event_Notice:
		t.notice(e.GetHost(), of, kind.Notice)
	case *eventsv1.Event_Prompt:
		if of.id != 0 {
			t.under(of)
		}
		t.fold.end(&t.page)
		if t.opts.Asking == nil || !t.opts.Asking() {
			t.lines(plain, "prompt: ", "  | ", kind.Prompt.GetText())
		}
	case *eventsv1.Event_RunEnded:
		t.runEnded(kind.RunEnded)
	}
	t.send()
}

func (t *text) close() error {
	t.showHeld()
	t.showAfterRecap()
	t.send()
	return nil
}

// showHeld writes all that has waited for more events.
func (t *text) showHeld() {
	t.live.finishAll(&t.page)
	t.showAllDiffs()
	t.showAnswers()
	t.fold.end(&t.page)
}

func (t *text) send() {
	if len(t.buf) > 0 {
		t.out.Print(t.buf)
		t.buf = t.buf[:0]
	}
}

// toStderr sends what write adds to standard error, after what came before it.
func (t *text) toStderr(write func()) {
	t.send()
	write()
	t.out.PrintErr(t.buf)
	t.buf = t.buf[:0]
}

func (p *page) banner(title string, width int) {
	p.line(plain, "")
	p.line(plain, title+" "+strings.Repeat("*", max(3, max(width, 80)-1-utf8.RuneCountInString(title))))
}

// section starts a part of the page that belongs to no task.
func (t *text) section(title string) {
	t.fold.end(&t.page)
	t.heading = nil
	t.banner(title, t.opts.Width)
}

func (t *text) checkMarker(check bool) string {
	if check && t.opts.CheckMarkers {
		return " [CHECK MODE]"
	}
	return ""
}

// dryRun marks the start and the end of a run in check mode.
func (t *text) dryRun() {
	if t.opts.Check && t.opts.CheckMarkers {
		t.section("DRY RUN")
	}
}

func (t *text) playStarted(play *eventsv1.PlayStarted) {
	if t.opts.AdHoc {
		if len(play.GetHosts()) == 0 {
			t.toStderr(func() {
				t.problem(purple, "[WARNING]: ", problem{text: "no hosts matched, so nothing ran; `drover inventory --graph` lists them"})
			})
		}
		return
	}
	if !t.played {
		t.dryRun()
	}
	t.played = true
	title := "PLAY"
	if name := strings.TrimSpace(play.GetName()); name != "" {
		title += " [" + name + "]"
	}
	t.section(title + t.checkMarker(play.GetCheck()))
	if len(play.GetHosts()) == 0 {
		t.line(cyan, "skipping: no hosts matched")
	}
}

// start shows a task's banner. That of a run's first task waits for the line that names the user.
func (t *text) start(of *task) {
	action := strings.TrimPrefix(of.GetAction(), "ansible.builtin.")
	if !t.begun && !slices.Contains([]string{"meta", "pause", "wait_for_connection"}, action) {
		t.first = of
	} else {
		t.under(of)
	}
	t.begun = true
}

func (t *text) nameUser(line string) {
	if t.opts.AdHoc {
		t.toStderr(func() { t.lines(gray, "", "  | ", line) })
		return
	}
	t.lines(gray, "", "  | ", line)
	if t.first != nil {
		t.under(t.first)
	}
}

// under makes sure that the next lines stand under their task's banner.
func (t *text) under(of *task) {
	t.first = nil
	if t.heading == of || t.opts.AdHoc || of.TaskStarted == nil {
		return
	}
	title := "TASK"
	if of.GetHandler() {
		title = "RUNNING HANDLER"
	}
	title += " [" + strings.TrimSpace(of.GetName()) + "]" + t.checkMarker(of.GetCheck())
	t.fold.start(&t.page, title)
	t.banner(title, t.opts.Width)
	t.heading = of
	clear(t.explained)
	if t.tracing >= 2 {
		t.taskPath(of)
	}
}

func (t *text) taskPath(of *task) {
	if at := of.GetPosition(); at.GetFile() != "" {
		t.linef(gray, "task path: %s:%d", at.GetFile(), at.GetLine())
	}
}

func (t *text) hostStarted(host string, of *task) {
	if !t.opts.HostStarts || t.opts.AdHoc {
		return
	}
	kind := "TASK"
	if of.GetHandler() {
		kind = "HANDLER"
	}
	t.under(of)
	t.linef(green, " [started %s: %s on %s]", kind, of.GetName(), host)
}

func (t *text) retry(host string, of *task, retry *eventsv1.Retry) {
	t.under(of)
	t.live.finish(&t.page, host, of.id)
	if retry.GetClass() == eventsv1.FailureClass_FAILURE_CLASS_FAILED {
		t.linef(gray, "FAILED - RETRYING: [%s]: %s (%d retries left).", host, of.GetName(), retry.GetRetriesLeft())
		return
	}
	t.linef(gray, "retrying: [%s]: attempt %d failed (%s), next in %s: %s", host, retry.GetAttempt(),
		ClassName(retry.GetClass()), retry.GetWait().AsDuration().Round(time.Millisecond), retry.GetCause())
}

func (t *text) polled(host string, of *task, polled *eventsv1.Polled) {
	if t.opts.AdHoc {
		return
	}
	word := "POLL"
	if polled.GetFailed() {
		word = "FAILED"
	} else if polled.GetFinished() {
		word = "OK"
	}
	t.under(of)
	t.linef(gray, "ASYNC %s on %s: jid=%s", word, host, polled.GetJob())
}

func (t *text) included(of *task, included *eventsv1.Included) {
	t.under(of)
	line := fmt.Sprintf("included: %s for %s", included.GetName(), strings.Join(included.GetHosts(), ", "))
	if included.Item != nil {
		line += " => (item=" + included.GetItem() + ")"
	}
	t.line(cyan, line)
}

func (t *text) notice(host string, of *task, notice *eventsv1.Notice) {
	prob := problem{text: notice.GetText()}
	if notice.GetFailure() != nil {
		prob = problemOf(notice.GetFailure())
	}
	if host != "" {
		prob.text = host + ": " + prob.text
	}
	switch notice.GetLevel() {
	case eventsv1.Level_LEVEL_BANNER:
		if !t.opts.AdHoc {
			t.section(prob.text)
		}
	case eventsv1.Level_LEVEL_USER:
		t.nameUser(notice.GetText())
	case eventsv1.Level_LEVEL_WARNING:
		t.toStderr(func() { t.problem(purple, "[WARNING]: ", prob) })
	case eventsv1.Level_LEVEL_ERROR:
		t.fold.end(&t.page)
		t.opts.CI.annotate(&t.page, "Drover", cmp.Or(notice.GetFailure().GetMessage(), prob.text), notice.GetFailure().GetPosition())
		t.toStderr(func() { t.problem(red, "[ERROR]: ", prob) })
	default:
		t.under(of)
		t.lines(plain, "", "  | ", prob.text)
	}
}

func problemOf(failure *eventsv1.Failure) problem {
	at := failure.GetPosition()
	prob := problem{
		text: failure.GetMessage(), source: failure.GetSourceLine(), hint: failure.GetHint(),
		pos: diag.Pos{File: at.GetFile(), Line: int(at.GetLine()), Col: int(at.GetColumn())},
	}
	if prob.pos.File != "" {
		prob.text = prob.pos.String() + ": " + prob.text
	}
	return prob
}

// ClassName is a failure class as the docs spell it.
func ClassName(class eventsv1.FailureClass) string {
	return strings.ToLower(strings.TrimPrefix(class.String(), "FAILURE_CLASS_"))
}
