package report

import (
	"maps"
	"slices"
	"strings"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// maxHeldDiffs is how many bytes of distinct diffs wait for the rest of their hosts.
	maxHeldDiffs = 16 << 20
	// anyHost stands in a shared diff's paths where each host has its own name.
	anyHost = "<host>"
)

// heldDiffs keeps each distinct diff of a task until all its hosts have answered.
type heldDiffs struct {
	byTask map[*task]*taskDiffs
	size   int
}

type taskDiffs struct {
	byText map[string]*diffGroup
	groups []*diffGroup
}

type diffGroup struct {
	text  string
	hosts []string
}

func (t *text) noteDiffs(host string, of *task, diffs []*eventsv1.Diff) {
	for _, d := range diffs {
		unified := Unified(d, t.opts.DiffContext)
		switch {
		case unified == "":
		case of.GetHosts() == 1:
			t.under(of)
			t.diff(unified)
		default:
			t.diffs.add(host, of, unified)
		}
	}
	if t.diffs.size > maxHeldDiffs {
		t.showAllDiffs()
	}
}

func (h *heldDiffs) add(host string, of *task, unified string) {
	held := h.byTask[of]
	if held == nil {
		held = &taskDiffs{byText: map[string]*diffGroup{}}
		h.byTask[of] = held
	}
	shared := WithAnyHost(unified, host)
	group := held.byText[shared]
	if group == nil {
		group = &diffGroup{text: unified}
		held.byText[shared] = group
		held.groups = append(held.groups, group)
		h.size += len(shared)
	} else if group.text != unified {
		group.text = shared
	}
	group.hosts = append(group.hosts, host)
}

// WithAnyHost takes the host's name out of the two lines that name the files.
func WithAnyHost(unified, host string) string {
	headers, hunks, found := strings.Cut(unified, "\n@@")
	if !found {
		return unified
	}
	return AnyHostIn(headers, host) + "\n@@" + hunks
}

// AnyHostIn takes the host's name out of a text.
func AnyHostIn(text, host string) string { return replaceWord(text, host, anyHost) }

func (t *text) showDiffs(of *task) {
	held := t.diffs.byTask[of]
	if held == nil {
		return
	}
	t.under(of)
	for _, group := range held.groups {
		t.line(plain, "diff on "+allHosts(group.hosts)+":")
		t.diff(group.text)
	}
	for shared := range held.byText {
		t.diffs.size -= len(shared)
	}
	delete(t.diffs.byTask, of)
}

func (t *text) showAllDiffs() {
	for _, of := range slices.SortedFunc(maps.Keys(t.diffs.byTask), func(a, b *task) int { return int(a.id) - int(b.id) }) {
		t.showDiffs(of)
	}
}
