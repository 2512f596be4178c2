package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// listedHosts is how many names a list of hosts gives before it counts the rest.
const listedHosts = 10

func (t *text) runEnded(end *eventsv1.RunEnded) {
	t.showHeld()
	switch {
	case t.opts.AdHoc:
		if t.failures.hosts > 1 {
			t.toStderr(t.summary)
		}
	case !end.GetNoRecap():
		t.section("PLAY RECAP")
		for _, host := range end.GetRecap() {
			t.recapLine(host)
		}
		t.line(plain, "")
		if t.opts.CustomStats {
			t.customStats(parseValues(end.GetCustomStats()))
		}
		t.dryRun()
		t.showAfterRecap()
		t.summary()
	}
	t.unfinished(end.GetUnfinished())
	for _, g := range t.failures.first() {
		t.opts.CI.annotate(&t.page, g.task+" on "+HostList(g.hosts), g.message, g.failure.GetPosition())
	}
	if end.GetCancelled() {
		t.toStderr(func() { t.line(red, "[ERROR]: the run was cancelled") })
	}
}

// HostList sorts hosts, and names the first few.
func HostList(hosts []string) string {
	slices.Sort(hosts)
	if more := len(hosts) - listedHosts; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:listedHosts], ", "), more)
	}
	return strings.Join(hosts, ", ")
}

// allHosts names every host once, and their number if there are several.
func allHosts(hosts []string) string {
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)
	if len(hosts) == 1 {
		return hosts[0]
	}
	return fmt.Sprintf("%s (%d hosts)", strings.Join(hosts, ", "), len(hosts))
}

type count struct {
	name string
	n    uint32
	c    color
}

func counts(h *eventsv1.HostRecap) []count {
	return []count{
		{"ok", h.GetOk(), green}, {"changed", h.GetChanged(), yellow}, {"unreachable", h.GetUnreachable(), brightRed},
		{"failed", h.GetFailed(), red}, {"skipped", h.GetSkipped(), cyan}, {"rescued", h.GetRescued(), green},
		{"ignored", h.GetIgnored(), purple},
	}
}

func (t *text) recapLine(h *eventsv1.HostRecap) {
	c := green
	if h.GetFailed()+h.GetUnreachable() > 0 {
		c = red
	} else if h.GetChanged() > 0 {
		c = yellow
	}
	t.span(c, h.GetHost())
	t.span(plain, strings.Repeat(" ", max(0, 26-utf8.RuneCountInString(h.GetHost())))+" :")
	for _, count := range counts(h) {
		if count.n == 0 {
			count.c = plain
		}
		t.span(plain, " ")
		t.span(count.c, fmt.Sprintf("%s=%-4d", count.name, count.n))
	}
	t.line(plain, "")
}

func (t *text) customStats(stats *value.Dict) {
	if stats.Len() == 0 {
		return
	}
	t.section("CUSTOM STATS:")
	for name, gathered := range stats.All() {
		dumped, _ := value.JSON{SortKeys: true}.Append(nil, gathered)
		if name == "_run" {
			name = "RUN"
		}
		t.linef(plain, "\t%s: %s", name, dumped)
	}
	t.line(plain, "")
}

func (t *text) summary() {
	if t.failures.hosts == 0 {
		return
	}
	t.section("FAILURES")
	for _, g := range t.failures.first() {
		t.linef(red, "  %s: %s", HostList(g.hosts), inert(g.outcome()))
		t.lines(plain, "    | ", "    | ", inert(g.message))
		if hint := g.failure.GetHint(); hint != "" {
			t.lines(cyan, "    hint: ", "    | ", inert(hint))
		}
	}
	if more := len(t.failures.groups) - listedFailures; more > 0 {
		t.linef(red, "  and %d more kinds of failure, shown above", more)
	}
}
