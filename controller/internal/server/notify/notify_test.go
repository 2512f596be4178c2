package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/server/standardwebhooks"
	"github.com/drover-project/drover/controller/internal/server/store"
)

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The values are the example that Standard Webhooks' own libraries test with.
func TestASignatureIsThatOfStandardWebhooks(t *testing.T) {
	key, err := Notification{KeyFile: fileWith(t, "\ufeffwhsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\r\n")}.key()
	got, _ := standardwebhooks.Sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", strings.NewReader(`{"test": 2432232314}`))
	if err != nil || got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestHostsNamesStayTextInSlack(t *testing.T) {
	hosts := []string{"<!channel>", "<https://example.com|here>", "@here", "www.example.com"}
	for range 5000 {
		hosts = append(hosts, strings.Repeat("&", 1000))
	}
	body := Notifications{{Format: formatSlack}}.Deliveries(Message{Event: Drift, SavedJob: "shop/site", Hosts: hosts})[0].Body
	var got struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	if err := json.Unmarshal(body, &got); err != nil || len(got.Blocks) != 2 {
		t.Fatalf("%v: %s", err, body)
	}
	marked, plain := got.Text+got.Blocks[0].Text.Text, got.Blocks[1].Text
	if strings.ContainsAny(marked, "<@") || strings.Contains(marked, "example") || !strings.Contains(marked, "5004 hosts") {
		t.Errorf("the text is %q", marked)
	}
	if plain.Type != "plain_text" || !strings.HasPrefix(plain.Text, "&lt;!channel&gt;, ") || len(plain.Text) > 3000 || len(body) > 20_000 {
		t.Errorf("the hosts are %+v", plain)
	}
}

func TestANotificationGetsOnlyItsJobsAndEvents(t *testing.T) {
	all := Notifications{{Name: "all"}, {Name: "shop", Jobs: []string{"shop/*"}}, {Name: "other", Jobs: []string{"shop/b"}},
		{Name: "drift", Events: []Event{Drift}}}
	var got []string
	for _, delivery := range all.Deliveries(Message{Event: Failure, SavedJob: "shop/a"}) {
		got = append(got, delivery.Notification)
	}
	if fmt.Sprint(got) != "[all shop]" {
		t.Errorf("got %v", got)
	}
}

func TestAFailureTellsNothingOfTheURLAndNoRedirectIsFollowed(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/s3cret/moved":
			http.Redirect(w, r, "/s3cret/here", http.StatusTemporaryRedirect)
		case "/s3cret/gone":
			w.WriteHeader(http.StatusGone)
		case "/s3cret/broken":
			http.Error(w, "s3cret", http.StatusBadGateway)
		case "/s3cret/cut":
			panic(http.ErrAbortHandler)
		}
	})
	plain, untrusted := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer untrusted.Close()
	for url, want := range map[string]string{
		plain.URL + "/s3cret/here":     "<nil>",
		plain.URL + "/s3cret/moved":    "redirects are not followed",
		plain.URL + "/s3cret/gone":     "410 Gone",
		plain.URL + "/s3cret/broken":   "502 Bad Gateway",
		plain.URL + "/s3cret/cut":      "no answer",
		untrusted.URL + "/s3cret/here": "not trusted",
		plain.URL + "/s3cret/%zz":      "must hold one https:// URL",
	} {
		sender := Sender{Notifications: Notifications{{Name: "ops", URLFile: fileWith(t, url+"\n")}}}
		got := fmt.Sprint(sender.send(t.Context(), "msg_1", store.Delivery{Notification: "ops"}))
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") || strings.Contains(got, "127.0.0.1") {
			t.Errorf("%s: %s", url, got)
		}
	}
}

func TestBadSettingsAreRefusedWithoutTheirSecrets(t *testing.T) {
	url, key := fileWith(t, "https://hooks.invalid/s3cret"), fileWith(t, "whsec_"+strings.Repeat("A", 32))
	for want, all := range map[string]Notifications{
		"<nil>":            {{Name: "a", URLFile: url, KeyFile: key, Jobs: []string{"*", "shop/*"}}, {Name: "b", URLFile: url, Format: "slack"}},
		"needs a key_file": {{Name: "a", URLFile: url}},
		"same name":        {{Name: "a", URLFile: url, KeyFile: key}, {Name: "a", URLFile: url, KeyFile: key}},
		"not a name":       {{URLFile: url, KeyFile: key}},
		"no event":         {{Name: "a", URLFile: url, KeyFile: key, Events: []Event{"failed"}}},
		"send nothing":     {{Name: "a", URLFile: url, KeyFile: key, Events: []Event{}}},
		"no saved job":     {{Name: "a", URLFile: url, KeyFile: key, Jobs: []string{"shop"}}},
		"must name a file": {{Name: "a", URLFile: "https://hooks.invalid/s3cret", KeyFile: key}},
		"one https:// URL": {{Name: "a", URLFile: fileWith(t, "http://hooks.invalid/s3cret"), KeyFile: key}},
		"bytes in base64":  {{Name: "a", URLFile: url, KeyFile: fileWith(t, "s3cret")}},
	} {
		got := fmt.Sprint(errors.Join(all.Validate([]string{"shop"}), all.CheckFiles()))
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("want %q: %s", want, got)
		}
	}
}
