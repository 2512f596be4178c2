package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// listedHosts is how many of a change's hosts are named before the rest are folded away.
const listedHosts = 12

// change is what one task would do on some hosts, in a plan or as drift.
type change struct {
	Name, Action, Place, DelegatedTo string
	Item                             *string
	Hosts                            []string
	Diff                             []diffPart
	// Args stands in for a diff, and Unpredicted says why the task could not be tried.
	Args, Unpredicted string
	DiffCut           bool
}

// task is what planned and drifted tasks share.
type task interface {
	GetName() string
	GetAction() string
	GetPosition() *eventsv1.Position
	GetDelegatedTo() string
	GetDiff() string
}

func newChange(t task, item *string) change {
	return change{
		Name: t.GetName(), Action: t.GetAction(), Place: place(t.GetPosition()), DelegatedTo: t.GetDelegatedTo(),
		Item: item, Diff: splitDiff(t.GetDiff()),
	}
}

// hostList is some hosts in order, with those past the first few apart.
type hostList struct{ First, Rest []string }

func listHosts(hosts []string) hostList {
	sorted := slices.Clone(hosts)
	sortByName(sorted, func(host string) string { return host })
	shown := min(len(sorted), listedHosts)
	return hostList{sorted[:shown], sorted[shown:]}
}

func sortByName[T any](all []T, nameOf func(T) string) {
	keys := make(map[string]string, len(all))
	for _, one := range all {
		keys[nameOf(one)] = sortKey(nameOf(one))
	}
	slices.SortStableFunc(all, func(a, b T) int {
		return cmp.Or(strings.Compare(keys[nameOf(a)], keys[nameOf(b)]), strings.Compare(nameOf(a), nameOf(b)))
	})
}

// diffPart is some lines in a row that are of one kind: "hunk", which the headers are too, "ins", "del" or "".
type diffPart struct{ Kind, Text string }

// splitDiff takes one unified diff, or several in a row.
func splitDiff(diff string) (parts []diffPart) {
	lines := slices.Collect(strings.Lines(diff))
	start, end := 0, 0
	for i, line := range lines {
		end += len(line)
		if kind := kindOfLine(lines, i); i == len(lines)-1 || kind != kindOfLine(lines, i+1) {
			parts = append(parts, diffPart{kind, diff[start:end]})
			start = end
		}
	}
	return parts
}

func kindOfLine(lines []string, i int) string {
	starts := func(i int, prefix string) bool {
		return i >= 0 && i < len(lines) && strings.HasPrefix(lines[i], prefix)
	}
	isHeader := func(i int) bool { return starts(i, "--- before") && starts(i+1, "+++ after") }
	switch {
	case isHeader(i), isHeader(i - 1), starts(i, "@@"):
		return "hunk"
	case starts(i, "+"):
		return "ins"
	case starts(i, "-"):
		return "del"
	}
	return ""
}

// visible spells out the characters that a browser would hide or obey, since somebody approves what they read.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
