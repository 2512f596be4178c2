package projects

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/server/access"
)

// The signatures are the examples in GitHub's documentation, and in that of Standard Webhooks, which GitLab follows.
func TestVerify(t *testing.T) {
	const (
		gitHubSecret = "It's a Secret to Everybody"
		gitHub       = "X-GitHub-Delivery: 7|X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
		signingToken = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		messageID    = "msg_p5jXN8AQM9LWM0D4loKWxJek"
		signature    = "webhook-timestamp: 1614265330|webhook-signature: v1,b3RoZXI= v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
		gitLab       = signature + "|webhook-id: " + messageID
		payload      = `{"test": 2432232314}`
	)
	for name, c := range map[string]struct {
		secret, headers, payload string
		late                     time.Duration
		want                     string
	}{
		"GitHub":                   {secret: gitHubSecret, headers: gitHub, payload: "Hello, World!", want: "7"},
		"GitHub, another payload":  {secret: gitHubSecret, headers: gitHub, payload: "Hello, World?"},
		"GitHub, only SHA-1":       {secret: gitHubSecret, headers: "X-GitHub-Delivery: 7|X-Hub-Signature: sha1=00"},
		"GitLab":                   {secret: signingToken, headers: gitLab, payload: payload, want: messageID},
		"GitLab, with both":        {secret: signingToken, headers: gitLab + "|X-Gitlab-Token: old", payload: payload, want: messageID},
		"GitLab, another id":       {secret: signingToken, headers: signature + "|webhook-id: other", payload: payload},
		"GitLab, late":             {secret: signingToken, headers: gitLab, payload: payload, late: 6 * time.Minute},
		"GitLab, early":            {secret: signingToken, headers: gitLab, payload: payload, late: -6 * time.Minute},
		"GitLab's token":           {secret: "token", headers: "X-Gitlab-Token: token|Idempotency-Key: 8|X-Gitlab-Event-UUID: 9", want: "8"},
		"GitLab's token, older":    {secret: "token", headers: "X-Gitlab-Token: token|X-Gitlab-Event-UUID: 9", want: "9"},
		"GitLab's token, wrong":    {secret: "token", headers: "X-Gitlab-Token: toke|Idempotency-Key: 8"},
		"a project with no secret": {headers: gitLab, payload: payload},
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(c.headers, "|") {
			key, value, _ := strings.Cut(line, ": ")
			header.Add(key, value)
		}
		got, err := verify(header, strings.NewReader(c.payload), []byte(c.secret), time.Unix(1614265330, 0).Add(c.late))
		if (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestARepositorysAddress(t *testing.T) {
	for git, want := range map[string]string{
		"https://git.example.com/ops/shop.git": "",
		"git@git.example.com:ops/shop.git":     "",
		"/srv/git/shop.git":                    "",
		"file:///srv/git/shop.git":             "",
		"git@localhost:shop.git":               "127.0.0.1:22 [::1]:22",
		"git://127.0.0.1/shop":                 "127.0.0.1:9418",
		"http://[::1]:3000/shop":               "[::1]:3000",
		"http://git.example.com/shop":          "use https or ssh",
		"https://me:hunter2@git.example.com/a": "drover secrets set shop/git-token",
		"https://ghp_hunter2@github.com/a/b":   "drover secrets set shop/git-token",
		"shop":                                 "git must be",
		"":                                     "git must be",
		"--upload-pack=x":                      "git must be",
		"ext::sh -c x":                         "git must be",
	} {
		config := Config{Name: "shop", Git: git, Reach: access.Reach{Hosts: []string{"*"}, Users: []string{"*"}}}
		if err := config.Validate(nil); err != nil {
			if want == "" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", git, err)
			}
			continue
		}
		address, _ := config.address()
		if got := strings.Join(loopbacksOf(address), " "); got != want {
			t.Errorf("%q opens %q", git, got)
		}
	}
}
