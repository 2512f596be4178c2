package web

import (
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/tests/proc"
)

func TestAFormIsReadAsItWasShown(t *testing.T) {
	form, err := url.ParseQuery("key=k&input.emptied=&optional.unset=&secret.none=&secret.key=a,b&input.lines=a%0D%0Ab" +
		"&optional.hosts=&optional.hosts=h1&optional.hosts=h2&other.name=x")
	proc.Must(t, err)
	shown, secrets := readInputs(form)
	if !maps.Equal(shown, map[string]string{"emptied": "", "lines": "a\nb", "hosts": "h1,h2"}) || !maps.Equal(secrets, map[string]string{"key": "a,b"}) {
		t.Errorf("it gave %q and the secrets %q", shown, secrets)
	}
}

func TestADiffIsSplitByKindAndLosesNothing(t *testing.T) {
	got := splitDiff("--- before: a\n+++ after: a\n@@ -1 +1 @@\n--- a comment\n+++ b\n c")
	want := []diffPart{{"hunk", "--- before: a\n+++ after: a\n@@ -1 +1 @@\n"}, {"del", "--- a comment\n"}, {"ins", "+++ b\n"}, {"", " c"}}
	if !slices.Equal(got, want) {
		t.Errorf("it gave %q", got)
	}
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"--- before", "+++ after", "@@", "+", "-", " ", "é", "\n", "\n"}
	for range 500 {
		var diff, joined strings.Builder
		for range random.IntN(20) {
			diff.WriteString(pieces[random.IntN(len(pieces))])
		}
		for _, part := range splitDiff(diff.String()) {
			joined.WriteString(part.Text)
		}
		if joined.String() != diff.String() {
			t.Fatalf("%q became %q", diff.String(), joined.String())
		}
	}
}

func TestANotificationLinksToWhatItIsAbout(t *testing.T) {
	site, err := New(Options{Config: Config{URL: "https://drover.example.com"}})
	proc.Must(t, err)
	for path, m := range map[string]notify.Message{
		"/jobs/a":               {Event: notify.Failure, JobID: "a"},
		"/jobs/b":               {Event: notify.Recovery, JobID: "b"},
		"/saved":                {Event: notify.Failure, Schedule: "shop/nightly"},
		"/plans/d":              {Event: notify.Approval, JobID: "c", Plan: "d"},
		"/drift?job=shop%2Fall": {Event: notify.Drift, JobID: "e", SavedJob: "shop/all"},
	} {
		if got := site.NotificationURL(m); got != site.URL+path || nextPage(path) != path {
			t.Errorf("%s links to %s, which is %s after a sign-in", m.Event, got, nextPage(path))
		}
	}
}
