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

var (
	// particulars matches what differs between hosts that failed alike: their addresses, and the time.
	particulars = sync.OnceValue(func() *regexp.Regexp {
		const (
			address = `\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\[[\da-f:]*:[\da-f:]*:[\da-f:]*\](?::\d+)?`
			clock   = `\d\d:\d\d:\d\d(?:[.,]\d+)?`
		)
		return regexp.MustCompile(address + "|" + clock)
	})
	numbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d[\d.:]+\d`) })
)

// WithoutParticulars gives what hosts that failed alike have in common. It keeps the numbers that tell failures apart, such as 404 and 503.
// Those in Drover's own words for an unreachable host are only ports, waits and serials.
func WithoutParticulars(message, host string, unreachable bool) string {
	message = particulars().ReplaceAllString(WithoutHost(message, host), "")
	if unreachable {
		return numbers().ReplaceAllString(message, "")
	}
	return message
}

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
	message := Gist(cause)
	alike := WithoutParticulars(message, host, r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE)
	key := fmt.Sprint(of.GetName(), of.GetPosition().GetLine(), cause.GetFailure().GetClass(), alike)
	if f.groups[key] == nil {
		f.groups[key] = &failureGroup{
			order: len(f.groups), task: of.GetName(), message: message, failure: cause.GetFailure(),
			unreachable: r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE,
		}
	}
	f.groups[key].hosts = append(f.groups[key].hosts, host)
	f.hosts++
}

// WithoutHost takes a host's name out of a text.
func WithoutHost(text, host string) string { return replaceWord(text, host, "") }

// replaceWord replaces word wherever it is not part of a longer one.
func replaceWord(text, word, with string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	parts := strings.Split(text, word)
	for i := range len(parts) - 1 {
		before, _ := utf8.DecodeLastRuneInString(parts[i])
		after, _ := utf8.DecodeRuneInString(parts[i+1])
		if inWord(before) || inWord(after) {
			parts[i] += word
		} else {
			parts[i] += with
		}
	}
	return strings.Join(parts, "")
}

// Gist is a failure in a line or two. It adds a request's status, or a command's exit code and its last line of stderr or else stdout.
func Gist(r *eventsv1.Result) string {
	values := parseValues(r.GetValues())
	message := shorten(cmp.Or(r.GetFailure().GetMessage(), field(values, "msg")))
	if code, ok := values.Get("rc"); ok && code != 0 {
		message += " (rc=" + value.Str(code) + ")"
	}
	if status, ok := values.Value("status").(int); ok && !strings.Contains(message, value.Str(status)) {
		message += " (status=" + value.Str(status) + ")"
	}
	if said := cmp.Or(strings.TrimSpace(field(values, "stderr")), strings.TrimSpace(field(values, "stdout"))); said != "" {
		message += "\n" + shorten(said[strings.LastIndexByte(said, '\n')+1:])
	}
	if r.Item != nil {
		message = "item " + shorten(r.GetItem()) + ": " + message
	}
	return message
}

// shorten cuts between words, since a CI runner can mask a token only if it is whole.
func shorten(text string) string {
	if len(text) <= summaryLength {
		return text
	}
	kept := text[:summaryLength]
	if space := strings.LastIndexAny(kept, " \t\n"); space > 0 {
		kept = kept[:space]
	}
	return strings.ToValidUTF8(kept, "") + "..."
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
