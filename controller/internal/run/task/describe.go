package task

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const censored = "the output has been hidden due to the fact that 'no_log: true' was specified for this result"

// describe turns the attempt into an event. It is the one place where no_log is applied to results.
func (a *attempt) describe(took time.Duration) *eventsv1.Result {
	event := &eventsv1.Result{
		Status: a.status(), Looped: a.looped, NoLog: a.noLog, User: a.user,
		Show: a.show && !a.noLog, Duration: durationpb.New(took),
	}
	if a.delegate != nil {
		event.DelegatedTo = a.delegate.Name
	}
	if a.cancelled {
		return event
	}
	if a.failed() {
		event.Failure, event.Ignored = a.failure(), a.ignored
	}
	if a.diff && a.changed() && !a.noLog {
		event.Diffs = a.diffs()
	}
	if !a.looped && (a.failed() || event.GetShow() || a.AllValues || a.Config.Verbosity > 0 && !a.gathersFacts()) {
		var err error
		if event.Values, err = value.ToJSON(a.shownValues()); err != nil {
			event.Values, _ = value.ToJSON(value.DictOf("msg", "the result can't be shown: "+err.Error()))
		}
	}
	if event.GetShow() && a.task.Action.Is("debug") {
		event.RevealedValues = event.GetValues() // The user asks to see this, secret or not.
	}
	if !a.noLog && (a.AllArgs || a.Config.Verbosity >= 3) {
		event.Args = shownArgs(a.task.Action, a.args, a.values)
	}
	return event
}

// gathersFacts says that the result holds the host's environment, which -v must not put in a log.
func (a *attempt) gathersFacts() bool {
	return a.task.Action.Name == "setup" || a.task.Action.Name == "gather_facts"
}

func (a *attempt) status() eventsv1.Status {
	switch {
	case a.cancelled:
		return eventsv1.Status_STATUS_CANCELLED
	case a.unreachable():
		return eventsv1.Status_STATUS_UNREACHABLE
	case a.failed():
		return eventsv1.Status_STATUS_FAILED
	case a.skipped():
		return eventsv1.Status_STATUS_SKIPPED
	case a.changed():
		return eventsv1.Status_STATUS_CHANGED
	}
	return eventsv1.Status_STATUS_OK
}

// cause is why the attempt failed.
func (a *attempt) cause() error {
	if a.err != nil {
		return a.err
	}
	message := "the task failed and gave no reason"
	if msg := a.values.Value("msg"); value.Truth(msg) {
		message = value.Str(msg)
	}
	return diag.Errorf(a.pos, "%s", message)
}

func (a *attempt) failure() *eventsv1.Failure {
	failure := a.Events.Failure(a.cause())
	switch {
	case a.unreachable():
		failure.Position, failure.SourceLine = nil, "" // The fault is not the task's, and says nothing of it.
	case a.noLog:
		return Censored(failure)
	default:
		failure.Trace = a.traceback()
	}
	return failure
}

// Censored is what no_log leaves of a failure.
func Censored(failure *eventsv1.Failure) *eventsv1.Failure {
	return &eventsv1.Failure{Class: failure.GetClass(), Position: failure.GetPosition(), Message: censored}
}

// traced is an error that knows the stack where it arose.
type traced interface {
	error
	Trace() string
}

func (a *attempt) traceback() string {
	if raised, ok := errors.AsType[traced](a.err); ok {
		return raised.Trace()
	}
	if text, _ := a.values.Value("exception").(string); strings.Contains(text, "\n") {
		return text
	}
	return a.trace
}

func (a *attempt) shownValues() value.Value {
	if a.noLog {
		return value.DictOf("censored", censored, "changed", a.changed())
	}
	debugging := a.show && a.task.Action.Is("debug")
	shown := value.NewDict(a.values.Len())
	for key, v := range a.values.All() {
		switch key {
		case "failed", "skipped", "warnings", "diff":
			continue
		case "invocation", "exception":
			if a.Config.Verbosity < 3 {
				continue
			}
		case "changed", "attempts", "failed_when_result", "ansible_loop_var", "ansible_index_var":
			if debugging {
				continue
			}
		}
		if !debugging || !a.item.Has(value.Str(key)) || !a.values.Has("msg") {
			shown.Set(key, v)
		}
	}
	return shown
}

func (a *attempt) diffs() []*eventsv1.Diff {
	given, isList := value.Sequence(a.values.Value("diff"))
	if !isList {
		given = []value.Value{a.values.Value("diff")}
	}
	var diffs []*eventsv1.Diff
	for _, each := range given {
		d, _ := each.(*value.Dict)
		if d.Len() == 0 {
			continue
		}
		diff := &eventsv1.Diff{
			BeforeHeader: a.diffText(d, "before_header"), AfterHeader: a.diffText(d, "after_header"),
			Before: []byte(a.diffText(d, "before")), After: []byte(a.diffText(d, "after")),
		}
		for _, skipped := range [...][2]string{
			{"dst_binary", "destination file appears to be binary"}, {"src_binary", "source file appears to be binary"},
			{"dst_larger", "destination file is too large"}, {"src_larger", "source file is too large"},
		} {
			if d.Has(skipped[0]) {
				diff.Prepared += "diff skipped: " + skipped[1] + "\n"
			}
		}
		diff.Prepared += a.diffText(d, "prepared")
		diffs = append(diffs, diff)
	}
	return diffs
}

func (a *attempt) diffText(diff *value.Dict, key string) string {
	switch v := diff.Value(key).(type) {
	case nil:
		return ""
	case *value.Dict:
		text, _ := value.JSON{Pretty: true, Indent: "    ", SortKeys: true}.Append(nil, v) // It came as JSON.
		return string(text) + "\n"
	default:
		return value.Str(v)
	}
}
