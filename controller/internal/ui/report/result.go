package report

import (
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Dump writes what follows the => of a result. With tall, several lines suit it better than one.
type Dump func(values *value.Dict, tall bool) string

// StatusName is a status as the docs spell it.
func StatusName(status eventsv1.Status) string {
	return strings.ToLower(strings.TrimPrefix(status.String(), "STATUS_"))
}

func failed(r *eventsv1.Result) bool {
	return r.GetStatus() == eventsv1.Status_STATUS_FAILED || r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE
}

func (t *text) result(host string, of *task, r *eventsv1.Result) {
	t.failures.note(host, of, r)
	if t.live[stream{host, of.id, false}] != nil || t.live[stream{host, of.id, true}] != nil {
		t.under(of)
	}
	streamed := t.live.finish(&t.page, host, of.id)
	if r.GetStatus() == eventsv1.Status_STATUS_CHANGED {
		t.noteDiffs(host, of, r.GetDiffs())
	}
	if t.opts.Verbosity >= 3 && len(r.GetArgs()) > 0 {
		t.under(of)
		args, _ := value.JSON{}.Append(nil, parseValues(r.GetArgs())) // What came from JSON goes back.
		t.linef(gray, "args: [%s] => %s", host, args)
	}
	if to := r.GetDelegatedTo(); to != "" && to != host && !t.opts.AdHoc {
		host += " -> " + to
	}
	if t.tracing >= 3 && r.GetUser() != "" && !r.GetLooped() {
		t.under(of)
		took := r.GetDuration().AsDuration().Round(time.Millisecond)
		t.linef(gray, "<%s> EXEC %s as %s, for %s", host, of.GetAction(), r.GetUser(), took)
	}
	switch {
	case t.opts.AdHoc && t.opts.Group:
		t.noteAnswer(host, r)
	case t.opts.AdHoc:
		t.adHocResult(host, r, streamed)
	case !failed(r):
		t.success(host, of, r)
	default:
		t.under(of)
		if !r.GetIgnored() && !r.GetRescued() {
			t.fold.end(&t.page)
		}
		if t.opts.FailedToStderr {
			t.toStderr(func() { t.failure(host, of, r) })
		} else {
			t.failure(host, of, r)
		}
		if r.GetIgnored() && r.Item == nil {
			t.line(cyan, "...ignoring")
		}
	}
}

func (t *text) success(host string, of *task, r *eventsv1.Result) {
	c, word, item := green, "ok", ""
	if r.Item != nil {
		item = " => (item=" + r.GetItem() + ")"
	}
	switch r.GetStatus() {
	case eventsv1.Status_STATUS_CANCELLED:
		c, word = purple, "cancelled"
	case eventsv1.Status_STATUS_SKIPPED:
		if t.opts.HideSkipped {
			return
		}
		if c, word = cyan, "skipping"; item != "" {
			item += " "
		}
	case eventsv1.Status_STATUS_CHANGED:
		c, word = yellow, "changed"
	}
	// A loop's items, and an include's own line, have said it all.
	said := r.GetLooped() && r.Item == nil || isInclude(of.GetAction())
	if word == "ok" && (t.opts.HideOK || said) || word == "changed" && said {
		return
	}
	t.under(of)
	head := word + ": [" + host + "]" + item
	if r.GetShow() && word != "skipping" || t.opts.Verbosity > 0 {
		t.withValues(c, head, r.GetValues(), r.GetShow())
	} else {
		t.line(c, head)
	}
}

func isInclude(action string) bool {
	action = action[strings.LastIndexByte(action, '.')+1:]
	return action == "include_tasks" || action == "include_role"
}

func (t *text) failure(host string, of *task, r *eventsv1.Result) {
	failure := r.GetFailure()
	switch {
	case r.GetLooped() && r.Item == nil:
	case r.Item != nil:
		t.withValues(red, "failed: ["+host+"] (item="+r.GetItem()+")", valuesOrMessage(r), r.GetShow())
		t.explain(failure, r.GetIgnored())
	case r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE:
		t.withValues(brightRed, "fatal: ["+host+"]: UNREACHABLE!", valuesOrMessage(r), false)
		t.explain(failure, false)
	default:
		if t.opts.PathOnFailure && t.tracing < 2 {
			t.taskPath(of)
		}
		t.withValues(red, "fatal: ["+host+"]: FAILED!", valuesOrMessage(r), r.GetShow())
		t.explain(failure, r.GetIgnored())
	}
}

// explain gives a failure's place, source line and hint, once for hosts that share them.
func (t *text) explain(failure *eventsv1.Failure, ignored bool) {
	prob := problemOf(failure)
	if key := prob.text + prob.hint; !t.explained[key] && !ignored {
		t.explained[key] = true
		if class := failure.GetClass(); class != eventsv1.FailureClass_FAILURE_CLASS_FAILED && class != 0 {
			t.line(red, "  "+unreachable(class))
			t.hint(prob.hint)
		} else if prob.pos.File != "" || prob.hint != "" {
			t.problem(red, "[ERROR]: ", prob)
		}
	}
	if t.opts.Verbosity >= 3 && failure.GetTrace() != "" {
		t.lines(gray, "  | ", "  | ", failure.GetTrace())
	}
}

// unreachable names a class, and says what was done about it.
func unreachable(class eventsv1.FailureClass) string {
	if class == eventsv1.FailureClass_FAILURE_CLASS_TRANSIENT {
		return "unreachable (transient, no retries left)"
	}
	return "unreachable (" + ClassName(class) + ", not retried)"
}

func valuesOrMessage(r *eventsv1.Result) []byte {
	if len(r.GetValues()) > 0 || r.GetFailure() == nil {
		return r.GetValues()
	}
	values, _ := value.ToJSON(value.DictOf("msg", r.GetFailure().GetMessage()))
	return values
}

// parseValues gives nil, which reads as empty, for anything but an object.
func parseValues(data []byte) *value.Dict {
	if len(data) == 0 {
		return nil
	}
	parsed, _ := value.FromJSON(data)
	values, _ := parsed.(*value.Dict)
	return values
}

// withValues writes a status line and, after it, the return values less those that it has told.
func (t *text) withValues(c color, head string, data []byte, pretty bool) {
	values := parseValues(data)
	if values == nil {
		t.line(c, head)
		return
	}
	values.Delete("failed")
	values.Delete("skipped")
	if t.opts.Verbosity < 3 {
		values.Delete("invocation")
		values.Delete("diff")
		values.Delete("exception")
	}
	tall := (pretty || t.opts.Verbosity >= 3) && !t.opts.OneLine
	if t.opts.Dump != nil && !t.opts.OneLine {
		t.lines(c, head+" =>", "", t.opts.Dump(values, tall))
		return
	}
	format := value.JSON{SortKeys: true, Indent: "    ", Pretty: tall}
	dumped, _ := format.Append(nil, values) // What came from JSON goes back.
	t.lines(c, head+" => ", "", string(dumped))
}
