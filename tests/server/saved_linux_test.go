package server

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

const (
	savedJobs = `jobs:
  restart:
    playbook: restart.yml
    inventory: inventory
    inputs:
      reason: {type: text, pattern: "[^;]+"}
      times: {type: number, min: 1, default: 2}
      drain: {type: boolean, default: no}
      size: {type: choice, choices: [1.10, large], default: 1.10}
      targets: {type: hosts, group: web, required: false}
  wipe: {playbook: restart.yml, inventory: inventory}
`
	restart = head + "    - ping:\n" +
		`    - debug: {msg: "{{ inventory_hostname }} {{ reason }} {{ times + 1 }} {{ drain is true }} {{ size }} {{ targets }}"}` + "\n"
	webHosts = "[web]\nh1\nh2\n[db]\nh3\n"
	deskRule = "rules:\n  - {name: desk, certificate: client/desk*, actions: [launch], launch: [shop/restart]}\n"
)

func newShop(t testing.TB) *gitHost {
	return newGitHost(t, "drover.yml", savedJobs, "restart.yml", restart, "inventory", webHosts)
}

func (r *rig) countJobs() int { return strings.Count(r.Run(0, "drover jobs list --json"), "\n") }

// savedCalls has a harmless call of each RPC for saved jobs.
func savedCalls(t *testing.T, c *client.Client) map[string]func() error {
	ctx, api := testkit.Context(t), c.SavedJobs()
	return map[string]func() error{
		"ListProjects": func() error { return first(c.Projects(ctx)) },
		"Launch":       func() error { return first(c.Launch(ctx, &controllerv1.LaunchRequest{SavedJob: "shop/wipe"})) },
		"SyncProject":  func() error { return first(api.SyncProject(ctx, &controllerv1.SyncProjectRequest{Project: "shop"})) },
		"ListSecrets":  func() error { return first(api.ListSecrets(ctx, &controllerv1.ListSecretsRequest{Project: "shop"})) },
		"SetSecret": func() error {
			return first(api.SetSecret(ctx, &controllerv1.SetSecretRequest{Project: "shop", Name: "vault", Value: []byte("y")}))
		},
		"DeleteSecret": func() error {
			return first(api.DeleteSecret(ctx, &controllerv1.DeleteSecretRequest{Project: "shop", Name: "vault"}))
		},
	}
}

func TestACallerWithOnlyLaunchRunsOneJobAndNothingElse(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	settings := "projects:\n" + shop.project("shop", "")
	r := newRig(t, settings+deskRule)
	desk := r.as("client", "desk")
	proc.Match(t, desk.Run(0, "drover launch"), `shop/restart`, `times \(number, at least 1, default "2"\)`, `!wipe`)
	proc.Match(t, desk.Run(0, `drover launch shop/restart -e 'reason={{ 6 * 7 }} a=b' -e targets=h2,h2 -e drain=yes`),
		`h2 \{\{ 6 \* 7 \}\} a=b 3 True 1.10 \['h2'\]`, `!h1`)
	own := strings.TrimSpace(desk.Run(0, "drover launch shop/restart -e reason=all --detach --request-key k"))
	proc.Match(t, desk.Run(0, "drover jobs watch "+own), `h1 all 3 False 1.10 \['h1', 'h2'\]`, `!\bh3\b`)
	proc.Match(t, desk.Run(0, "drover launch shop/restart -e reason=all --detach --request-key k"), own)
	proc.Match(t, desk.Run(1, "drover launch shop/restart -e reason=other --request-key k"), `that request key has made another job`)
	proc.Match(t, desk.Run(0, "drover launch --again "+own+" -e times=9"), `h1 all 10 `)
	proc.Match(t, desk.Run(0, "drover jobs show "+own), `input reason: +"all"`, `rule: +desk`, `revision: +\w{40}`)

	made := r.countJobs()
	for line, said := range map[string]string{
		"shop/wipe":                               `no rule of the server lets client/desk launch shop/wipe`,
		"shop/restart":                            `the input reason is required`,
		"shop/restart -e reason='a;b'":            `reason must match the pattern`,
		"shop/restart -e reason=a -e times=0":     `times must be at least 1`,
		"shop/restart -e reason=a -e size=1.1":    `size must be one of 1.10, large`,
		"shop/restart -e reason=a -e targets=h3":  `"h3" is none`,
		"shop/restart -e reason=a -e targets=all": `"all" is none`,
		"shop/restart -e ansible_user=x":          `has no input "ansible_user"`,
	} {
		proc.Match(t, desk.Run(1, "drover launch "+line), said)
	}
	proc.Match(t, desk.Run(1, "drover run all -m ping"), `no rule of the server lets client/desk submit jobs`)
	proc.Match(t, desk.Run(1, "drover jobs show --files got "+own), `get the files of a saved job`)
	if r.countJobs() != made {
		t.Error("a refused launch made a job")
	}

	others := strings.TrimSpace(r.Run(0, "drover launch shop/restart -e reason=admin --detach"))
	proc.Match(t, desk.Run(0, "drover jobs list --saved-job shop/restart"), own, "!"+others)
	proc.Match(t, r.Run(0, "drover jobs list --saved-job shop/wipe"), "!"+own)
	proc.Match(t, r.Run(1, "drover jobs list --saved-job wipe"), `is named PROJECT/JOB`)
	proc.Match(t, desk.Run(1, "drover launch --again "+others), `there is no job`)
	c := r.dial(r.mint("client/desk"))
	table := calls(testkit.Context(t), c, others, strings.Repeat("0", 64))
	methods := controllerv1.File_drover_controller_v1_saved_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		name := string(methods.Get(i).Name())
		table[name] = savedCalls(t, c)[name]
	}
	for name, call := range table {
		refused := slices.Contains([]codes.Code{codes.PermissionDenied, codes.NotFound}, status.Code(call()))
		if refused == slices.Contains([]string{"Join", "ListJobs", "GetOrigin", "ListProjects"}, name) {
			t.Errorf("%s is refused: %v", name, refused)
		}
	}

	r.reload(strings.Replace(settings, `"h*"`, "h1", 1) + deskRule)
	proc.Match(t, desk.Run(4, "drover launch shop/restart -e reason=narrow"), `h1 narrow`, `!h2 narrow`)
}

func TestInputsAreTakenAsAnsibleUsersTypeThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, "projects:\n"+newShop(t).project("shop", ""),
		"inputs.yml", "\ufeff---\r\nreason: '{{ 6 * 7 }}'\r\nsize: 1.10\r\ntargets: [h1, h2]\r\n",
		"broken.yml", "reason: [hunter2\n", "vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3132\n")
	for args, want := range map[string]string{
		`-e @inputs.yml -e times=4`:                              `h2 \{\{ 6 \* 7 \}\} 5 False 1.10 \['h1', 'h2'\]`,
		`-e '{"reason": "\ud83d\ude00 times=4", "drain": true}'`: `h1 😀 times=4 3 True`,
		`--extra-vars 'reason=it said code=4'`:                   `h1 it said code=4 3 `,
	} {
		proc.Match(t, r.Run(0, "drover launch shop/restart "+args), want)
	}
	made := r.countJobs()
	proc.Match(t, r.Run(2, "drover launch shop/restart -e 'reason=a times=4'"), `give times an -e of its own`)
	proc.Match(t, r.Run(2, "drover launch shop/restart -e @inputs.yml -e reason=b"), `reason is given twice`)
	proc.Match(t, r.Run(2, "drover launch shop/restart -e reason=a --limit h1"), `only a saved job's inputs can differ`)
	proc.Match(t, r.Run(2, "drover launch shop/restart -e reason=a -t some"), `only a saved job's inputs can differ`)
	proc.Match(t, r.Run(1, "drover launch shop/restart -e @broken.yml"), `broken.yml must be one mapping`, `!hunter2`)
	proc.Match(t, r.Run(1, "drover launch shop/restart -e @vault.yml"), `vault.yml is encrypted`)
	proc.Match(t, r.Run(1, `drover launch shop/restart -e '{"reason": {"a": 1}}'`), `reason must be one plain value`)
	if r.countJobs() != made {
		t.Error("a refused launch made a job")
	}
}

func TestAnInputIsNeverEvaluated(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "drover.yml", "jobs:\n  show: {playbook: show.yml, inventory: 'h1,', inputs: {text: {type: text}, sum: {type: text}}}\n",
		"show.j2", "in a file: {{ text }}", "show.yml", head+`
    - set_fact: {kept: "{{ text }}", kept_sum: "{{ sum }}"}
    - debug: {msg: "{{ item }} | {{ hostvars.h1.text }} | {{ lookup('template', 'show.j2') }} | {{ lookup('vars', 'text') }} | {{ near }}"}
      with_items: ["{{ kept }}"]
      vars: {near: "{{ text }}"}
    - {debug: {msg: evaluated}, when: "{{ sum }}", ignore_errors: true}
    - {debug: {msg: evaluated}, when: "{{ kept_sum }}", ignore_errors: true}
    - {debug: {var: "{{ sum }}"}, ignore_errors: true}
    - {assert: {that: "{{ [sum] }}"}, ignore_errors: true}
`)
	r := newRig(t, "projects:\n"+shop.project("shop", ""))
	proc.Match(t, r.Run(0, `drover launch shop/show -e 'text={{ 1111 * 3 }}' -e 'sum=1111 * 3 == 3333'`),
		`(\{\{ 1111 \* 3 \}\}.*){5}`, `ignored=4`, `!"evaluated"`, `![^=] 3333`)
}

func TestSecretsStayInTheirProjectAndAreNeverShown(t *testing.T) {
	t.Parallel()
	const password, inVault, typed, token = "vault-pass-8812", "in-the-vault-4471", "typed-at-launch-9035", "git-token-2290"
	const jobs = "jobs:\n  use: &use {playbook: use.yml, inventory: 'h1,', diff: true, inputs: {key: {type: secret}, dir: {type: text}}}\n" +
		"  plan: {<<: *use, approval: true}\n"
	shop := newGitHost(t, "drover.yml", jobs, "vault.yml", "held: "+inVault+"\n", "use.yml", head+`
    - include_vars: vault.yml
    - copy: {content: "{{ held }} {{ key }}\n", dest: "{{ dir }}/written"}
    - command: "echo {{ key }} {{ key | b64encode }}"
      register: echoed
    - debug: {var: echoed}
    - command: "test -e {{ dir }}/go"
`)
	shop.Run(0, "echo "+password+" > ../password && drover vault encrypt --vault-password-file ../password vault.yml")
	shop.push()
	shop.token.Store(new(token))
	r := newRig(t, "projects:\n"+shop.project("shop", "")+shop.project("blog", "")+
		"rules:\n  - {name: owner, certificate: client/owner, actions: [manage], projects: [blog]}\n")
	shown := r.Run(1, "drover projects sync shop")
	proc.Match(t, shown, `can't be fetched`, `git-token`)
	r.Run(0, "echo "+token+" | drover secrets set shop/git-token; printf '\\357\\273\\277%s\\r\\n' "+password+" | drover secrets set shop/vault.prod")
	owner := r.as("client", "owner")
	owner.Run(0, "echo "+token+" | drover secrets set blog/git-token")
	proc.Match(t, owner.Run(1, "drover secrets list shop"), `no rule of the server lets client/owner manage`)

	const inputs = " -e dir=$PWD -e key=" + typed
	proc.Match(t, r.Run(2, "drover launch blog/use"+inputs), `(?i)vault`, `!changed: `)
	proc.Match(t, r.Run(1, "drover launch shop/use -e dir=$PWD -e key=abc"), `too short`, `!abc`)
	shown += r.Run(0, "drover launch shop/plan --output json"+inputs)
	id := strings.TrimSpace(r.Run(0, "drover launch shop/use --detach"+inputs))
	shown += r.Run(2, "drover jobs watch -vvv "+id)
	if got := r.Read("written"); got != inVault+" "+typed+"\n" {
		t.Errorf("the host got %q", got)
	}
	proc.Match(t, r.Run(1, "drover resume "+id), `the input key is secret, and was not kept`)
	origin, err := r.dial(r.admin()).API.GetOrigin(testkit.Context(t), &controllerv1.GetOriginRequest{JobId: id})
	proc.Must(t, err)
	shown += origin.String() + r.Run(0, "drover jobs list --json; drover projects --json; drover secrets list shop") + r.server.Output()
	proc.Match(t, shown, `"secret_inputs":\["key"\]`, `vault\.prod`)
	for _, secret := range []string{password, inVault, typed, token} {
		proc.Match(t, shown, "!"+secret)
		r.Run(1, "grep -rl "+secret+" $DROVER_HOME")
	}
	r.Run(0, "drover secrets delete shop/vault.prod")
	r.Run(2, "drover launch shop/use"+inputs)
}

func TestSecretsDoNotPassToAnotherRepositoryOfTheSameName(t *testing.T) {
	const token = "git-token-2290"
	old := newGitHost(t, "drover.yml", sayJob, "say.yml", saying(`"{{ held | length }}"`), "group_vars/all.yml", "held: eleven-long\n")
	old.Run(0, "echo vault-pass-8812 > ../password && drover vault encrypt --vault-password-file ../password group_vars/all.yml")
	old.push()
	later := newGitHost(t, "drover.yml", sayJob, "say.yml", saying(`"{{ held | length }}"`), "group_vars/all.yml", old.Read("group_vars/all.yml"))
	later.token.Store(new(token))
	r := newCluster(t, "projects:\n"+old.project("shop", "")).replica()
	r.Run(0, "echo vault-pass-8812 | drover secrets set shop/vault; echo "+token+" | drover secrets set shop/git-token")
	proc.Match(t, r.Run(1, "echo vault-pass-8812 | drover secrets set shop/valut"), `did you mean "vault"`)
	proc.Match(t, r.Run(0, launchSay), `"msg": "?11`)

	r.reload("projects: []\n")
	proc.Match(t, r.Run(0, "drover secrets list shop"), `^vault .* not used: it was set for `+old.url)
	proc.Match(t, r.Run(1, "drover secrets list shpo"), `there is no project`)
	r.reload("projects:\n" + later.project("shop", ""))
	proc.Match(t, r.Run(1, launchSay), `the secret shop/git-token was set for another repository; set it again`)
	r.Run(0, "echo "+token+" | drover secrets set shop/git-token")
	proc.Match(t, r.Run(1, launchSay), `the secret shop/vault was set for another repository`)

	r.reload("projects: []\n")
	r.Run(0, "drover secrets delete shop/git-token")
	r.reload("projects:\n" + old.project("shop", ""))
	proc.Match(t, r.Run(0, launchSay), `"msg": "?11`)
}

func TestALaunchedJobIsResumedAtTheCommitThatMendsIt(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "site.yml", head+count+"    - command: 'false'\n",
		"drover.yml", "jobs:\n  restart: {playbook: site.yml, inventory: 'h1,', inputs: {dir: {type: text}, key: {type: secret}}}\n")
	r := newRig(t, "projects:\n"+shop.project("shop", "")+deskRule+
		"  - {name: both, certificate: client/desk, actions: [play], hosts: [h2], users: [nobody]}\n")
	desk := r.as("client", "desk")
	id := strings.TrimSpace(desk.Run(0, "drover launch shop/restart -e dir=$PWD -e key=long-enough --detach"))
	proc.Match(t, desk.Run(2, "drover jobs watch "+id), `drover resume .*`+id)

	replay := playRequest("/other.yml")
	replay.Spec.Origin = &controllerv1.Origin{}
	replay.Spec.Resume = &controllerv1.Resume{Id: id}
	if _, err := r.dial(r.mint("client/desk")).Submit(testkit.Context(t), replay); status.Code(err) != codes.InvalidArgument {
		t.Errorf("its journal under another playbook: %v", err)
	}
	latest := id
	for range 3 { // Each fails again.
		resume := &controllerv1.LaunchRequest{
			Resume: &controllerv1.Resume{Id: latest}, Inputs: map[string]string{"key": "long-enough"}, RequestKey: latest,
		}
		latest = retriesGetOneJob(t, r.dial(r.mint("client/desk")), func(ctx context.Context, c *client.Client) (*controllerv1.Job, error) {
			launched, err := c.Launch(ctx, resume)
			return launched.GetJob(), err
		})
	}
	shop.push("site.yml", head+count+"    - debug: {msg: mended}\n")
	r.Run(0, "drover projects sync shop")
	proc.Match(t, desk.Run(1, "drover resume "+id+" -e key=long-enough -e dir=/"), `a resumed job keeps its inputs`)
	proc.Match(t, desk.Run(0, "echo long-enough | drover resume "+id+" --input-file key=-"), `mended`)
	if got := r.Read("count"); got != "h1\n" {
		t.Errorf("the finished task ran as %q", got)
	}
}

func TestASavedJobWaitsForSomebodyElsesApproval(t *testing.T) {
	t.Parallel()
	write := func(text string) string {
		return head + `    - copy: {content: ` + text + `, dest: "{{ dir }}/written"}` + "\n"
	}
	shop := newGitHost(t, "site.yml", write("approved"),
		"drover.yml", "jobs:\n  restart: {playbook: site.yml, inventory: 'h1,', approval: true, inputs: {dir: {type: text}}}\n")
	r := newRig(t, "projects:\n"+shop.project("shop", "")+deskRule+`
  - {name: leads, certificate: client/desk-lead*, actions: [approve], jobs: ["shop/re*t"]}
  - {name: others, certificate: client/other, actions: [approve], jobs: ["shop/re*x"]}
`)
	desk, lead, other := r.as("client", "desk"), r.as("client", "desk-lead"), r.as("client", "other")
	own := digestIn(t, lead.Run(0, "drover launch shop/restart -e dir=$PWD"))
	proc.Match(t, lead.Run(1, "drover approve "+own), `someone other than who made it`)
	proc.Match(t, lead.Run(1, "drover apply "+own), `has not been approved`)

	launch := desk.Start("drover launch shop/restart -e dir=$PWD --apply")
	digest := launch.Await(`drover approve (\w{64})`)
	proc.Match(t, desk.Run(1, "drover approve "+digest), `no rule of the server lets`)
	proc.Match(t, other.Run(1, "drover approve "+digest), `there is no plan`)
	proc.Match(t, other.Run(0, "drover jobs list"), `!shop/restart`)
	shop.push("site.yml", write("later"))
	r.Run(0, "drover projects sync shop; test ! -e written")
	lead.Run(0, "drover approve "+digest)
	launch.Exits(0)
	if got := r.Read("written"); got != "approved" {
		t.Errorf("the host got %q", got)
	}
	proc.Match(t, lead.Run(0, "drover jobs list --saved-job shop/restart"), `client/desk +1 changed +apply shop/restart`)
}

func TestAHostOfADynamicInventoryIsCheckedByTheJob(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	shop.Write("inventory", "#!/bin/sh\necho '{\"web\": [\"h1\"], \"db\": [\"h2\"], \"_meta\": {\"hostvars\": {}}}'\n")
	shop.Run(0, "chmod +x inventory")
	shop.push()
	r := newRig(t, "projects:\n"+shop.project("shop", ""))
	proc.Match(t, r.Run(1, "drover launch shop/restart -e reason=x -e targets=h2"), `"h2" is none`, `!TASK`)
	proc.Match(t, r.Run(0, "drover launch shop/restart -e reason=x -e targets=h1"), `h1 x 3`)
}

func TestTheLabServesTheExampleProject(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	testkit.NeedProgram(t, "git")
	d := proc.NewDir(t)
	proc.Must(t, os.CopyFS(filepath.Join(d.Path, "shop"), os.DirFS(filepath.Join(testkit.Root(t), "examples/shop"))))
	d.Run(0, `sed -i "s|/tmp/drover-shop|$PWD|" shop/inventory; cd shop && drover check --strict`)
	d.Write("server.yml", deskRule)
	proc.Match(t, d.Run(0, `drover lab --hosts web1,web2,db1 --server-config server.yml --project shop -- sh -ec '
		drover launch shop/restart -e reason="out of memory" -e targets=web1; drover launch shop/deploy -e workers=8
		echo correct-horse | drover launch shop/rotate -e user=app --input-file password=-
		drover issue bob --role admin --out - | DROVER_HOME=bob drover init --from -
		digest=$(drover launch shop/deploy-reviewed | sed -n "s/^Digest: //p")
		DROVER_HOME=bob drover approve $digest; drover apply $digest'`),
		`restart on web1 now, because: out of memory`, `\+workers = 8`, `password of app`, `!correct-horse`)
	proc.Match(t, d.Read("web1/shop.conf"), `workers = 4`)
	d.Write("shop/drover.yml", "jobs:\n  a:\n    playbok: restart.yml\n")
	proc.Match(t, d.Run(4, "drover check shop/drover.yml"), `drover.yml:3:5`, `did you mean "playbook"`)
}

func TestATerminalAsksForMissingInputsAndHidesSecretOnes(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "say.yml", saying(`"{{ reason }} {{ key | length }}"`),
		"drover.yml", "jobs:\n  say: {playbook: say.yml, inventory: 'h1,', inputs: {reason: {type: text}, key: {type: secret}}}\n")
	r := newRig(t, "projects:\n"+shop.project("shop", ""))
	launch := r.StartOnTerminal(launchSay)
	launch.Await(`reason \(text\): `)
	launch.Type("because\r")
	launch.Await(`key \(secret\): `)
	launch.Type("hunter2-typed\r")
	proc.Match(t, launch.Exits(0), `because 13`, `!hunter2`)
}

func TestALauncherOnATerminalWhoMayNotAnswerPassesNoPrompt(t *testing.T) {
	t.Parallel()
	shop := newGitHost(t, "drover.yml", "jobs:\n  restart: {playbook: ask.yml, inventory: 'h1,'}\n",
		"ask.yml", head+"    - pause: {prompt: Sure}\n    - debug: {msg: went on}\n")
	r := newRig(t, "projects:\n"+shop.project("shop", "")+deskRule)
	proc.Match(t, r.as("client", "desk").StartOnTerminal("drover launch shop/restart").Exits(2), `lacks\s+the\s+action\s+answer`, `!went on`)
}
