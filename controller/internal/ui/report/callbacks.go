package report

import (
	"regexp"
	"strings"
	"sync"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// keptCodes matches what passes from a callback to the terminal as it is:
// line ends, colours, and the marks in which ansible-runner carries its events.
var keptCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\r?\n|\x1b\[[0-9;]*m|\x1b\[K(?:[A-Za-z0-9+/=]+\x1b\[\d+D)+\x1b\[K`)
})

// leftToCallbacks deals with what callback plugins print, and with the events that one of them shows in Drover's place.
func (t *text) leftToCallbacks(e *eventsv1.Event) bool {
	notice := e.GetNotice()
	switch notice.GetLevel() {
	case eventsv1.Level_LEVEL_SHOWN_BY:
		t.replaced = notice.GetText() != ""
	case eventsv1.Level_LEVEL_CALLBACK_STDOUT:
		if notice.GetAfterRecap() && !t.replaced {
			t.afterRecap.WriteString(notice.GetText())
			break
		}
		t.printed(notice.GetText())
		t.send()
	case eventsv1.Level_LEVEL_CALLBACK_STDERR:
		t.toStderr(func() { t.printed(notice.GetText()) })
	case eventsv1.Level_LEVEL_WARNING, eventsv1.Level_LEVEL_ERROR:
		return false
	default:
		if t.replaced && e.GetPrompt() != nil && (t.opts.Asking == nil || !t.opts.Asking()) {
			t.toStderr(func() { t.lines(plain, "prompt: ", "  | ", e.GetPrompt().GetText()) })
		}
		return t.replaced
	}
	return true
}

// showAfterRecap adds what callbacks had to say of the whole run.
func (t *text) showAfterRecap() {
	t.printed(t.afterRecap.String())
	t.afterRecap.Reset()
}

// printed adds a callback's text, which may hold a host's.
func (p *page) printed(text string) {
	from := 0
	for _, span := range keptCodes().FindAllStringIndex(text, -1) {
		p.span(plain, text[from:span[0]])
		if code := text[span[0]:span[1]]; p.colored || !strings.HasSuffix(code, "m") {
			p.buf = append(p.buf, code...)
		}
		from = span[1]
	}
	p.span(plain, text[from:])
}
