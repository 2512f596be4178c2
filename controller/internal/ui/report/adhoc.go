package report

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func adHocWord(status eventsv1.Status) (color, string) {
	switch status {
	case eventsv1.Status_STATUS_CHANGED:
		return yellow, "CHANGED"
	case eventsv1.Status_STATUS_SKIPPED:
		return cyan, "SKIPPED"
	case eventsv1.Status_STATUS_FAILED:
		return red, "FAILED!"
	case eventsv1.Status_STATUS_UNREACHABLE:
		return brightRed, "UNREACHABLE!"
	case eventsv1.Status_STATUS_CANCELLED:
		return purple, "CANCELLED"
	default:
		return green, "SUCCESS"
	}
}

// adHocResult prints as `ansible` does, but doesn't repeat output that was shown live.
func (t *text) adHocResult(host string, r *eventsv1.Result, streamed bool) {
	c, word := adHocWord(r.GetStatus())
	values := parseValues(r.GetValues())
	switch {
	case word == "SKIPPED" || word == "CANCELLED":
		t.line(c, host+" | "+word)
	case values.Has("rc") && values.Has("stdout"):
		head := fmt.Sprintf("%s | %s | rc=%s", host, strings.TrimSuffix(word, "!"), value.Str(values.Value("rc")))
		t.commandResult(c, head, values, streamed)
	default:
		t.withValues(c, host+" | "+word, valuesOrMessage(r), true)
	}
	if failed(r) {
		t.explain(r.GetFailure(), false)
	}
}

func (t *text) commandResult(c color, head string, values *value.Dict, streamed bool) {
	stdout, stderr, msg := field(values, "stdout"), field(values, "stderr"), field(values, "msg")
	switch {
	case t.opts.OneLine:
		head += " | (stdout) " + stdout
		if stderr != "" {
			head += " (stderr) " + stderr
		}
		t.line(c, strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(head))
	case streamed && msg == "":
		t.line(c, head)
	case streamed:
		t.line(c, head+" >>")
		t.body(c, msg)
	default:
		t.line(c, head+" >>")
		t.body(c, stdout)
		t.body(c, stderr)
		t.body(c, msg)
	}
}

// body writes a host's text bare, but for lines that could pass for Drover's own.
func (t *text) body(c color, body string) {
	for line := range strings.Lines(body) {
		line = strings.TrimRight(line, "\r\n")
		_, rest, _ := strings.Cut(line, " | ")
		for status := range eventsv1.Status_name {
			if _, word := adHocWord(eventsv1.Status(status)); strings.HasPrefix(rest, strings.TrimSuffix(word, "!")) ||
				strings.HasPrefix(line, "[ERROR]") || strings.HasPrefix(line, "[WARNING]") {
				line = "  | " + line
				break
			}
		}
		t.line(c, line)
	}
}

func field(values *value.Dict, name string) string {
	text, _ := values.Value(name).(string)
	return text
}

// tree keeps each host's return values in a file, for `drover run --tree`.
type tree struct {
	dir string
	err error
}

func (t *tree) event(e *eventsv1.Event, _ *task) {
	if r := e.GetResult(); r != nil && r.Item == nil {
		name := url.PathEscape(e.GetHost())
		t.err = errors.Join(t.err, os.WriteFile(filepath.Join(t.dir, name), valuesOrMessage(r), 0o600))
	}
}

func (t *tree) close() error { return t.err }
