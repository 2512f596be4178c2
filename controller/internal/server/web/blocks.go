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
	// At is when a notice was given, or a prompt put.
	At string `json:"at,omitempty"`
}

// blocksOf describes any event but output. With streamed set, a result's output has been told already.
func blocksOf(e *eventsv1.Event, streamed bool) []block {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_Result:
		return resultBlocks(kind.Result, streamed)
	case *eventsv1.Event_Retry:
		return []block{{Kind: "note", Title: fmt.Sprintf("Attempt %d failed", kind.Retry.GetAttempt()), Text: kind.Retry.GetCause()}}
	case *eventsv1.Event_Included:
		return []block{{Kind: "note", Title: strings.TrimSpace("Included " + kind.Included.GetItem()), Text: kind.Included.GetName()}}
	case *eventsv1.Event_Notice:
		return []block{{Kind: "note", Title: "Notice", Text: noticeText(kind.Notice), At: stamp(e.GetTime())}}
	case *eventsv1.Event_Prompt:
		return []block{{Kind: "note", Title: "Asked", Text: kind.Prompt.GetText(), At: stamp(e.GetTime())}}
	}
	return nil
}

// streamOrder puts stderr first after a failure, since it has the cause and is mostly the shorter.
func streamOrder(result *eventsv1.Result) []string {
	if result.GetFailure() != nil {
		return []string{"stderr", "stdout"}
	}
	return []string{"stdout", "stderr"}
}

func resultBlocks(result *eventsv1.Result, streamed bool) (blocks []block) {
	add := func(kind, title, text string) {
		if text != "" {
			blocks = append(blocks, block{Kind: kind, Title: title, Text: text})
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
	for _, name := range append(streamOrder(result), "msg") {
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

// escapes matches ECMA-48's sequences, and the controls for the bell and the character set.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	const (
		control = `\[[0-?]*[ -/]*[@-~]`
		command = `[\]PX^_][^\a\x1b\n]*(?:\a|\x1b\\)` // Such as a link, or a window's title.
		short   = `[ -/]*[0-~]`
	)
	return regexp.MustCompile(`\x1b(?:` + control + "|" + command + "|" + short + `)|[\a\x0e\x0f]`)
})

// plain drops a terminal's colours, cursor movements and links.
func plain(text string) string {
	if strings.IndexByte(text, 0x1b) < 0 {
		return text
	}
	return escapes().ReplaceAllString(text, "")
}
