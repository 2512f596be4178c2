package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// IsWaiting reports whether Awaited would name any host.
func (r *Reporter) IsWaiting(minimum time.Duration) bool {
	t := r.run
	t.mu.Lock()
	defer t.mu.Unlock()
	began := t.now().Add(-minimum)
	for _, of := range t.active {
		for _, a := range of.running {
			if !a.since.After(began) {
				return true
			}
		}
	}
	return false
}

// Awaited names the hosts that have been at a task for at least minimum, the longest first.
func (r *Reporter) Awaited(minimum time.Duration) []string {
	t := r.run
	t.mu.Lock()
	defer t.mu.Unlock()
	var waits []*attempt
	for _, of := range t.active {
		waits = slices.AppendSeq(waits, maps.Values(of.running))
	}
	slices.SortFunc(waits, longestFirst)
	var hosts []string
	for _, a := range waits {
		if t.now().Sub(a.since) >= minimum {
			hosts = append(hosts, a.host)
		}
	}
	return hosts
}

func longestFirst(a, b *attempt) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.host, b.host))
}

// Tails writes the last lines of running tasks for a terminal. They go to no log or report.
func (r *Reporter) Tails(tails []*eventsv1.Tail, moreHosts int) []byte {
	var text []byte
	line := func(format string, args ...any) {
		text = append(append(text, Safe(fmt.Sprintf(format, args...))...), '\n')
	}
	for _, tail := range tails {
		title := tail.GetHost()
		if to := tail.GetDelegatedTo(); to != "" {
			title += " -> " + to
		}
		if name := r.run.nameOf(tail.GetTask()); name != "" {
			title += ", " + name
		}
		switch {
		case tail.GetHidden() != "":
			line("--- %s: hidden, since %s", title, tail.GetHidden())
		case len(tail.GetStdout())+len(tail.GetStderr()) == 0:
			line("--- %s: has printed nothing", title)
		default:
			line("--- %s:", title)
		}
		for i, output := range [][]byte{tail.GetStdout(), tail.GetStderr()} {
			for printed := range strings.Lines(string(output)) {
				line("[%s%s] %s", tail.GetHost(), []string{"", " stderr"}[i], strings.TrimSuffix(printed, "\n"))
			}
		}
	}
	if len(tails) == 0 {
		line("--- no command is running on a host")
	}
	if moreHosts > 0 {
		line("--- and %d more", moreHosts)
	}
	return text
}

func (t *tracker) nameOf(id uint32) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if of := t.tasks[id]; of != nil {
		return of.GetName()
	}
	return ""
}
