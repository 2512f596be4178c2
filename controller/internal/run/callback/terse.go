package callback

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// terse is the callbacks minimal and oneline.
type terse struct {
	Options
	oneLine bool
}

// terseWords has each status's word and colour.
var terseWords = map[eventsv1.Status][2]string{
	eventsv1.Status_STATUS_OK:          {"SUCCESS", "0;32"},
	eventsv1.Status_STATUS_CHANGED:     {"CHANGED", "0;33"},
	eventsv1.Status_STATUS_SKIPPED:     {"SKIPPED", "0;36"},
	eventsv1.Status_STATUS_FAILED:      {"FAILED!", "0;31"},
	eventsv1.Status_STATUS_UNREACHABLE: {"UNREACHABLE!", "1;31"},
}

func (t *terse) result(o *outcome) {
	var text strings.Builder
	if !t.oneLine {
		for _, d := range o.GetDiffs() {
			before := strings.TrimSuffix("before: "+d.GetBeforeHeader(), ": ")
			after := strings.TrimSuffix("after: "+d.GetAfterHeader(), ": ")
			text.WriteString(udiff.Unified(before, after, string(d.GetBefore()), string(d.GetAfter())) + d.GetPrepared() + "\n")
		}
	}
	if o.Item == nil {
		style := terseWords[o.GetStatus()]
		for line := range strings.SplitSeq(t.describe(o, o.host+" | "+style[0]), "\n") {
			fmt.Fprintf(&text, "\x1b[%sm%s\x1b[0m\n", style[1], line)
		}
	}
	show(t.Events, eventsv1.Level_LEVEL_CALLBACK_STDOUT, text.String(), false)
}

func (t *terse) describe(o *outcome, head string) string {
	isCommand := slices.Contains([]string{"command", "shell", "raw"}, o.task.resolved) && !o.values.Has("ansible_job_id")
	switch {
	case o.is(eventsv1.Status_STATUS_SKIPPED):
		return head
	case o.is(eventsv1.Status_STATUS_UNREACHABLE) && t.oneLine:
		return head + ": " + o.text("msg")
	case o.is(eventsv1.Status_STATUS_UNREACHABLE) || !isCommand:
		return head + " =>" + t.values(o)
	}
	rc := cmp.Or(o.values.Value("rc"), value.Value(-1))
	command := strings.TrimSuffix(head, "!") + " | rc=" + value.Str(rc)
	if !t.oneLine {
		return command + " >>\n" + o.text("stdout") + o.text("stderr") + o.text("msg")
	}
	command += " | (stdout) " + o.text("stdout")
	if stderr := o.text("stderr"); stderr != "" {
		command += " (stderr) " + stderr
	}
	command = strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(command)
	if o.is(eventsv1.Status_STATUS_FAILED) {
		command += "\n" + head + " =>" + t.values(o)
	}
	return command
}

func (t *terse) values(o *outcome) string {
	shown := o.shown(t.Config.Verbosity)
	switch {
	case t.oneLine && o.GetShow():
		return " " + strings.ReplaceAll(dump(shown, 4), "\n", "")
	case t.oneLine:
		return " " + strings.ReplaceAll(dump(shown, 0), "\n", "")
	case o.task.resolved == "debug":
		shown.Delete("changed")
	}
	return Format{Config: t.Config, YAML: t.Config.ResultFormat == "yaml"}.Write(shown, true)
}

func (o *outcome) text(key string) string {
	text, _ := o.values.Value(key).(string)
	return text
}

func (*terse) end(*record) error { return nil }
