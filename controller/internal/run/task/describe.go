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

// describe turns a result into an event. It is the one place where no_log is applied to results.
func (e *execution) describe(r *result, took time.Duration) *eventsv1.Result {
	event := &eventsv1.Result{
		Status: r.status(), Looped: r.looped, NoLog: r.noLog, User: r.user,
		Show: r.show && !r.noLog, Duration: durationpb.New(took),
	}
	if r.delegate != nil {
		event.DelegatedTo = r.delegate.Name
	}
	if r.cancelled {
		return event
	}
	if r.failed() {
		event.Failure, event.Ignored = e.failure(r), r.ignored
	}
	if r.diff && r.changed() && !r.noLog {
		event.Diffs = r.diffs()
	}
	if !r.looped && (r.failed() || event.GetShow() || e.AllValues || e.Config.Verbosity > 0 && !r.gathersFacts()) {
		var err error
		if event.Values, err = value.ToJSON(e.shownValues(r)); err != nil {
			event.Values, _ = value.ToJSON(value.DictOf("msg", "the result can't be shown: "+err.Error()))
		}
	}
	if e.Events.WantsDetail() {
		event.Detail = resultDetail(r)
	}
	if event.GetShow() && r.task.Action.Traits().Prints {
		event.RevealedValues = event.GetValues() // The user asks to see this, secret or not.
	}
	if !r.noLog && (e.AllArgs || e.Config.Verbosity >= 3 && !r.unreachable()) {
		event.Args = shownArgs(r.task.Action, r.args, r.values)
	}
	return event
}

// gathersFacts says that the result holds the host's environment, which -v must not put in a log.
func (r *result) gathersFacts() bool {
	return r.task.Action.Traits().GathersFacts
}

func (r *result) status() eventsv1.Status {
	switch {
	case r.cancelled:
		return eventsv1.Status_STATUS_CANCELLED
	case r.unreachable():
		return eventsv1.Status_STATUS_UNREACHABLE
	case r.failed():
		return eventsv1.Status_STATUS_FAILED
	case r.skipped():
		return eventsv1.Status_STATUS_SKIPPED
	case r.changed():
		return eventsv1.Status_STATUS_CHANGED
	}
	return eventsv1.Status_STATUS_OK
}

// cause is why the task failed.
func (r *result) cause() error {
	if r.err != nil {
		return r.err
	}
	message := "the task failed and gave no reason"
	if msg := r.values.Value("msg"); value.Truth(msg) {
		message = value.Str(msg)
	}
	return diag.Errorf(r.pos, "%s", message)
}

func (e *execution) failure(r *result) *eventsv1.Failure {
	failure := e.Events.Failure(r.cause())
	switch {
	case r.unreachable():
		failure.Position, failure.SourceLine = nil, "" // The fault is not the task's, and says nothing of it.
	case r.noLog:
		return Censored(failure)
	default:
		failure.Trace = r.traceback()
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

func (r *result) traceback() string {
	if raised, ok := errors.AsType[traced](r.err); ok {
		return raised.Trace()
	}
	if text, _ := r.values.Value("exception").(string); strings.Contains(text, "\n") {
		return text
	}
	return r.trace
}

func (e *execution) shownValues(r *result) value.Value {
	if r.noLog {
		return value.DictOf("censored", censored, "changed", r.changed())
	}
	debugging := r.show && r.task.Action.Traits().Prints
	shown := value.NewDict(r.values.Len())
	for key, v := range r.values.All() {
		switch key {
		case "failed", "skipped", "warnings", "diff":
			continue
		case "invocation", "exception":
			if e.Config.Verbosity < 3 {
				continue
			}
		case "changed", "attempts", "failed_when_result", "ansible_loop_var", "ansible_index_var", "deprecations":
			if debugging {
				continue
			}
		}
		if !debugging || !e.item.Has(value.Str(key)) || !r.values.Has("msg") {
			shown.Set(key, v)
		}
	}
	return shown
}

func (r *result) diffs() []*eventsv1.Diff {
	given, isList := value.Sequence(r.values.Value("diff"))
	if !isList {
		given = []value.Value{r.values.Value("diff")}
	}
	var diffs []*eventsv1.Diff
	for _, each := range given {
		d, _ := each.(*value.Dict)
		if d.Len() == 0 {
			continue
		}
		diff := &eventsv1.Diff{
			BeforeHeader: diffText(d, "before_header"), AfterHeader: diffText(d, "after_header"),
			Before: []byte(diffText(d, "before")), After: []byte(diffText(d, "after")),
		}
		for _, skipped := range [...][2]string{
			{"dst_binary", "destination file appears to be binary"}, {"src_binary", "source file appears to be binary"},
			{"dst_larger", "destination file is too large"}, {"src_larger", "source file is too large"},
		} {
			if d.Has(skipped[0]) {
				diff.Prepared += "diff skipped: " + skipped[1] + "\n"
			}
		}
		diff.Prepared += diffText(d, "prepared")
		diffs = append(diffs, diff)
	}
	return diffs
}

func diffText(diff *value.Dict, key string) string {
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
