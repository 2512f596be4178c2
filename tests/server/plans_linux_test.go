package server

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

func digestIn(t *testing.T, shown string) string {
	t.Helper()
	found := regexp.MustCompile(`Digest: (\w{64})`).FindStringSubmatch(shown)
	if found == nil {
		t.Fatalf("there is no digest in:\n%s", shown)
	}
	return found[1]
}

const planRules = `rules:
  - {name: pipeline, certificate: "ci/*", actions: [plan], hosts: ["h*"], users: ["*"]}
  - {name: lead, certificate: client/lead, actions: [approve], jobs: [pipeline]}
  - {name: narrow, certificate: client/narrow, actions: [approve], jobs: [pipeline], hosts: [h1]}
  - {name: earlier, certificate: client/earlier, actions: [play, run, view, cancel, answer], jobs: ["*"], hosts: ["*"], users: ["*"]}
`

func TestAnApprovedPlanIsAppliedOnce(t *testing.T) {
	files := []string{
		"site/site.yml", head + `    - include_tasks: {file: "{{ playbook_dir }}/tasks.yml", apply: {vars: {at: "{{ dir }}"}}}` + "\n" + count,
		"site/tasks.yml", `- template: {src: conf.j2, dest: "{{ at }}/{{ inventory_hostname }}.conf"}`,
		"site/conf.j2", "drawn {{ 1000000000 | random }} {{ lookup('file', 'word') }}\n", "site/word", "planned",
	}
	const makePlan = "cd site && drover plan site.yml --enrolled -e dir=$OLDPWD "
	approves := func(t *testing.T, r *rig, backUp, restore string) {
		ci, lead := r.as("ci", "deploy"), r.as("client", "lead")
		proc.Match(t, ci.Run(1, "drover play site/site.yml"), `no rule of the server lets`)
		other := digestIn(t, ci.Run(0, makePlan))
		shown := ci.Run(0, makePlan+"-o ../site.plan")
		digest := digestIn(t, shown)
		r.Run(0, "test ! -e count -a ! -e h1.conf && rm -r site/word")
		proc.Match(t, ci.Run(1, "drover apply site.plan"), `has not been approved`)
		for _, d := range []proc.Dir{ci, r.as("client", "earlier"), r.as("client", "narrow")} {
			proc.Match(t, d.Run(1, "drover approve site.plan"), `no rule of the server lets`)
		}
		proc.Match(t, lead.Run(0, "drover apply --show "+digest), `\+drawn \d+ planned`, `!Approved by`, `!/client/`)
		proc.Match(t, lead.Run(0, "drover approve "+digest), `Approved by: client/lead`)
		proc.Match(t, ci.Run(1, "drover apply "+other), `has not been approved`)
		proc.Match(t, lead.Run(1, "drover apply "+digest), `for ci/deploy to do`)

		r.Write("h2.conf", "by hand")
		proc.Match(t, ci.Run(2, "drover apply site.plan --request-key k"), `h2.conf has changed since the plan was made`)
		proc.Match(t, shown, `\+`+r.Read("h1.conf"))
		ci.Run(2, "drover apply site.plan --request-key k")
		proc.Match(t, ci.Run(1, "drover apply site.plan"), `applied already, by the job`)
		proc.Match(t, r.Read("count")+r.Read("h2.conf"), `\Ah1\nby hand\z`)

		r.Write("site/word", "again")
		proc.Match(t, r.Run(1, "drover approve "+digestIn(t, r.Run(0, makePlan+"--other-approver"))), `someone other than who made it`)
		late := digestIn(t, r.Run(0, makePlan+"--expires 1s"))
		proc.Match(t, r.Run(1, "sleep 1; drover approve "+late), `the plan expired`)
		retried := digestIn(t, r.Run(0, makePlan))
		r.Run(0, "drover approve "+retried)
		retriesGetOneJob(t, r.dial(r.admin()), func(ctx context.Context, c *client.Client) (*controllerv1.Job, error) {
			return c.Apply(ctx, &controllerv1.ApplyPlanRequest{Digest: retried, RequestKey: retried})
		})
		raced := digestIn(t, r.Run(0, makePlan))
		r.Run(0, "drover approve "+raced+" && "+backUp)
		appliesOnceInARace(t, r, raced)

		r.server.Signal(syscall.SIGTERM)
		r.server.Exits(0)
		r.Run(0, restore)
		r.start()
		proc.Match(t, r.Run(1, "drover apply "+raced), `has not been approved`)
	}
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		approves(t, newRig(t, planRules, files...), "drover serve backup copy.db", "rm $DROVER_HOME/server/drover.db*; cp copy.db $DROVER_HOME/server/drover.db")
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		c := newCluster(t, planRules, files...)
		approves(t, c.replica(), c.db.Program("pg_dump")+` --clean -f dump "$DROVER_DATABASE_URL"`,
			c.db.Program("psql")+` -Xq -v ON_ERROR_STOP=1 -f dump "$DROVER_DATABASE_URL"`)
	})
}

func appliesOnceInARace(t *testing.T, r *rig, digest string) {
	ctx, c := testkit.Context(t), r.dial(r.admin())
	var callers sync.WaitGroup
	var made atomic.Int32
	for range 8 {
		callers.Go(func() {
			job, err := c.Apply(ctx, &controllerv1.ApplyPlanRequest{Digest: digest})
			if err == nil {
				made.Add(1)
				_, _, err = follow(ctx, c, job.GetId())
			}
			if err != nil && !strings.Contains(err.Error(), "applied already") {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if made.Load() != 1 {
		t.Errorf("%d jobs apply the plan", made.Load())
	}
	forged := playRequest("site.yml")
	forged.Spec.Predictions = []byte("x")
	if _, err := c.Submit(ctx, forged); err == nil || !strings.Contains(err.Error(), "by its digest") {
		t.Errorf("a spec with predictions of its own: %v", err)
	}
}
