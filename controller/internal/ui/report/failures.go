package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	listedFailures = 20
	summaryLength  = 500 // Of one failure's message.
)

// particulars matches what differs between hosts that failed alike: addresses, ports, times, ids.
var particulars = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d[\d.:]+\d`) })

// failures groups the hosts that a failure stopped by what stopped them.
type failures struct {
	groups map[string]*failureGroup
	items  map[string]*eventsv1.Result // Each host's first failed item in the loop that it is in.
	hosts  int
}

type failureGroup struct {
	order         int
	task, message string
	failure       *eventsv1.Failure
	unreachable   bool
	hosts         []string
}

func newFailures() *failures {
	return &failures{groups: map[string]*failureGroup{}, items: map[string]*eventsv1.Result{}}
}

func (f *failures) note(host string, of *task, r *eventsv1.Result) {
	if r.Item != nil {
		if failed(r) && f.items[host] == nil {
			f.items[host] = r
		}
		return
	}
	cause := cmp.Or(f.items[host], r)
	delete(f.items, host)
	if !failed(r) || r.GetIgnored() || r.GetRescued() {
		return
	}
	rc, message := gist(cause)
	alike := particulars().ReplaceAllString(withoutWord(message, host), "")
	key := fmt.Sprint(of.GetName(), of.GetPosition().GetLine(), cause.GetFailure().GetClass(), rc, alike)
	if f.groups[key] == nil {
		f.groups[key] = &failureGroup{
			order: len(f.groups), task: of.GetName(), message: message, failure: cause.GetFailure(),
			unreachable: r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE,
		}
	}
	f.groups[key].hosts = append(f.groups[key].hosts, host)
	f.hosts++
}

// withoutWord drops word from text wherever it is not part of a longer one.
func withoutWord(text, word string) string {
	parts := strings.Split(text, word)
	for i := range len(parts) - 1 {
		before, _ := utf8.DecodeLastRuneInString(parts[i])
		if after, _ := utf8.DecodeRuneInString(parts[i+1]); unicode.IsLetter(before) || unicode.IsLetter(after) {
			parts[i] += word
		}
	}
	return strings.Join(parts, "")
}

// Gist is a failure in a line or two.
func Gist(r *eventsv1.Result) string {
	_, message := gist(r)
	return message
}

// gist is a failure in short. For a command it adds the exit code and the last line of stderr.
func gist(r *eventsv1.Result) (rc, message string) {
	values := parseValues(r.GetValues())
	message = shorten(cmp.Or(r.GetFailure().GetMessage(), field(values, "msg")))
	if code, ok := values.Get("rc"); ok && code != 0 {
		rc = value.Str(code)
		message += " (rc=" + rc + ")"
	}
	if stderr := strings.TrimSpace(field(values, "stderr")); stderr != "" {
		message += "\n" + shorten(stderr[strings.LastIndexByte(stderr, '\n')+1:])
	}
	if r.Item != nil {
		message = "item " + shorten(r.GetItem()) + ": " + message
	}
	return rc, message
}

func shorten(text string) string {
	if len(text) <= summaryLength {
		return text
	}
	return strings.ToValidUTF8(text[:summaryLength], "") + "..."
}

// first gives the groups worth listing, the largest first.
func (f *failures) first() []*failureGroup {
	groups := make([]*failureGroup, 0, len(f.groups))
	for _, g := range f.groups {
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b *failureGroup) int { return cmp.Or(len(b.hosts)-len(a.hosts), a.order-b.order) })
	return groups[:min(len(groups), listedFailures)]
}

func (g *failureGroup) outcome() string {
	if g.unreachable {
		return fmt.Sprintf("%s at %q", unreachable(g.failure.GetClass()), g.task)
	}
	outcome := fmt.Sprintf("failed at %q", g.task)
	if at := problemOf(g.failure).pos; at.File != "" {
		outcome += " (" + at.String() + ")"
	}
	return outcome
}
