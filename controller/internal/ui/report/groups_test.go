package report

import (
	"fmt"
	"strings"
	"testing"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func ended() *eventsv1.Event {
	return &eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{}}}
}

func TestEqualDiffsAreShownOnceWithAllTheirHosts(t *testing.T) {
	for _, announced := range []int{50, 0} { // The free strategy can't say how many hosts will come.
		events := []*eventsv1.Event{started(announced)}
		for i := range 50 {
			host := fmt.Sprintf("web%02d", i)
			diff := &eventsv1.Diff{AfterHeader: "/srv/" + host + "/f", Before: []byte("old\n"), After: []byte("usual\n")}
			if i == 7 {
				diff.After = []byte("odd\n")
			}
			events = append(events, result(host, &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, Diffs: []*eventsv1.Diff{diff}}))
		}
		got := show(t, Options{}, append(events, ended())...)
		for _, want := range []string{"+usual\n", "+odd\n", "web48, web49 (49 hosts):\n--- before\n+++ after: /srv/<host>/f\n", "diff on web07:\n"} {
			if strings.Count(got, want) != 1 || strings.Index(got, want) > strings.Index(got, "PLAY RECAP") {
				t.Errorf("%q is not once before the recap in:\n%s", want, got)
			}
		}
	}
}

func TestEqualAnswersAreShownOnceAndOddOnesLast(t *testing.T) {
	events := []*eventsv1.Event{started(4)}
	for i, stdout := range []string{"6.1", "6.2", "6.2", "6.2"} {
		values := fmt.Appendf(nil, `{"rc":0,"stdout":%q,"delta":"0:00:00.00%d"}`, stdout, i)
		events = append(events, result(fmt.Sprint("h", i), &eventsv1.Result{Status: eventsv1.Status_STATUS_CHANGED, Values: values}))
	}
	got := show(t, Options{AdHoc: true, Group: true}, append(events, ended())...)
	if want := "h1, h2, h3 (3 hosts) | CHANGED | rc=0 >>\n6.2\nh0 | CHANGED | rc=0 >>\n6.1\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestFailuresThatDifferInANumberStayApart(t *testing.T) {
	events := []*eventsv1.Event{started(9)}
	for i, values := range []string{
		`{"msg":"status 404 from 192.0.2.1:80 at 10:00:01"}`, `{"msg":"status 404 from 192.0.2.17:80 at 10:00:02"}`,
		`{"msg":"status 503 from 192.0.2.3:80 at 10:00:01"}`,
		`{"msg":"failed","rc":127}`, `{"msg":"failed","rc":137}`, `{"msg":"failed","status":404}`, `{"msg":"failed","status":503}`,
		`{"msg":"failed","rc":22,"stdout":"404"}`, `{"msg":"failed","rc":22,"stdout":"503"}`,
	} {
		events = append(events, result(fmt.Sprint("h", i), &eventsv1.Result{Status: eventsv1.Status_STATUS_FAILED, Values: []byte(values)}))
	}
	got := show(t, Options{}, append(events, ended())...)
	if strings.Count(got, `: failed at "Work"`) != 8 || !strings.Contains(got, "  h0, h1: failed") {
		t.Error(got)
	}
}

func TestTheStepSummaryKeepsTokensWholeAndMarkupInert(t *testing.T) {
	if got := markdown("tok_a*b&c `` <img>"); got != "``` tok_a*b&c `` <img> ```" {
		t.Error(got)
	}
	if got := shorten(strings.Repeat("x ", summaryLength/2-4) + "tok_0123456789"); strings.Contains(got, "tok_") {
		t.Errorf("a part of a token is left: %s", got)
	}
}
