package server

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // The driver.

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

func TestAClientMayUseAnyReplicaForAnyStep(t *testing.T) {
	c := newCluster(t, "", "site.yml", head+count+hold, "fail.yml", head+count+"    - fail:\n",
		".droverignore", "count\n", "count", "", // So that the project is the same after the job has begun.
		"gate.yml", head+"    - {pause: {prompt: Ship it}, register: gate}\n    - assert: {that: gate.user_input == 'yes'}\n    - fetch: {src: '{{ dir }}/site.yml', dest: got, flat: true}\n")
	one := c.replica()
	id := one.detach("site.yml --stream -l h1 --request-key deploy-7")
	two, three := c.replica(), c.replica()
	watch := two.holding(id)
	peeked, err := three.dial(three.admin()).API.Peek(testkit.Context(t), &controllerv1.PeekRequest{JobId: id, Hosts: []string{"h1"}})
	if tails := peeked.GetTails(); len(tails) != 1 || string(tails[0].GetStdout()) != "holding" {
		t.Errorf("a peek from another replica gave %v, %v", tails, err)
	}
	if again := three.detach("site.yml --stream -l h1 --request-key deploy-7"); again != id {
		t.Errorf("one key made the jobs %s and %s", id, again)
	}
	// The watcher's connection breaks, and comes back on another replica.
	two.relay.Retarget(three.address)
	two.relay.Cut()
	watch.Await(`trying again`)
	two.relay.Retarget(two.address)

	// The job's own replica takes no more, so the next job meets its lock from elsewhere.
	one.server.Signal(syscall.SIGTERM)
	one.server.Await(`stopping`)
	waiter := two.Start(play + "fail.yml -l h1")
	waiter.Await(`^waiting: job ` + id)
	three.Run(0, "drover jobs cancel "+id)
	if seen := watch.Exits(99); strings.Count(seen, "[h1] holding") != 1 {
		t.Errorf("the watcher saw:\n%s", seen)
	}
	proc.Match(t, two.Run(0, "drover jobs show "+id), `^state: +cancelled`, `^cause: +cancelled by admin/lab`)
	one.server.Exits(0)
	waiter.Exits(2)

	gate := two.Start(play + "gate.yml -l h2 --wait-for-answers 1h")
	gate.Await(`^prompt: Ship it`)
	three.Run(0, "drover jobs answer $(drover jobs list --state running | awk 'NR == 2 { print $1 }') yes")
	gate.Exits(0)
	if c.Read("count") != "h1\nh1\n" || c.Read("got") != c.Read("site.yml") {
		t.Errorf("the cancelled and the failed job ran as %q, and fetch brought %q", c.Read("count"), c.Read("got"))
	}
}

func TestTheJobsOfAKilledAndOfAFrozenReplicaAreLostAndGoNoFurther(t *testing.T) {
	c := newCluster(t, "lease: 8s\nmax_jobs: 1\n", "site.yml", head+count+hold+"      ignore_errors: true\n"+count)
	killed := c.replica()
	first := killed.detach("site.yml --stream -l h1")
	killed.holding(first)
	frozen := c.replica()
	second := frozen.detach("site.yml --stream -l h2")
	onFrozen := frozen.holding(second)
	alive := c.replica()

	killed.server.Signal(syscall.SIGKILL)
	wake := frozen.freeze(true)
	for _, id := range []string{first, second} {
		proc.Match(t, alive.Run(250, "drover jobs watch "+id), `the job is lost`)
	}
	c.Write("go", "") // The frozen job's task ends, so its next one is due when it wakes.
	alive.Run(0, play+"site.yml -l h2")
	wake()
	onFrozen.Exits(250)
	frozen.server.Await(`job ended.*` + second)
	if got := c.Read("count"); got != "h1\nh2\nh2\nh2\n" {
		t.Errorf("each lost job should have counted once, and the one after them twice: %q", got)
	}
}

func TestAJobWhoseTicketDiedWithItsReplicaStillRunsOnce(t *testing.T) {
	c := newCluster(t, "lease: 18s\nmax_jobs: 1\n", "site.yml", head+count+hold)
	r := c.replica()
	first := r.detach("site.yml --stream -l h1")
	r.holding(first)
	second := r.detach("site.yml -l h2")
	// As if a replica had taken the second job's ticket and died, and River gave out the first's again.
	schema := c.db.Query(`SELECT schemaname FROM pg_tables WHERE tablename = 'river_job'`)
	c.db.Query(`SET search_path = ` + schema + `; UPDATE river_job SET state = 'running', attempted_at = now(), attempt = 1 WHERE state = 'available';
		INSERT INTO river_job (args, kind, max_attempts) VALUES ('{"job": "` + first + `"}', 'drover_job', 1)`)
	c.Write("go", "")
	r.Run(0, "drover jobs watch "+second)
	if got := c.Read("count"); got != "h1\nh2\n" {
		t.Errorf("the jobs ran as %q", got)
	}
}

func TestAJobOutlastsItsDatabasesTrouble(t *testing.T) {
	const site = head + count + hold + "    - command: seq 5000\n    - fetch: {src: '{{ dir }}/site.yml', dest: got, flat: true}\n"
	outlasts := func(t *testing.T, r *rig, trouble func() (mend func())) {
		client := r.Start(play + "site.yml --stream -l h1")
		client.Await(`^\[h1\] holding`)
		mend := trouble()
		r.Write("go", "")
		r.server.Await(`the database failed; trying again`)
		mend()
		var want strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&want, "[h1] %d\n", i+1)
		}
		if seen := client.Exits(0); strings.Count(seen, "[h1] 1\n") != 1 || !strings.Contains(seen, want.String()) || r.Read("count") != "h1\n" || r.Read("got") != site {
			t.Errorf("the job ran as %q, and its client saw:\n%s", r.Read("count"), seen)
		}
		r.Run(0, "drover run h2 -m ping")
	}
	t.Parallel()
	t.Run("PostgreSQL crashes", func(t *testing.T) {
		c := newCluster(t, "", "site.yml", site)
		outlasts(t, c.replica(), func() func() { c.db.Crash(); return c.db.Start })
	})
	t.Run("SQLite is locked", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, "", "site.yml", site)
		outlasts(t, r, func() func() {
			db, err := sql.Open("sqlite", "file:"+r.home+"/server/drover.db?_txlock=immediate&_pragma=busy_timeout(60000)")
			proc.Must(t, err)
			tx, err := db.Begin()
			proc.Must(t, err)
			return func() { _, _ = tx.Rollback(), db.Close() }
		})
	})
	t.Run("SQLite cannot grow", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, "", "site.yml", site)
		limit := func(size uint64) {
			proc.Must(t, unix.Prlimit(r.server.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
		}
		outlasts(t, r, func() func() { limit(0); return func() { limit(unix.RLIM_INFINITY) } })
	})
}

func TestWhatIsIssuedOrRevokedOnOneReplicaHoldsOnAll(t *testing.T) {
	c := newCluster(t, `rules: [{name: people, certificate: "client/*", actions: [view], jobs: ["*"]}]`, "site.yml", head+hold)
	one, two, three := c.replica(), c.replica(), c.replica()
	id, alice := one.detach("site.yml --stream -l h1"), one.as("client", "alice")
	var watches []*proc.Process
	for _, r := range []*rig{one, two, three} {
		watches = append(watches, alice.With("DROVER_SERVER="+r.relay.Address()).Start("drover jobs watch "+id))
		watches[len(watches)-1].Await(`holding`)
	}
	until(two.Dir, "drover ca list", "alice")
	two.Run(0, "drover revoke alice")
	for i, r := range []*rig{one, two, three} {
		proc.Match(t, watches[i].Exits(250), `revoked`)
		proc.Match(t, alice.With("DROVER_SERVER="+r.relay.Address()).Run(1, "drover jobs list"), `revoked`)
	}

	// A token from one replica is spent on another, and the host is revoked on the third.
	agent := " --config /dev/null --identity-dir $PWD/../identity --state-dir $PWD/../state --listen " + freeAddress(t)
	two.Run(0, "drover-agent join --server $DROVER_SERVER"+agent+" "+strings.TrimSpace(one.Run(0, "drover token web1 --label role=web")))
	c.Start("drover-agent serve" + agent)
	until(three.Dir, "drover run role_web -a 'echo hello'", "[web1] hello")
	until(three.With("DROVER_SERVER="), "drover run all --list-hosts", "web1")
	three.Run(0, "drover revoke web1")
	until(one.Dir, "drover run all --list-hosts", "hosts (2)")
	until(one.With("DROVER_SERVER="), "drover run all --list-hosts", "hosts (2)")
	c.Write("go", "")
	one.Run(0, "drover jobs watch "+id)

	// After a rotation on one replica, another serves clients and reaches hosts under the new CAs.
	three.server.Signal(syscall.SIGTERM) // This one misses it all.
	three.server.Exits(0)
	one.With("DROVER_SERVER=").Run(0, "drover ca rotate begin && drover ca rotate finish")
	until(one.With("DROVER_SERVER="+two.address), "drover run h1 -a 'echo hello'", "[h1] hello")
	three.start()
	one.With("DROVER_SERVER="+three.address).Run(0, "drover jobs list")
}

func TestARenewalThatARevocationDidNotKnowOfIsRevokedToo(t *testing.T) {
	c := newCluster(t, "")
	one, two := c.replica(), c.replica()
	two.server.Signal(syscall.SIGTERM) // This holds the two homes apart, as they otherwise are for a second.
	two.server.Exits(0)
	one.With("DROVER_SERVER=").Run(0, "drover hosts renew h1 && drover hosts renew all")
	two.With("DROVER_SERVER=").Run(0, "drover revoke h1")
	two.start()
	for _, r := range []*rig{one, two} {
		until(r.Dir, "echo $(drover ca list | grep h1 | grep -c revoked) of $(drover ca list | grep -c h1)", "3 of 3")
		until(r.Dir, "drover run all --list-hosts", "hosts (1)")
	}
	proc.Match(t, two.Run(0, "drover run h2 -m ping; drover ca list | grep h2"), `SUCCESS`, `!revoked`)
}

func TestADatabaseOverTCPMustAskForItsPassword(t *testing.T) {
	c := newCluster(t, "")
	_, port, _ := strings.Cut(freeAddress(t), ":")
	c.db.Query(`CREATE ROLE plain LOGIN PASSWORD 'p@ss/w:rd'`)
	c.db.Query(`CREATE DATABASE plain OWNER plain`)
	r := c.prepare()
	with := func(password string) proc.Dir {
		return r.With("DROVER_DATABASE_URL=postgres://plain:" + password + "@127.0.0.1:" + port + "/plain")
	}
	const serve, password = "drover serve --listen 127.0.0.1:0", "p%40ss%2Fw%3Ard"
	c.db.ServeTCP(port, "trust")
	proc.Match(t, with(password).Run(1, serve), `no password or certificate, so any job could`)
	c.db.ServeTCP(port, "scram-sha-256")
	proc.Match(t, with("hunter2").Run(1, serve), `password authentication failed`, `!hunter2`)
	r.Dir = with(password)
	r.start()
	proc.Match(t, r.Run(0, "drover run h1 -m ping && drover run localhost -m shell -a 'env; cat /proc/*/environ 2>&1; true'"), `SUCCESS`, `!plain:p`)
}

func TestReplicasThatStartTogetherMigrateOnceAndKeepToOneCA(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	c := &cluster{db: testkit.NewPostgres(t), Dir: proc.NewDir(t).With("DROVER_HOME=" + filepath.Join(t.TempDir(), "home"))}
	c.Run(0, "drover init")
	replicas := []*rig{c.prepare(), c.prepare(), c.prepare()}
	for _, r := range replicas {
		r.server = r.Start("drover serve --listen 127.0.0.1:0")
	}
	for _, r := range replicas {
		r.relay.Retarget(r.server.Await(`serving\t\{"address": "(\S+)"`))
		r.Run(0, "drover run localhost -m debug -a msg=hello -e marker=s3cret")
	}
	if got := c.db.Query(`SELECT COUNT(*) - COUNT(DISTINCT version_id), (SELECT COUNT(*) FROM jobs) FROM goose_db_version`); got != "0|3" {
		t.Errorf("repeated migrations and jobs: %s", got)
	}
	key, dump := replicas[0].Run(0, "cat $DROVER_HOME/server/secret.key"), c.db.Dump()
	caKey := strings.Split(c.Run(0, `grep '"keys"' $DROVER_HOME/ca/ca.json`), `\n`)[2]
	for _, secret := range []string{key, caKey, "PRIVATE KEY", "s3cret"} {
		if strings.Contains(dump, secret) || strings.Contains(dump, hex.EncodeToString([]byte(secret))) {
			t.Errorf("the database holds %q", secret)
		}
	}

	stranger := replicas[0].With("DROVER_HOME=" + filepath.Join(t.TempDir(), "other"))
	const serve = "drover serve --listen 127.0.0.1:0"
	proc.Match(t, stranger.Run(1, "drover init && "+serve), `other CAs than this one's`)
	proc.Match(t, stranger.Run(1, "cp "+replicas[0].home+"/server/secret.key $DROVER_HOME/server && "+serve), `other CAs than this one's`)
	proc.Match(t, stranger.With("DROVER_DATABASE_URL=postgres://me:hunter2/x@localhost/db").Run(1, serve), `DROVER_DATABASE_URL: write postgres://`, `!hunter2`)

	// A lab on the same database sees none of this, and leaves nothing.
	lab := c.With("DROVER_DATABASE_URL="+c.db.URL).Run(0, `drover lab --hosts 1 --server -- sh -c 'drover run h1 -m ping; drover jobs list; ls $DROVER_HOME/server'`)
	if proc.Match(t, lab, `!drover\.db`); strings.Count(lab, "succeeded") != 1 || strings.Contains(c.db.Query(`\dn`), "lab") {
		t.Errorf("the lab printed:\n%s\nand left the schemas:\n%s", lab, c.db.Query(`\dn`))
	}
}

func TestAHistoryMovesFromSQLite(t *testing.T) {
	c := newCluster(t, "max_jobs: 1\n", "site.yml", head+count+hold, "fetch.yml", head+"    - command: printf 'a\\000\\377b'\n    - fetch: {src: '{{ dir }}/site.yml', dest: got, flat: true}\n")
	r := c.prepare()
	onPostgres := r.Dir
	r.Dir = r.With("DROVER_DATABASE_URL=")
	r.start()
	done := r.detach("fetch.yml --stream -l h1")
	before, token := r.Run(0, "drover jobs watch "+done+"; drover jobs show "+done+" | grep -v http"), r.Run(0, "drover token web1")
	cut := r.detach("site.yml --stream -l h1")
	r.holding(cut)
	queued := r.detach("site.yml -l h2")
	proc.Match(t, onPostgres.Run(1, "drover serve move"), `stop it first`)
	proc.Match(t, r.Run(1, "drover serve move"), `set DROVER_DATABASE_URL`)
	r.server.Signal(syscall.SIGKILL)
	r.server.Exits(-1)

	proc.Match(t, onPostgres.Run(0, "drover serve move"), `^Moved 3 jobs`)
	proc.Match(t, onPostgres.Run(1, "drover serve move"), `moved from here already`)
	proc.Match(t, r.Run(1, "drover serve --listen 127.0.0.1:0"), `has moved to PostgreSQL`)
	// As after a crash between the copy and the renaming.
	onPostgres.Run(0, "mv $DROVER_HOME/server/drover.db.moved $DROVER_HOME/server/drover.db && drover serve move")

	c.Write("go", "")
	other := c.replica()
	if after := other.Run(0, "drover jobs watch "+done+"; drover jobs show "+done+" | grep -v http"); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	other.Run(250, "drover jobs watch "+cut)
	other.Run(0, "drover jobs watch "+queued)
	other.Run(0, "drover-agent join --config /dev/null --identity-dir id --server $DROVER_SERVER "+token)
	if got := c.Read("count"); got != "h1\nh2\n" {
		t.Errorf("the jobs ran as %q", got)
	}
}

func TestWithDefaultSettingsALongJobEndsWellAndADeadReplicasIsLostWithinAMinute(t *testing.T) {
	if os.Getenv("DROVER_TEST_LONG") == "" {
		t.Skip("takes two minutes; set DROVER_TEST_LONG")
	}
	c := newCluster(t, "max_jobs: 1\n", "long.yml", head+count+"    - shell: echo holding; sleep 60\n    - command: sleep 60\n", "site.yml", head+hold)
	alive := c.replica()
	long := alive.holding(alive.detach("long.yml --stream -l h1"))
	killed := c.replica()
	watch := alive.holding(killed.detach("site.yml --stream -l h2"))
	killed.server.Signal(syscall.SIGKILL)
	start := time.Now()
	if watch.Exits(250); time.Since(start) > time.Minute {
		t.Errorf("the job was lost only after %s", time.Since(start))
	}
	long.Await(`^TASK \[command`)
	if long.Exits(0); c.Read("count") != "h1\n" {
		t.Errorf("the long job ran as %q", c.Read("count"))
	}
}
