package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

const (
	sayJob    = "jobs:\n  say: {playbook: say.yml, inventory: 'h1,'}\n"
	launchSay = "drover launch shop/say"
)

func saying(text string) string { return head + "    - debug: {msg: " + text + "}\n" }

func TestAProjectKeepsItsLastGoodCommit(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "drover.yml", sayJob, "say.yml", saying("first"))
	r := newRig(t, "projects:\n"+shop.project("shop", ", poll: 1s"))
	proc.Match(t, r.Run(0, launchSay), `"first"`)
	good := shop.push("say.yml", saying("second"))
	until(r.Dir, "drover projects", good)

	broken := shop.push("say.yml", saying("third"), "drover.yml", sayJob+"  new: {playbok: say.yml}\n")
	const why = `drover.yml:3:9: a job has no key "playbok"; did you mean "playbook"`
	proc.Match(t, r.Run(1, "drover projects sync shop"), `broken +`+good, broken, why)
	proc.Match(t, r.Run(0, launchSay), `"second"`, `last good commit, `+good, why)

	shop.down.Store(true)
	r.Run(1, "drover projects sync shop")
	made := r.countJobs()
	proc.Match(t, r.Run(1, launchSay), `no job of shop can be launched, since the repository .* can't be fetched: .*502`)
	if r.countJobs() != made {
		t.Error("a job was made")
	}
	r.reload("projects:\n" + shop.project("shop", ", poll: off, launch_when_unreachable: true"))
	proc.Match(t, r.Run(0, launchSay), `"second"`, `can't be fetched`)

	r.reload("projects:\n" + shop.project("shop", ", poll: off"))
	shop.down.Store(false)
	proc.Match(t, r.Run(0, launchSay), `"second"`, why)
	r.reload("projects:\n" + strings.Replace(shop.project("shop", ""), "main", "other", 1))
	proc.Match(t, r.Run(1, launchSay), `no branch or tag other`)
}

func TestALocalRepositoryThatOnlyItsOwnerMayReadIsFollowed(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "drover.yml", sayJob, "say.yml", saying("first"))
	others := proc.NewDir(t)
	others.Run(0, "git clone -q --bare --no-local "+shop.Path+" bare; ln -s bare link; chmod -R go= bare "+shop.Path)
	settings := "projects:\n"
	for name, git := range map[string]string{"shop": shop.Path, "bare": "file://" + others.Path + "/bare", "link": others.Path + "/link"} {
		settings += fmt.Sprintf("  - {name: %s, git: %q, poll: 1s, hosts: [h1], users: ['*']}\n", name, git)
	}
	r := newRig(t, settings)
	proc.Match(t, r.Run(0, launchSay), `"first"`)
	proc.Match(t, r.Run(0, "drover launch bare/say"), `"first"`)
	if os.Geteuid() == 0 {
		proc.Match(t, r.Run(1, "drover launch link/say"), `a link leads to .*/bare`)
	}

	shop.Run(0, "git checkout -q --orphan rewritten")
	until(r.Dir, "drover projects", shop.push("say.yml", saying(`"{{ lookup('file', '`+shop.Path+`/drover.yml') }}"`)))
	proc.Match(t, r.Run(2, launchSay), `!playbook: say.yml`)
	third := shop.push("say.yml", saying("third"))
	shop.Run(0, "git pack-refs --all")
	until(r.Dir, "drover projects", third)

	shop.Run(0, "mv .git away")
	proc.Match(t, r.Run(1, "drover projects sync shop"), `can't be fetched: fatal: '`+shop.Path+`' does not appear`)
	shop.Run(0, "mv away .git")
	proc.Match(t, r.Run(0, launchSay), `"third"`)
}

func TestOnlyASignedNewDeliveryFetchesAProject(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "drover.yml", sayJob, "say.yml", saying("first"))
	r := newRig(t, "projects:\n"+shop.project("shop", ", poll: off"))
	hook := r.server.Await(`"url": "(\S+)"`) + "/hooks/"
	deliver := func(project, secret, id string, want int) {
		t.Helper()
		const payload = `{"ref": "refs/heads/main"}`
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(payload))
		req, err := http.NewRequestWithContext(testkit.Context(t), http.MethodPost, hook+project, strings.NewReader(payload))
		proc.Must(t, err)
		req.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
		req.Header.Set("X-GitHub-Delivery", id)
		response, err := http.DefaultClient.Do(req)
		proc.Must(t, err)
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the delivery %q to %s, signed with %q: %s", id, project, secret, response.Status)
		}
	}
	r.Run(0, launchSay)
	deliver("shop", "", "1", http.StatusUnauthorized)
	r.Run(0, "echo hook-secret | drover secrets set shop/webhook")
	second := shop.push("say.yml", saying("second"))
	deliver("shop", "hook-secret", "1", http.StatusAccepted)
	until(r.Dir, "drover projects", second)

	shop.push("say.yml", saying("third"))
	deliver("shop", "hook-secret", "1", http.StatusConflict)
	deliver("shop", "wrong", "2", http.StatusUnauthorized)
	deliver("none", "hook-secret", "2", http.StatusUnauthorized)
	deliver("shop", "hook-secret", "", http.StatusBadRequest)
	proc.Match(t, r.Run(0, launchSay), `"second"`)
	if made := r.countJobs(); made != 2 {
		t.Errorf("two launches made %d jobs", made)
	}
}

func TestRequirementsAreInstalledWithinAJobsConfinement(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ansible-galaxy")
	role := newGitHost(t, "meta/main.yml", "dependencies: []\n", "tasks/main.yml", "- debug: {msg: from the role}\n")
	shop := newGitHost(t, "drover.yml", sayJob, "say.yml", "- {hosts: all, gather_facts: false, roles: [greet, acme.tools.inner]}\n",
		"requirements.yml", fmt.Sprintf("roles: [{name: greet, src: 'git+%s'}]\ncollections: [{name: ./tools, type: dir}]\n", role.url),
		"tools/galaxy.yml", "{namespace: acme, name: tools, version: 1.0.0, readme: README.md, authors: [acme]}\n",
		"tools/roles/inner/tasks/main.yml", "- debug: {msg: from the collection}\n")
	// A lab opens local addresses to a project's jobs, but not to its fetching.
	r := newRig(t, "projects:\n"+shop.project("shop", ", poll: off"))
	address := strings.TrimSuffix(strings.TrimPrefix(role.url, "http://"), "/.git")
	proc.Match(t, r.Run(1, launchSay), `requirements were not installed from requirements.yml`, `may not connect to `+address)
	r.reload("projects:\n" + shop.project("shop", ", poll: off, local_addresses: ['"+address+"']"))
	proc.Match(t, r.Run(0, launchSay), `from the role`, `from the collection`)
}

func TestReplicasLaunchTheSameCommit(t *testing.T) {
	shop := newGitHost(t, "drover.yml", sayJob, "say.yml", saying("first"))
	c := newCluster(t, "lease: 3s\nprojects:\n"+shop.project("shop", ", poll: off, launch_when_unreachable: true"))
	one, two := c.replica(), c.replica()
	second := shop.push("say.yml", saying("second"))
	one.Run(0, "drover projects sync shop")
	proc.Match(t, two.Run(0, "drover projects"), second)
	shop.down.Store(true)
	proc.Must(t, one.server.Process.Kill())
	proc.Match(t, two.Run(0, launchSay), `"second"`)
	shop.down.Store(false)
	third := shop.push()
	proc.Match(t, two.Run(0, "drover projects sync shop"), third)
}
