package web

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const diffContext = 3

// block is a piece of what happened in a cell, as text. What the page shows, what
// it offers as a file and what a search looks through are all made of these.
type block struct {
	Kind  string `json:"kind"` // stdout, stderr, failure, diff, values, item or note.
	Title string `json:"title"`
	Text  string `json:"text"`
}

func streamName(stderr bool) string {
	if stderr {
		return "stderr"
	}
	return "stdout"
}

// blocksOf describes any event but output. With streamed set, a result's output has been told already.
func blocksOf(e *eventsv1.Event, streamed bool) []block {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_Result:
		return resultBlocks(kind.Result, streamed)
	case *eventsv1.Event_Retry:
		return []block{{"note", fmt.Sprintf("Attempt %d failed", kind.Retry.GetAttempt()), kind.Retry.GetCause()}}
	case *eventsv1.Event_Included:
		return []block{{"note", strings.TrimSpace("Included " + kind.Included.GetItem()), kind.Included.GetName()}}
	case *eventsv1.Event_Notice:
		return []block{{"note", "Notice", noticeText(kind.Notice)}}
	}
	return nil
}

func resultBlocks(result *eventsv1.Result, streamed bool) (blocks []block) {
	add := func(kind, title, text string) {
		if text != "" {
			blocks = append(blocks, block{kind, title, text})
		}
	}
	if result.Item != nil {
		add("item", statusOf(result), result.GetItem())
	}
	if failure := result.GetFailure(); failure != nil {
		title := "Failure"
		if result.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE {
			title = "Unreachable (" + report.ClassName(failure.GetClass()) + ")"
		}
		add("failure", title, failureText(failure))
	}
	parsed, _ := value.FromJSON(result.GetValues())
	values, _ := parsed.(*value.Dict)
	for _, name := range []string{"stdout", "stderr", "msg"} {
		text, ok := values.Value(name).(string)
		if !ok {
			continue
		}
		if name == "msg" && text != result.GetFailure().GetMessage() {
			add("note", "Message", text)
		} else if name != "msg" && !streamed {
			add(name, name, text)
		}
		values.Delete(name)
		values.Delete(name + "_lines")
	}
	for _, diff := range result.GetDiffs() {
		add("diff", "Diff", report.Unified(diff, diffContext))
	}
	if values.Len() > 0 {
		text, _ := (&value.JSON{SortKeys: true, Indent: "  ", Pretty: true}).Append(nil, values)
		add("values", "Return values", string(text))
	}
	return blocks
}

func place(at *eventsv1.Position) string {
	if at.GetFile() == "" {
		return ""
	}
	return diag.Pos{File: at.GetFile(), Line: int(at.GetLine()), Col: int(at.GetColumn())}.String()
}

func failureText(failure *eventsv1.Failure) string {
	text := failure.GetMessage()
	if at := place(failure.GetPosition()); at != "" {
		text += "\n\n" + at
	}
	if line := failure.GetSourceLine(); line != "" {
		text += "\n" + line
	}
	if hint := failure.GetHint(); hint != "" {
		text += "\n\nhint: " + hint
	}
	return text
}

func noticeText(notice *eventsv1.Notice) string {
	if notice.GetFailure() != nil {
		return failureText(notice.GetFailure())
	}
	return notice.GetText()
}

var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`) })

// plain drops a terminal's colours and cursor movements.
func plain(text string) string {
	if strings.IndexByte(text, 0x1b) < 0 {
		return text
	}
	return escapes().ReplaceAllString(text, "")
}
