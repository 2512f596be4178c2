package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

type recorder struct{ bytes.Buffer }

func (r *recorder) Print(text []byte)    { r.Write(text) }
func (r *recorder) PrintErr(text []byte) { r.Write(text) }

func started(hosts int) *eventsv1.Event {
	return &eventsv1.Event{Task: 1, Kind: &eventsv1.Event_TaskStarted{TaskStarted: &eventsv1.TaskStarted{Name: "Work", Hosts: uint32(hosts)}}}
}

func output(host, data string) *eventsv1.Event {
	return &eventsv1.Event{Host: host, Task: 1, Kind: &eventsv1.Event_Output{Output: &eventsv1.Output{Data: []byte(data)}}}
}

func result(host string, r *eventsv1.Result) *eventsv1.Event {
	return &eventsv1.Event{Host: host, Task: 1, Kind: &eventsv1.Event_Result{Result: r}}
}

func show(t rapid.TB, opts Options, events ...*eventsv1.Event) string {
	var out recorder
	r, err := New(&out, opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range events {
		r.Emit(e)
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func hostile() *rapid.Generator[string] {
	pieces := []string{"\n", "\r", "\r\n", "\x1b[2J", "\x00", "\xff", "\u009b", "\u2028", "\u00a0", "\u202e", " ", "\t", "::", "#", "##[", "é", "x", "ok: [forged]", "]]>", `"`}
	return rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(parts []string) string { return strings.Join(parts, "") })
}

func TestHostTextStaysInert(t *testing.T) {
	junit := filepath.Join(t.TempDir(), "report.xml")
	rapid.Check(t, func(t *rapid.T) {
		raw := hostile().Draw(t, "text")
		text := strings.ToValidUTF8(raw, "?")
		diffs := []*eventsv1.Diff{{Before: []byte("a\n" + raw), After: []byte("b\n" + raw), AfterHeader: text, Prepared: text}}
		events := []*eventsv1.Event{
			started(2), output("a", raw),
			{Kind: &eventsv1.Event_Notice{Notice: &eventsv1.Notice{Level: eventsv1.Level_LEVEL_WARNING, Text: text}}},
			result("a", &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, Item: &text, Diffs: diffs}),
			result("b", &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED, Failure: &eventsv1.Failure{Message: text, Hint: text, Trace: text}}),
			{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{}}},
		}
		for line := range strings.SplitSeq(show(t, Options{Verbosity: 3, DiffContext: 3, JUnitFile: junit}, events...), "\n") {
			if strings.HasPrefix(line, "ok: ") || strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") ||
				!utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
				t.Fatalf("the line %q is not inert", line)
			}
		}
		lines := slices.Collect(strings.Lines(show(t, Options{JSON: true}, events...)))
		if len(lines) != len(events) || slices.ContainsFunc(lines, func(l string) bool { return !json.Valid([]byte(l)) || strings.Contains(l, "##[") }) {
			t.Fatalf("not one inert JSON object an event: %q", lines)
		}
		if written, _ := os.ReadFile(junit); xml.Unmarshal(written, new(struct{})) != nil {
			t.Fatalf("not XML: %q", written)
		}
	})
}

func TestLiveLinesDoNotDependOnChunks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostile().Draw(t, "start") + strings.Repeat("é", rapid.SampledFrom([]int{0, maxLine / 2, maxLine + 1}).Draw(t, "long")) + hostile().Draw(t, "end")
		events := []*eventsv1.Event{}
		for rest := text; rest != ""; {
			n := rapid.IntRange(max(1, len(rest)/8), len(rest)).Draw(t, "chunk")
			events, rest = append(events, output("a", rest[:n]), output("b", "other\n")), rest[n:]
		}
		if got, want := strings.ReplaceAll(show(t, Options{}, events...), "[b] other\n", ""), show(t, Options{}, output("a", text)); got != want {
			t.Fatalf("in chunks: %q\nwhole: %q", got, want)
		}
	})
}

func TestLineEnds(t *testing.T) {
	got := show(t, Options{}, output("a", "one\r\n\r\ntwo\n\n10%\r20%\rlast"))
	if want := "[a] one\n[a] \n[a] two\n[a] \n[a] 10%\n[a] 20%\n[a] last\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnreachableHostsAreGroupedWhateverTheirAddresses(t *testing.T) {
	events := []*eventsv1.Event{started(30)}
	for i := range 30 {
		failure := &eventsv1.Failure{Class: eventsv1.FailureClass_FAILURE_CLASS_IDENTITY, Message: fmt.Sprintf("web%02d at 192.0.2.%d:7411 is revoked", i, i)}
		events = append(events, result(fmt.Sprintf("web%02d", i), &eventsv1.Result{Status: eventsv1.Status_STATUS_UNREACHABLE, Failure: failure}))
	}
	got := show(t, Options{}, append(events, &eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{}}})...)
	if !strings.Contains(got, `web09 and 20 more: unreachable (identity, not retried) at "Work"`) {
		t.Error(got)
	}
}

func TestStatusNamesTheLongestWaitsAndTransfers(t *testing.T) {
	r, _ := New(&recorder{}, Options{})
	now := time.Now()
	r.run.now = func() time.Time { return now }
	r.Emit(started(7))
	for i := range 6 {
		r.Emit(&eventsv1.Event{Host: fmt.Sprint("h", i), Task: 1, Kind: &eventsv1.Event_HostStarted{}})
		now = now.Add(time.Second)
	}
	r.Emit(result("h0", &eventsv1.Result{Status: eventsv1.Status_STATUS_OK}))
	r.Emit(&eventsv1.Event{Host: "h1", Task: 1, Kind: &eventsv1.Event_Progress{Progress: &eventsv1.Progress{Label: "a.iso", Done: 1 << 29, Total: 2 << 30}}})
	got := r.Status(time.Second)
	if len(got) != 6 || got[0] != "... Work: 1 of 7 hosts done" || got[1] != "...   waiting for h1 (5s, a.iso: 512.0 MiB of 2.0 GiB, 25%)" || got[5] != "...   and 1 more" {
		t.Errorf("%q", got)
	}
	if got := r.Status(time.Minute); got != nil {
		t.Errorf("a quick task has the status %q", got)
	}
}

func TestStatusDoesNotWaitForAnIncludeThatHasLoaded(t *testing.T) {
	r, _ := New(&recorder{}, Options{})
	r.Emit(started(2))
	for _, host := range []string{"a", "b"} {
		r.Emit(&eventsv1.Event{Host: host, Task: 1, Kind: &eventsv1.Event_HostStarted{}})
	}
	for range 2 { // As in a loop.
		r.Emit(&eventsv1.Event{Task: 1, Kind: &eventsv1.Event_Included{Included: &eventsv1.Included{Hosts: []string{"a"}}}})
	}
	if got := r.Status(0); len(got) != 2 || got[0] != "... Work: 1 of 2 hosts done" || !strings.Contains(got[1], "waiting for b") {
		t.Errorf("%q", got)
	}
}

func BenchmarkOneTaskOnTenThousandHosts(b *testing.B) {
	events := []*eventsv1.Event{started(10_000)}
	for i := range 10_000 {
		host := fmt.Sprint("host", i)
		events = append(events, &eventsv1.Event{Host: host, Task: 1, Kind: &eventsv1.Event_HostStarted{}}, output(host, "a line of output\n"),
			result(host, &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, User: "root"}))
	}
	for b.Loop() {
		show(b, Options{Color: true}, events...)
	}
}
