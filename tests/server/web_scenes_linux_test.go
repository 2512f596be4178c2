package server

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

// stage is a site with twelve hosts and some recorded jobs, which many scenes share.
type stage struct {
	*site
	jobs map[string]string // Ids, by the names that record gave them.
	// keeper's rule lets them see every job, but only the hosts h1 and h2.
	keeper proc.Dir
	// shop is the repository of a project, whose notifications go to hook.
	shop *gitHost
	hook *hook
}

// A scene starts signed in as the admin, and may leave the browser anywhere and as anybody.
type scene struct {
	name      string
	play      func(*testing.T, stage, *browser.Tab)
	inFirefox bool
}

var scenes = []scene{
	{"lists go by how each host did", listsGoByEachHost, true},
	{"hosts of later batches count", laterBatchesCount, true},
	{"causes stay apart", causesStayApart, false},
	{"batches share columns in order", batchesShareColumns, false},
	{"predictions differ from changes", predictionsDiffer, false},
	{"each diff is shown once", eachDiffOnce, false},
	{"a viewer sees only their hosts", aViewerSeesOnlyTheirHosts, false},
	{"searches find what is shown", searchesFindWhatIsShown, false},
	{"small screens show it all", smallScreensShowAll, false},
	{"a double click answers once", aDoubleClickAnswersOnce, true},
	{"a running task shows its last lines", aRunningTaskShowsItsLastLines, false},
	{"streamed output keeps a selection", streamedOutputKeepsASelection, true},
	{"links last", linksLast, true},
	{"back after signing out shows nothing", backAfterSigningOut, true},
	{"lists say when they are stale", listsSayWhenStale, false},
	{"a host that a job missed is checked", aMissedHostIsChecked, false},
}

// savedScenes need no recorded jobs.
var savedScenes = []scene{
	{"a launcher fills in a form", aLauncherFillsInAForm, false},
	{"nobody launches without the right", nobodyLaunchesWithoutTheRight, false},
	{"a plan is reviewed and applied", aPlanIsReviewedAndApplied, false},
	{"a stopped job is resumed", aStoppedJobIsResumed, false},
	{"markup in a project stays text", savedMarkupStaysText, false},
	{"drift is shown for a thousand hosts", driftIsShownForAThousandHosts, false},
}

const serialHead = "- hosts: all\n  gather_facts: false\n  serial: "

var stageFiles = []string{
	"fail.yml", head + "    - {name: Try, fail: , when: inventory_hostname == bad}\n    - {debug: , changed_when: inventory_hostname == 'h2'}\n",
	"rollout.yml", serialHead + `4
  max_fail_percentage: 25
  tasks:
    - {name: Upgrade, fail: , when: "inventory_hostname in ansible_play_batch[:2]"}
`,
	"causes.yml", head + `    - name: Fetch
      shell: "echo error {{ 404 if inventory_hostname == 'h1' else 503 }} on {{ inventory_hostname }} >&2; exit 22"
      when: inventory_hostname in ['h1', 'h2', 'h10']
    - name: Start
      shell: exit {{ 127 if inventory_hostname == 'h3' else 137 }}
      when: inventory_hostname in ['h3', 'h4']
    - name: Migrate
      shell: seq 500; [ {{ item }} = users ] || { echo no such table >&2; exit 3; }
      loop: [users, orders]
`,
	"batches.yml", serialHead + `1
  handlers:
    - {name: Restart, debug: }
  tasks:
    - {name: "Drain {{ inventory_hostname }} now", debug: , changed_when: true, notify: Restart}
    - block:
        - {name: Deploy, fail: , when: inventory_hostname == 'h2'}
        - {name: Verify, debug: }
      rescue:
        - {name: Roll back, debug: }
    - {name: Enable, debug: }
`,
	"predict.yml", head + `    - {name: Real, copy: {content: a, dest: "{{ dir }}/real"}}
    - {name: Dry, copy: {content: a, dest: "{{ dir }}/dry"}, check_mode: true}
- hosts: all
  gather_facts: false
  check_mode: true
  tasks:
    - {name: Dry play, copy: {content: a, dest: "{{ dir }}/dry"}}
    - {name: Forced, copy: {content: a, dest: "{{ dir }}/forced"}, check_mode: false}
`,
	"mixed.yml", head + `    - {name: All, debug: , changed_when: true, check_mode: "{{ true }}"}
    - {name: Some, debug: , changed_when: true, check_mode: "{{ inventory_hostname == 'h1' }}"}
`,
	"drift.yml", head + `    - name: Set the port
      copy: {content: "port = 443\n", dest: "{{ dir }}/{{ inventory_hostname }}.conf"}
`, "h1.conf", "port = 80\n", "h2.conf", "port = 80\n", "h3.conf", "port = 8080\n", "h10.conf", "port = 80\n",
	"Überprüfung.yml", head + `    - name: Value
      debug: {var: place}
      vars: {place: {path: 'C:\dir', word: Überprüfung}}
    - {name: Long, shell: "echo twice; seq 300; echo twice; seq 300"}
    - {name: Colours, command: "cat {{ dir }}/colours"}
`, "colours", "\x1b[38:5:196mred\x1b(B\x1b[m \x1b]8;;https://example.com\x1b\\link\x1b]8;;\a end\x1b[m\x0f\n",
	"gates.yml", serialHead + "1\n  tasks:\n    - {name: Gate, pause: {prompt: 'Go on with {{ inventory_hostname }}'}}\n",
	"talk.yml", head + `    - name: Talk
      shell: for n in 1 2 3; do echo said-$n; until [ -e {{ dir }}/{{ cue }}$n ]; do sleep 0.1; done; done
`,
}

// newEmptyStage has no recorded jobs.
func newEmptyStage(t *testing.T, start func(settings string) *rig) stage {
	s := stage{jobs: map[string]string{}, shop: newGitHost(t, "drover.yml", "jobs: {}\n"), hook: newHook(t)}
	s.site = newSiteOn(t, `host_check_interval: 1h
rules:
  - {name: keeper, certificate: client/keeper, actions: [view, hosts], jobs: ["*"], hosts: [h1, h2]}
`+savedRules+s.hook.settings+"projects:\n"+s.shop.project("shop", `, poll: "off"`), start)
	s.keeper = s.as("client", "keeper")
	return s
}

func newStage(t *testing.T) stage {
	s := newEmptyStage(t, func(settings string) *rig { return newRigOf(t, 12, settings, stageFiles...) })
	s.record("on h3", 2, "fail.yml -l h1,h2,h3 -e bad=h3")
	s.record("on h1", 2, "fail.yml -l h1,h2,h3 -e bad=h1")
	s.record("rollout", 2, "rollout.yml")
	s.record("causes", 2, "causes.yml -l h1,h2,h3,h4,h5,h10")
	s.record("batches", 0, "batches.yml -l h1,h2")
	s.record("predict", 0, "predict.yml -l h1")
	s.record("mixed", 0, "mixed.yml -l h1,h2")
	s.record("drift", 0, "drift.yml -l h1,h2,h3,h10 --check --diff")
	s.record("text", 0, "Überprüfung.yml -l h1 --stream")
	return s
}

func (s stage) record(name string, code int, args string) {
	client := s.Start(play + args)
	s.jobs[name] = client.Await(`^job (\w+) on `)
	client.Exits(code)
}

func (s stage) job(name string) string { return s.url + "/jobs/" + s.jobs[name] }

// in gives the stage with commands that report to a subtest.
func (s stage) in(t *testing.T) stage {
	rig, site := *s.rig, *s.site
	rig.T = t
	site.rig = &rig
	s.site = &site
	s.keeper.T = t
	s.shop.T = t
	return s
}

func TestThePageTellsOfEveryHost(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "chromium")
	s := newStage(t)
	all := slices.Concat(scenes, savedScenes)
	forFirefox := slices.DeleteFunc(slices.Clone(all), func(one scene) bool { return !one.inFirefox })
	t.Run("Firefox", func(t *testing.T) { s.perform(t, browser.OpenFirefox(t), forFirefox) })
	t.Run("Chromium", func(t *testing.T) { s.perform(t, browser.Open(t), all) })
}

func TestThePagesOfSavedJobsWorkOnPostgreSQL(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "chromium")
	s := newEmptyStage(t, func(settings string) *rig { return newClusterOf(t, 12, settings).replica() })
	s.perform(t, browser.Open(t), savedScenes)
}

func (s stage) perform(t *testing.T, b *browser.Tab, scenes []scene) {
	for _, scene := range scenes {
		t.Run(scene.name, func(t *testing.T) {
			s, b := s.in(t), b.For(t)
			if !strings.HasPrefix(browser.Eval[string](b, `document.getElementById("who")?.textContent`), "admin/") {
				signIn(b, s.Dir, "")
			}
			scene.play(t, s, b)
		})
	}
}
