package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// The states of a job. All from Succeeded on are final.
const (
	Queued    = controllerv1.JobState_JOB_STATE_QUEUED
	Running   = controllerv1.JobState_JOB_STATE_RUNNING
	Succeeded = controllerv1.JobState_JOB_STATE_SUCCEEDED
	Failed    = controllerv1.JobState_JOB_STATE_FAILED
	Cancelled = controllerv1.JobState_JOB_STATE_CANCELLED
	Lost      = controllerv1.JobState_JOB_STATE_LOST
)

// Job is what callers see of a job, and what only the server does.
type Job struct {
	*controllerv1.Job
	Owner      string // Who the caller is, from one job to the next.
	Serial     string // Of the certificate or token that submitted it.
	Proof      string // What its caller showed. Only Claim reads it back.
	Digest     []byte // Of its spec. Only MadeFrom reads it back.
	Limits     identity.Limits
	AnswerWait time.Duration
	Applies    string // The digest of the plan that CreateJob spends on it, if any.
	Tick       *Tick  // The time of a schedule that CreateJob spends on it, if any.

	sealedRequest []byte
}

// Over says whether the job has all the events that it will ever have.
func (j Job) Over() bool { return j.GetState() >= Succeeded }

const jobColumns = `id, owner, serial, caller, rule, kind, title, revision, limits, answer_wait, state, exit_code, cause,
	created, started, ended, next_offset, prompt, request, matched_no_host, launched,
	(SELECT COUNT(*) FROM (SELECT 1 FROM host_locks WHERE job_id = jobs.id AND held = 0 LIMIT 1) AS wanted)`

func (q session) jobs(rest string, args ...any) (jobs []Job, err error) {
	err = q.each(func(rows *sql.Rows) error {
		j := Job{Job: &controllerv1.Job{}}
		var limits, prompt, launched []byte
		var exit int32
		var created, started, ended int64
		if err := rows.Scan(&j.Id, &j.Owner, &j.Serial, &j.Caller, &j.Rule, &j.Kind, &j.Title, &j.Revision, &limits, &j.AnswerWait,
			&j.State, &exit, &j.Cause, &created, &started, &ended, &j.Events, &prompt,
			&j.sealedRequest, &j.MatchedNoHost, &launched, &j.WaitingForHosts); err != nil {
			return err
		}
		j.Created, j.Started, j.Ended = timestamp(created), timestamp(started), timestamp(ended)
		if j.Over() {
			j.ExitCode = &exit
		}
		if len(prompt) > 0 {
			j.Prompt = &eventsv1.Prompt{}
			if err := proto.Unmarshal(prompt, j.GetPrompt()); err != nil {
				return err
			}
		}
		if len(launched) > 0 {
			j.SavedJob = &controllerv1.SavedJobRun{}
			if err := proto.Unmarshal(launched, j.GetSavedJob()); err != nil {
				return err
			}
		}
		err := json.Unmarshal(limits, &j.Limits)
		jobs = append(jobs, j)
		return err
	}, `SELECT `+jobColumns+` FROM jobs `+rest, args...)
	return jobs, err
}

func (q session) job(where string, args ...any) (Job, error) {
	jobs, err := q.jobs("WHERE "+where, args...)
	if err != nil {
		return Job{}, err
	} else if len(jobs) == 0 {
		return Job{}, ErrNotFound
	}
	return jobs[0], nil
}

// Job finds a job by its id. It leaves out the hosts.
func (s *Store) Job(ctx context.Context, id string) (Job, error) {
	job, err := s.read(ctx).job(`id = $1`, text(id))
	return s.showUnwrittenEnd(job), err
}

// JobByKey finds the job that an owner's request key has made.
func (s *Store) JobByKey(ctx context.Context, owner, key string) (Job, error) {
	return s.read(ctx).job(`owner = $1 AND request_key = $2`, text(owner), text(key))
}

// MadeFrom says whether a job's spec had this digest, or SetRetryDigest gave it. A job from before digests were kept has none.
func (s *Store) MadeFrom(ctx context.Context, id string, digest []byte) (bool, error) {
	var sealed []byte
	err := s.read(ctx).one([]any{&sealed}, `SELECT request_digest FROM jobs WHERE id = $1`, id)
	if err != nil || len(sealed) == 0 {
		return false, err
	}
	stored, err := s.unseal(sealed, "digest/"+id)
	return bytes.HasPrefix(stored, digest) || bytes.HasSuffix(stored, digest), err
}

// SetRetryDigest keeps, after the digest of a job's spec, the one that it has without the files that the job changed.
func (s *Store) SetRetryDigest(ctx context.Context, id string, digest, retryDigest []byte) error {
	sealed := s.seal(slices.Concat(digest, retryDigest), "digest/"+id)
	return s.write(ctx, func(q session) error {
		return q.exec(`UPDATE jobs SET request_digest = $1 WHERE id = $2`, sealed, id)
	})
}

// RecentJobs gives the ids of the jobs that one certificate or token submitted, and that have not been over for longer than grace.
func (s *Store) RecentJobs(ctx context.Context, owner, serial string, grace time.Duration) ([]string, error) {
	return column[string](s.read(ctx), `SELECT id FROM jobs WHERE owner = $1 AND serial = $2 AND (ended = 0 OR ended > {now} - $3)`,
		text(owner), serial, grace.Microseconds())
}

// CreateJob queues a job, unless the owner's key has made one already, and returns that job.
// With attended set, prompts wait for the submitter, who is about to watch.
func (s *Store) CreateJob(ctx context.Context, j Job, key string, spec *controllerv1.RunSpec, attended bool) (made Job, err error) {
	encoded, err := proto.Marshal(spec)
	if err != nil {
		return Job{}, err
	}
	limits, err := json.Marshal(j.Limits)
	if err != nil {
		return Job{}, err
	}
	id, repeated := strings.ToLower(rand.Text()[:12]), errors.New("repeated")
	err = s.write(ctx, func(q session) error {
		// The clock may tick in milliseconds, and jobs must keep their order.
		err := q.execOr(repeated, `INSERT INTO jobs (id, owner, request_key, caller, rule, kind, title, revision, limits, answer_wait, state, serial, proof, request_digest, created)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, COALESCE((SELECT MAX(created) + 1 FROM jobs WHERE created >= {now}), {now}))
			ON CONFLICT (owner, request_key) DO NOTHING`,
			id, text(j.Owner), text(key), text(j.GetCaller()), j.GetRule(), j.GetKind(), text(j.GetTitle()), text(j.GetRevision()),
			string(limits), int64(j.AnswerWait), int32(Queued), j.Serial, j.Proof, s.seal(j.Digest, "digest/"+id))
		if err != nil {
			return err
		}
		if err := s.spendPlan(q, j.Applies, id); err != nil {
			return err
		}
		if err := q.spendTick(j.Tick, id); err != nil {
			return err
		}
		if err := s.takeJournal(q, id, j.Owner, spec); err != nil {
			return err
		}
		if err := s.saveRequest(q, id, j.GetRequest()); err != nil {
			return err
		}
		if err := q.saveLaunch(id, j.GetSavedJob()); err != nil {
			return err
		}
		if attended {
			if err := q.attend(id, submitter); err != nil {
				return err
			}
		}
		q.leave(RunJob, id)
		return q.exec(`INSERT INTO commands VALUES ($1, $2, `+s.dialect.Transaction+`)`, id, s.seal(encoded, id))
	})
	if err != nil && !errors.Is(err, repeated) {
		return Job{}, err
	}
	return s.JobByKey(ctx, j.Owner, key)
}

// Scope is a set of jobs: all, those submitted under Rules or launched from SavedJobs, and Owner's own under OwnRules.
type Scope struct {
	All             bool
	Owner           string
	Rules, OwnRules []string
	// SavedJobs are shell patterns.
	SavedJobs []string
}

// filter also lets through the saved jobs whose names only start as a pattern does.
func (scope Scope) filter(p *params) string {
	ways := []string{"rule IN " + p.list(scope.Rules), "owner = " + p.add(text(scope.Owner)) + " AND rule IN " + p.list(scope.OwnRules)}
	for _, pattern := range scope.SavedJobs {
		start := pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
		ways = append(ways, "saved_job <> '' AND substr(saved_job, 1, "+strconv.Itoa(len(start))+") = "+p.add(text(start)))
	}
	return "(" + strings.Join(ways, " OR ") + ")"
}

// Jobs lists the jobs of a scope that a request asks for, the newest first. See HasText about a search.
func (s *Store) Jobs(ctx context.Context, scope Scope, req *controllerv1.ListJobsRequest, limit int) ([]Job, error) {
	var p params
	where := []string{"1 = 1"}
	if !scope.All {
		where = append(where, scope.filter(&p))
	}
	if name := req.GetSavedJob(); name != "" {
		where = append(where, "saved_job <> '' AND saved_job = "+p.add(text(name)))
	}
	if before := req.GetBefore(); before != "" {
		where = append(where, "(created, id) < (SELECT created, id FROM jobs WHERE id = "+p.add(text(before))+")")
	}
	if state := req.GetState(); state != 0 {
		where = append(where, "state = "+p.add(int32(state)))
	}
	if req.GetHost() != "" || req.GetHostOutcome() != 0 {
		where = append(where, hostFilter(&p, req.GetHost(), req.GetHostOutcome()))
	}
	if search := req.GetSearch(); search != "" {
		where = append(where, searchFilter(&p, search))
	}
	rest := "WHERE " + strings.Join(where, " AND ") + " ORDER BY created DESC, id DESC LIMIT " + p.add(limit)
	jobs, err := s.read(ctx).jobs(rest, p...)
	for i, job := range jobs {
		jobs[i] = s.showUnwrittenEnd(job)
	}
	return jobs, err
}

// QueuedJobs gives the ids of the jobs that wait to start, the oldest first.
func (s *Store) QueuedJobs(ctx context.Context, limit int) ([]string, error) {
	return column[string](s.read(ctx), `SELECT id FROM jobs WHERE state = $1 ORDER BY created, id LIMIT $2`, int32(Queued), limit)
}

// CountQueued counts an owner's jobs that wait to start, or with no owner everybody's.
func (s *Store) CountQueued(ctx context.Context, owner string) (n int, err error) {
	err = s.read(ctx).one([]any{&n}, `SELECT COUNT(*) FROM jobs WHERE state = $1 AND $2 IN (owner, '')`, int32(Queued), text(owner))
	return n, err
}

// JobHosts gives the hosts that a job has worked on.
func (s *Store) JobHosts(ctx context.Context, id string) ([]string, error) {
	return column[string](s.read(ctx), `SELECT host FROM job_hosts WHERE job_id = $1 ORDER BY host`, id)
}

// Prune deletes the jobs that ended over keep ago, old tokens, and uploads that have gone unused.
func (s *Store) Prune(ctx context.Context, keep time.Duration) error {
	if err := s.tendProjects(ctx); err != nil {
		return err
	}
	old, err := column[string](s.read(ctx), `SELECT id FROM jobs WHERE ended > 0 AND ended < {now} - $1`, keep.Microseconds())
	if err != nil {
		return err
	}
	for _, id := range old { // One at a time, so that running jobs get their turn to write.
		if err := s.removeFetched(id); err != nil {
			return err
		}
		if err := s.write(ctx, func(q session) error {
			return errors.Join(q.exec(`DELETE FROM jobs WHERE id = $1`, id), q.exec(`DELETE FROM blobs WHERE owner = $1`, id))
		}); err != nil {
			return err
		}
	}
	return s.write(ctx, func(q session) error {
		return errors.Join(
			q.forgetExpiredPlans(),
			q.expireJournals(),
			q.exec(`DELETE FROM tokens WHERE expires < {now} - $1`, uploadLife.Microseconds()),
			q.exec(`DELETE FROM blobs WHERE used < {now} - $1
				AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = blobs.owner)
				AND owner NOT IN (SELECT owner FROM jobs WHERE state <= $2)`, uploadLife.Microseconds(), int32(Running)))
	})
}
