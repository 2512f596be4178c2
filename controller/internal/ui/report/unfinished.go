package report

import (
	"strings"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// unfinished says what a run has left undone, and how to finish it.
func (t *text) unfinished(u *eventsv1.Unfinished) {
	if u == nil {
		return
	}
	t.section("UNFINISHED")
	list := func(c color, label string, hosts []string) {
		if len(hosts) > 0 {
			t.linef(c, "  %s: %s", label, inert(allHosts(hosts)))
		}
	}
	list(red, "failed", u.GetFailed())
	list(brightRed, "unreachable", u.GetUnreachable())
	list(yellow, "stopped part way", u.GetStopped())
	list(yellow, "never started", u.GetNotStarted())
	for _, handler := range u.GetPendingHandlers() {
		list(yellow, "pending handler '"+inert(handler.GetName())+"'", handler.GetHosts())
	}
	switch {
	case u.GetResumeId() != "" && t.opts.Server != "":
		t.linef(cyan, "  to continue: drover resume %s --server %s", u.GetResumeId(), t.opts.Server)
	case u.GetResumeId() != "":
		t.linef(cyan, "  to continue: drover resume %s", u.GetResumeId())
	case u.GetNotResumable() != "":
		t.linef(plain, "  this run can't be resumed: %s", u.GetNotResumable())
	}
}

// inert is for text after the recap, since scripts take the last such heading for the recap's.
func inert(text string) string { return strings.ReplaceAll(text, "PLAY RECAP", `PLAY\x20RECAP`) }
