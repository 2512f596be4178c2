package report

import (
	"cmp"
	"maps"
	"slices"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// answer is a result of `drover run --group`, and the hosts that gave the same.
type answer struct {
	result *eventsv1.Result
	hosts  []string
}

// noteAnswer takes two results for equal if they would be printed alike.
func (t *text) noteAnswer(host string, r *eventsv1.Result) {
	printed := text{opts: t.opts, explained: map[string]bool{}}
	printed.adHocResult("", r, false)
	key := string(printed.buf)
	if r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE {
		key = WithoutParticulars(key, host, true)
	}
	if t.answers[key] == nil {
		t.answers[key] = &answer{result: r}
	}
	t.answers[key].hosts = append(t.answers[key].hosts, host)
}

// showAnswers puts the odd hosts last, where the reader's eye is.
func (t *text) showAnswers() {
	answers := slices.SortedFunc(maps.Values(t.answers), func(a, b *answer) int {
		return cmp.Or(
			cmp.Compare(len(b.hosts), len(a.hosts)),
			cmp.Compare(a.result.GetStatus(), b.result.GetStatus()),
			cmp.Compare(slices.Min(a.hosts), slices.Min(b.hosts)),
		)
	})
	for _, each := range answers {
		t.adHocResult(allHosts(each.hosts), each.result, false)
	}
	clear(t.answers)
}
