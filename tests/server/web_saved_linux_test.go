package server

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/tests/browser"
	"github.com/drover-project/drover/tests/proc"
)

const (
	hostile = `</textarea></pre>"><img src=x onerror=document.write(1)><script>document.write(1)</script>&amp;`
	// savedRules go on from the stage's own.
	savedRules = `  - {name: desk, certificate: client/desk*, actions: [launch], launch: [shop/restart, shop/deploy]}
  - {name: leads, certificate: client/*lead, actions: [approve], jobs: ["shop/*"]}
`
	formJobs = `jobs:
  restart:
    description: Restart the shop on some web servers
    playbook: restart.yml
    inventory: inventory
    inputs:
      reason: {type: text, pattern: "[^;]+", description: "Why, for the log"}
      times: {type: number, min: 1, max: 9, default: 2}
      drain: {type: boolean, default: no, description: Let open requests finish}
      size: {type: choice, choices: [1.10, large], default: 1.10}
      targets: {type: hosts, group: web, required: false}
      key: {type: secret, required: false}
  wipe: {playbook: restart.yml, inventory: inventory}
`
	planJobs = `jobs:
  deploy: {playbook: deploy.yml, inventory: 'h1,h2,h3,', approval: true, inputs: {port: {type: text, default: "443"}}}
`
	setPort = head + `    - name: Set the port
      copy: {content: "port = {{ port }}\n", dest: "{{ dir }}/{{ inventory_hostname }}.port"}
    - {name: Migrate, command: echo migrate, when: inventory_hostname == 'h1'}
`
	typedSecret = "typed-in-the-page-7731"
)

// publish makes files the project's next commit, and gives that as the page shortens it.
func (s stage) publish(files ...string) string {
	commit := s.shop.push(append(files, "group_vars/all.yml", "dir: "+s.Path+"\n")...)
	s.Run(0, "drover projects sync shop")
	return commit[:10]
}

func (s stage) publishForm() string {
	return s.publish("drover.yml", formJobs, "restart.yml", restart, "inventory", "[web]\nh[1:10]\n[db]\nh11\n")
}

// linkIn waits for the notification of an event, and gives its link.
func (s stage) linkIn(event string) (link string) {
	s.T.Helper()
	pattern := regexp.MustCompile(`"url":"([^"]+)"[^}]*\},"timestamp":"[^"]+","type":"` + event + `"`)
	if !proc.Eventually(func() bool {
		s.hook.mu.Lock()
		defer s.hook.mu.Unlock()
		if all := pattern.FindAllStringSubmatch(s.hook.bodies, -1); all != nil {
			link = all[len(all)-1][1]
			s.hook.bodies = ""
		}
		return link != ""
	}) {
		s.T.Fatalf("no notification of %s had a link", event)
	}
	return link
}

// look checks that the page fits a phone and has made no element from text, and takes its pictures.
func look(t *testing.T, b *browser.Tab, name string) {
	t.Helper()
	b.Until(`!document.querySelector("main :is(img, script)")`)
	b.Resize(360, 900)
	b.Until(`[document.documentElement, ...document.querySelectorAll(".list .card")].every(e => e.scrollWidth <= e.clientWidth)`)
	b.Shoot(name + "-narrow")
	b.Resize(1280, 900)
	b.Shoot(name)
}

func fill(b *browser.Tab, input, text string) {
	b.Click("#input-" + input)
	browser.Eval[any](b, `document.activeElement.select()`)
	b.Press(kb.Backspace + text)
}

// send posts the page's form some times at once, with more fields in place of its own, and gives each answer's status and path.
func send(b *browser.Tab, times int, more string) []string {
	return browser.Eval[[]string](b, fmt.Sprintf(`Promise.all(Array.from({length: %d}, async () => {
		const form = document.querySelector("main form"), body = new URLSearchParams(new FormData(form));
		for (const [name, value] of new URLSearchParams(%q)) body.set(name, value);
		const answer = await fetch(form.action, {method: "POST", body});
		return answer.status + " " + new URL(answer.url).pathname + " " + (await answer.text()).match(/role="alert">([^<]*)|$/)[1];
	}))`, times, more))
}

func (s stage) jobsOf(savedJob string) int {
	return strings.Count(s.Run(0, "drover jobs list --json --saved-job "+savedJob), "\n")
}

func aLauncherFillsInAForm(t *testing.T, s stage, b *browser.Tab) {
	commit := s.publishForm()
	signIn(b, s.as("client", "desk"), "")
	b.See("header nav a", "^Jobs\nSaved jobs$")
	proc.Match(t, b.See(".project", `(?s)commit `+commit+`.*shop/restart.*Restart the shop.*no run`), "!wipe")
	b.Click(".project .button")
	b.See("#launch", `(?s)reason\s+Why, for the log.*Must match \[\^;\]\+.*from 1 to 9.*targets optional.*0 of 10 hosts`)
	look(t, b, "form")

	fill(b, "reason", "a;b")
	fill(b, "times", "12")
	fill(b, "key", typedSecret)
	b.Click("[value=true]")
	b.Click(".picker input")
	b.Press("h1" + kb.Enter)
	b.Click(".picker [value=pick]")
	b.Click("#go")
	b.See("#about-reason", `must match the pattern`)
	b.See("#about-times", `must be at most 9, not 12`)
	b.See("#about-key", `was not kept; type it again`)
	b.Until(`document.activeElement.id == "input-reason"`)
	kept := browser.Eval[string](b, `String(new URLSearchParams(new FormData(document.forms.launch))) + document.documentElement.outerHTML`)
	proc.Match(t, kept, `reason=a%3Bb&input.times=12&.*drain=true&input.size=1.10&.*targets=h1&optional.targets=h10&secret.key=<`, "!"+typedSecret)
	look(t, b, "form-bad")
	proc.Match(t, send(b, 1, "input.reason=a&input.times=&secret.key="+typedSecret)[0], `^400 .*nothing was launched`)
	if n := s.jobsOf("shop/restart"); n > 0 {
		t.Fatalf("bad inputs made %d jobs", n)
	}

	fill(b, "reason", "{{ 6 * 7 }}")
	fill(b, "times", "3")
	fill(b, "key", typedSecret)
	answers := send(b, 4, "")
	proc.Match(t, send(b, 1, "input.times=4")[0], `^409 .*has launched a job already`)
	b.Press(kb.Enter)
	b.See("#state", "succeeded")
	path := browser.Eval[string](b, "location.pathname")
	proc.Match(t, strings.Join(answers, "\n")+"\n", `\A(200 `+path+` .*\n){4}\z`)
	if n := s.jobsOf("shop/restart"); n != 1 {
		t.Errorf("one form made %d jobs", n)
	}
	proc.Match(t, s.Run(0, "drover jobs watch "+strings.TrimPrefix(path, "/jobs/")), `h10 \{\{ 6 \* 7 \}\} 4 True 1.10 \['h1', 'h10'\]`, `!h2`)
	b.See(".heading", `(?s)saved job shop/restart\s+commit `+commit+`.*targets\s+h1,h10.*key\s+secret, not kept\s+Launch again…$`)
	look(t, b, "launched")

	// The project moves on under an open form, and loses a host that the form has.
	b.Click("#again")
	b.Until(`document.forms.launch["input.reason"].value == "{{ 6 * 7 }}" && document.forms.launch["secret.key"].value == ""`)
	b.See("#about-key", `was not kept; type it again`)
	later := s.publish("inventory", "[web]\nh[1:9]\n", "drover.yml", strings.Replace(formJobs, "type: secret", "type: text", 1))
	fill(b, "key", typedSecret)
	b.Click("#go")
	b.See("#trouble", "has moved on to the commit "+later)
	proc.Match(t, browser.Eval[string](b, "document.documentElement.outerHTML")+s.server.Output(), "!"+typedSecret)
	fill(b, "key", "plain")
	b.Click("#go")
	b.See("#input-targets", `(?s)h10 \(no longer offered\).*"h10" is none`)
	b.Click(".picker [value=clear]")
	click := b.Aim("#go")
	click()
	click()
	b.See("#legend", "^9 hosts")
	b.See("#state", "succeeded")
	if n := s.jobsOf("shop/restart"); n != 2 {
		t.Errorf("a double click made %d jobs", n-1)
	}
	b.Go(s.url + "/saved")
	b.See(".last", `succeeded\s+9 ok`)
	look(t, b, "saved-launcher")
}

func nobodyLaunchesWithoutTheRight(t *testing.T, s stage, b *browser.Tab) {
	commit := s.publishForm()
	id := strings.TrimSpace(s.Run(0, "drover launch shop/restart -e reason=private -e key="+typedSecret+" --detach"))
	s.Run(0, "drover jobs watch "+id)
	made := s.countJobs()

	signIn(b, s.keeper, id)
	b.See("#state", "succeeded")
	b.See("#again, #resume, .inputs", "^$")
	b.Go(s.url + "/jobs/" + id + "/again")
	proc.Match(t, b.See("main", "may not see its inputs"), "!private")
	b.Go(s.url + "/saved")
	proc.Match(t, b.See(".project", "shop/wipe"), "!Launch")
	b.Click(".project a[href$=wipe]")
	b.See("#launch", "^No rule lets you launch this job.$")
	proc.Match(t, send(b, 1, "")[0], "^403 .*no rule of the server lets client/keeper")
	whole := browser.Eval[string](b, "document.forms.launch.commit.value")
	proc.Match(t, whole, "^"+commit)

	v, form := newVisitor(), url.Values{"key": {"k"}, "commit": {whole}, "next": {"/saved/shop/wipe"}}
	proc.Match(t, v.ask(http.MethodPost, s.url+"/saved/shop/wipe", form), "^401", `name="next" value="/saved/shop/wipe"`)
	v.spend(signInLink(s.as("client", "desk"), ""), "")
	proc.Match(t, v.get(s.url+"/saved/shop/wipe")+v.get(s.url+"/jobs/"+id+"/again"), "(?s)^404.*^404", "!restart.yml", "!private")
	proc.Match(t, v.ask(http.MethodPost, s.url+"/saved/shop/wipe", form), "^403", "!restart.yml")
	v.spend(signInLink(s.Dir, ""), "")
	proc.Match(t, v.ask(http.MethodPost, s.url+"/saved/shop/wipe", form, "Sec-Fetch-Site", "cross-site"), "^403")
	if s.countJobs() != made {
		t.Error("a refused form made a job")
	}
}

func aPlanIsReviewedAndApplied(t *testing.T, s stage, b *browser.Tab) {
	s.Write("h1.port", "port = 80\n", "h2.port", "port = 80\n", "h3.port", "port = 8080\r\n")
	s.publish("drover.yml", planJobs, "deploy.yml", setPort)
	launcher := s.as("client", "desk-lead")
	signIn(b, launcher, "")
	b.Go(s.url + "/saved/shop/deploy")
	b.Click("#go")
	b.Aim("#planned a")
	b.See("#legend", `4 would change`)
	look(t, b, "planned")
	b.Click("#planned a")
	b.See("#no-approval", "approved by someone other than who made it")
	b.See("#approve, #apply", "^$")
	digest := b.See("#digest", `^\w{64}$`)
	link := s.linkIn("approval")
	proc.Match(t, link, "^"+s.url+"/plans/"+digest+"$")
	post := func(as proc.Dir, path string) string {
		v := newVisitor()
		v.spend(signInLink(as, ""), "")
		return v.ask(http.MethodPost, path, nil)
	}
	proc.Match(t, post(launcher, link+"/approve"), "^403", `role="alert">this plan must be approved by someone other`)
	proc.Match(t, post(launcher, link+"/apply"), "^409", "has not been approved")
	proc.Match(t, post(s.as("client", "desk"), link+"/approve"), "^404", "!port = ")
	proc.Match(t, post(s.keeper, link+"/approve"), "^403", "!port = ")
	job := browser.Eval[string](b, `document.querySelector(".facts a").pathname`)
	proc.Match(t, post(s.Dir, s.url+strings.Replace(job, "jobs", "plans", 1)+"/approve"), "^400", "whole digest")

	signIn(b, s.as("client", "lead"), "")
	b.Click("nav [href='/plans']")
	b.See("tbody", `^needs approval\s+shop/deploy \w+\s+client/desk-lead.*Review and approve$`)
	look(t, b, "approvals")
	b.Click("tbody .button")
	b.See("main", `(?s)by client/desk-lead.*port\s+443.*expires .*2 changes and 1 unpredicted task, on 3 of 3 hosts`)
	b.See("#changes .on, #changes del", `^on 2 hosts h1 h2\s+-port = 80\s+on 1 host h3\s+-port = 8080\\r\s*$`)
	b.See("#unpredicted .change", `(?s)^Migrate.*h1\s+Because it can't be tried.*echo migrate`)
	look(t, b, "plan")
	b.Click("#approve")
	b.See(".standing", `(?s)Approved by client/lead.*for client/desk-lead to apply`)

	signIn(b, launcher, "")
	b.Go(s.url + "/saved")
	b.See("#open-plans .button", "Review and apply")
	b.See(".last", `3 would change\s+planned`)
	b.Click("#open-plans .button")
	b.Aim("#apply")
	answers := send(b, 3, "")
	b.Click("#applied") // The page finds it by itself.
	b.See("h1", `apply shop/deploy\s+succeeded`)
	proc.Match(t, strings.Join(answers, "\n")+"\n", `\A(200 `+browser.Eval[string](b, "location.pathname")+` .*\n){3}\z`)
	if got := s.Read("h3.port"); got != "port = 443\n" {
		t.Errorf("the host got %q", got)
	}

	s.publish("drover.yml", planJobs+"schedules: {often: {job: deploy, inputs: {port: '8443'}, cron: "+often+"}}\n")
	b.Go(s.linkIn("approval"))
	b.See("#approve", "^Approve and apply")
	b.Click("#approve")
	b.See(".heading", `(?s)^apply shop/deploy\s+succeeded.*by schedule shop/often.*port\s+8443`)
	s.publish("drover.yml", planJobs)
}

func aStoppedJobIsResumed(t *testing.T, s stage, b *browser.Tab) {
	s.publish("drover.yml", "jobs:\n  restart: {playbook: stop.yml, inventory: 'h1,', inputs: {why: {type: text, default: test}, key: {type: secret}}}\n",
		"stop.yml", head+"    - shell: echo first >> {{ dir }}/ran\n    - shell: echo second >> {{ dir }}/ran; sleep 600\n    - shell: echo third >> {{ dir }}/ran\n")
	signIn(b, s.as("client", "desk"), "")
	b.Click(".project .button")
	fill(b, "key", typedSecret+kb.Enter)
	until(s.Dir, "cat ran || true", "second")
	b.See("#again, #resume", "^$")
	b.Click("#cancel")
	b.Click("#really")
	b.Aim("#resume")
	look(t, b, "stopped")
	b.Click("#resume")
	b.See("#launch", `(?s)keeps its inputs\s+why\s+test\s+key`)
	look(t, b, "resume")
	b.Click("#go")
	b.See("#trouble", "key is secret, and was not kept")
	fill(b, "key", typedSecret+kb.Enter)
	b.See("#errors", "--unknown skip")
	b.Click("#resume")
	b.Click("[value=skip]")
	fill(b, "key", typedSecret)
	answers := send(b, 3, "")
	b.Click("#go")
	b.See("#state", "succeeded")
	proc.Match(t, strings.Join(answers, "\n")+"\n", `\A(200 `+browser.Eval[string](b, "location.pathname")+` .*\n){3}\z`)
	b.See("#resume", "^$")
	if got := s.Read("ran"); got != "first\nsecond\nthird\n" {
		t.Errorf("the tasks ran as %q", got)
	}
}

func savedMarkupStaysText(t *testing.T, s stage, b *browser.Tab) {
	marked := strings.NewReplacer("MARKUP", hostile).Replace
	literal := regexp.QuoteMeta(hostile)
	s.publish("drover.yml", marked(`jobs:
  deploy:
    description: 'MARKUP'
    playbook: deploy.yml
    inventory: 'h1,'
    approval: true
    inputs:
      line: {type: text, default: 'MARKUP', description: 'MARKUP'}
      lines: {type: text, default: "\n</textarea>\n\u202etwo"}
      pick: {type: choice, choices: ['MARKUP'], default: 'MARKUP'}
      number: {type: number, default: 1}
      pasted: {type: text, required: false}
`), "deploy.yml", marked(head+`    - name: 'MARKUP'
      copy: {content: "{{ line }}{{ lines }}", dest: "{{ dir }}/marked"}
      loop: ['MARKUP']
    - command: "echo {{ pick | quote }}"
`))
	b.Go(s.url + "/saved/shop/deploy")
	b.See("main", "(?s)("+literal+".*){3}")
	fill(b, "number", "<img src=x>"+kb.Enter)
	b.See("#about-number", "<img src=x>")
	look(t, b, "form-markup")
	b.Click("#input-pasted")
	browser.Eval[any](b, `(data => {
		data.setData("text", "one\ntwo");
		document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData: data}));
	})(new DataTransfer())`)
	fill(b, "number", "1"+kb.Enter)
	b.See(".inputs", `(?s)`+literal+`.*\n</textarea>\n\\u202etwo.*one\ntwo.*`+literal)
	b.Click("#planned a")
	b.See("#changes", `(?s)`+literal+`.*item=`+literal+`.*\+`+literal+`\n\+</textarea>\n\+\\u202etwo`)
	look(t, b, "plan-markup")

	s.shop.push("drover.yml", "'<img src=x>': 1\n")
	s.Run(1, "drover projects sync shop")
	b.Go(s.url + "/saved")
	b.See(".project", `(?s)last good commit.*<img src=x>.*`+literal)
	look(t, b, "saved-markup")
}

func driftIsShownForAThousandHosts(t *testing.T, s stage, b *browser.Tab) {
	const jobs = "jobs: {deploy: {playbook: deploy.yml, inventory: inventory}}\nschedules: {nightly: {job: deploy, check: true, cron: "
	s.Write("h1.size", "size = 9\n", "h2.size", "size = 9\n", "h3.size", hostile+"\n", "h4.size", "size = 4\n")
	s.publish("drover.yml", jobs+often+"}}\n", "inventory", "[web]\nh[1:5]\n[many]\nn[1:1000]\n", "deploy.yml", `- hosts: web
  gather_facts: false
  tasks:
    - {name: Try, fail: , when: inventory_hostname == 'h5'}
    - {name: Set the size, copy: {content: "size = 4\n", dest: "{{ dir }}/{{ inventory_hostname }}.size"}}
- {hosts: many, gather_facts: false, tasks: [{name: Tune, debug: , changed_when: true}]}
`)
	link := s.linkIn("drift")
	s.publish("drover.yml", jobs+"0 0 29 2 *}}\n")
	b.Go(link)
	b.See("h1, .tabs", `(?s)Drift from shop/deploy.*Drifted \(1003\).*Unknown \(1\).*Clean \(1\)`)
	b.See("tbody tr:nth-child(-n+5)", `(?s)^drifted\s+h1\s+shop/nightly\s+Set the size\s.*\d:\d\d.*h2.*h3.*n1\s.*n2\s`)
	look(t, b, "drift")
	b.Click("#narrow")
	b.Press("size h3")
	b.See("tbody .main", "^h3$")
	b.Until(`location.search == "?job=shop%2Fdeploy&filter=size+h3"`)
	b.Click("tbody tr:not([hidden]) .main a")
	b.See("main", `(?s)Drift of h3.*drifted since.*Set the size.*-`+regexp.QuoteMeta(hostile)+`\s+\+size = 4`)
	look(t, b, "drift-host")
	b.Go(link + "&show=changes")
	b.See(".change .on", `^on 2 hosts h1 h2\s+on 1 host h3\s+on 1000 hosts n1 n2 .*n12\s+and 988 more\s*$`)
	b.See(".change:first-child pre", `/<host>\.size`)
	look(t, b, "drift-diffs")
	b.Click(".tabs [href$=unknown]")
	b.See("tbody", `^unknown\s+h5\s+shop/nightly\s+.*failed`)
	look(t, b, "drift-unknown")
	b.Go(s.url + "/saved")
	b.See(".schedules", `(?s)shop/nightly 0 0 29 2 \* UTC check\s+next .*\d{4}.*last `)
	look(t, b, "saved")
	b.Click(".schedules a")
	b.See(".facts", "by schedule shop/nightly")
	b.Click("#again")
	b.See("#earlier", "That was only a check. This changes the hosts.")

	signIn(b, s.keeper, "")
	b.Click("nav [href='/drift']")
	b.See("tbody .main", "^h1\nh2$")
	b.Go(s.url + "/drift?host=h3")
	b.See("main", "No check that you may see")
	signIn(b, s.as("client", "desk"), "")
	b.Go(s.url + "/drift")
	b.See("#listing", "No check has told of a host that you may see")
}
