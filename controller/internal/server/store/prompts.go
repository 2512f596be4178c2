package store

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Attendance is how long a watcher counts as present after it last said so.
const Attendance = 15 * time.Second

// submitter stands in for a watcher between the submission and its first Watch.
const submitter = "submitter"

// ErrNoPrompt says that the prompt is not open, or has its answer already.
var ErrNoPrompt = errors.New("no such prompt waits for an answer")

func (q session) attend(jobID, watcher string) error {
	return q.exec(`INSERT INTO attendants VALUES ($1, $2, {now} + $3) ON CONFLICT (job_id, id) DO UPDATE SET expires = excluded.expires`,
		jobID, watcher, Attendance.Microseconds())
}

// Attend notes that a watcher can answer the job's prompts.
func (s *Store) Attend(ctx context.Context, jobID, watcher string) error {
	return s.write(ctx, func(q session) error { return q.attend(jobID, watcher) })
}

// Leave notes that a watcher has gone.
func (s *Store) Leave(ctx context.Context, jobID, watcher string) error {
	return s.write(ctx, func(q session) error {
		return q.exec(`DELETE FROM attendants WHERE job_id = $1 AND id IN ($2, $3)`, jobID, watcher, submitter)
	})
}

// Attended says whether anybody is there to answer.
func (s *Store) Attended(ctx context.Context, jobID string) (bool, error) {
	ids, err := column[string](s.read(ctx), `SELECT id FROM attendants WHERE job_id = $1 AND expires > {now} LIMIT 1`, jobID)
	return len(ids) > 0, err
}

// SetPrompt opens a prompt, or with nil closes the one that is open. Either drops any answer.
func (s *Store) SetPrompt(ctx context.Context, c Claim, prompt *eventsv1.Prompt) error {
	encoded, err := proto.Marshal(prompt)
	if err != nil {
		return err
	}
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		return q.exec(`UPDATE jobs SET prompt_id = $1, prompt = $2, answer = NULL WHERE id = $3`, int64(prompt.GetId()), encoded, c.GetId())
	})
}

// Answer leaves the first answer to a prompt for the job's runner, encrypted. Prompt 0 is the open one.
func (s *Store) Answer(ctx context.Context, jobID string, prompt uint32, answer []byte, by string) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrNoPrompt, `UPDATE jobs SET answer = $1, answered_by = $2, prompt = NULL
			WHERE id = $3 AND prompt_id > 0 AND (prompt_id = $4 OR $4 = 0) AND answer IS NULL`,
			s.seal(answer, "answer/"+jobID), text(by), jobID, int64(prompt))
	}, ControlTopic(jobID))
}

// Answered gives the open prompt's answer and who gave it, or ErrNotFound.
func (s *Store) Answered(ctx context.Context, jobID string) (answer []byte, by string, err error) {
	if err := s.read(ctx).one([]any{&answer, &by}, `SELECT answer, answered_by FROM jobs WHERE id = $1 AND answer IS NOT NULL`, jobID); err != nil {
		return nil, "", err
	}
	answer, err = s.unseal(answer, "answer/"+jobID)
	return answer, by, err
}
