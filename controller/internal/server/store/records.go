package store

import (
	"context"
	"database/sql"
	"slices"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func requestPlace(jobID string) string { return "request/" + jobID }

func (s *Store) saveRequest(q session, id string, request *controllerv1.JobRequest) error {
	encoded, err := proto.Marshal(request)
	if err != nil || request == nil {
		return err
	}
	return q.exec(`UPDATE jobs SET request = $1 WHERE id = $2`, s.seal(encoded, requestPlace(id)), id)
}

// Request says what a job was asked to run. It is nil for a job from before that was recorded, or from under another key.
func (s *Store) Request(job Job) *controllerv1.JobRequest {
	request := &controllerv1.JobRequest{}
	encoded, err := s.unseal(job.sealedRequest, requestPlace(job.GetId()))
	if err != nil || proto.Unmarshal(encoded, request) != nil {
		return nil
	}
	return request
}

func (q session) saveProgress(id string, p Progress) error {
	rows := make([][]any, len(p.Results))
	for i, result := range p.Results {
		encoded, err := proto.Marshal(result)
		if err != nil {
			return err
		}
		rows[i] = []any{id, text(result.GetHost()), text(AgentsOf(result)[0]), int32(result.GetOutcome()), encoded}
	}
	err := q.insert("host_results", rows, "(job_id, host) DO UPDATE SET agent = excluded.agent, outcome = excluded.outcome, result = excluded.result")
	if err != nil || !p.MatchedNoHost {
		return err
	}
	return q.exec(`UPDATE jobs SET matched_no_host = 1 WHERE id = $1`, id)
}

// Results says how each of a job's hosts has done, by name.
func (s *Store) Results(ctx context.Context, id string) (results []*controllerv1.HostResult, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		var encoded sql.RawBytes
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		result := &controllerv1.HostResult{}
		results = append(results, result)
		return proto.Unmarshal(encoded, result)
	}, `SELECT result FROM host_results WHERE job_id = $1 ORDER BY host`, id)
	return results, err
}

// Totals counts a job's hosts by outcome, without reading each.
func (s *Store) Totals(ctx context.Context, id string) (*controllerv1.HostTotals, error) {
	totals := &controllerv1.HostTotals{}
	return totals, s.read(ctx).each(func(rows *sql.Rows) error {
		var outcome controllerv1.HostOutcome
		var hosts uint32
		err := rows.Scan(&outcome, &hosts)
		addTo(totals, outcome, hosts)
		return err
	}, `SELECT outcome, COUNT(*) FROM host_results WHERE job_id = $1 GROUP BY outcome`, id)
}

// TotalsOf counts hosts by outcome.
func TotalsOf(results []*controllerv1.HostResult) *controllerv1.HostTotals {
	totals := &controllerv1.HostTotals{}
	for _, result := range results {
		addTo(totals, result.GetOutcome(), 1)
	}
	return totals
}

func addTo(totals *controllerv1.HostTotals, outcome controllerv1.HostOutcome, hosts uint32) {
	totals.All += hosts
	switch outcome {
	case HostNotReached:
		totals.NotReached += hosts
	case HostOK:
		totals.Ok += hosts
	case HostChanged:
		totals.Changed += hosts
	case HostWouldChange:
		totals.WouldChange += hosts
	case HostFailed:
		totals.Failed += hosts
	case HostUnreachable:
		totals.Unreachable += hosts
	default:
		totals.Unfinished += hosts
	}
}

// hostFilter is the condition for the jobs in which a host, or any, had an outcome, or any but not being reached.
func hostFilter(p *params, host string, outcome controllerv1.HostOutcome) string {
	query := "SELECT 1 FROM host_results WHERE job_id = jobs.id"
	if host != "" {
		query += " AND " + p.add(text(host)) + " IN (host, agent)"
	}
	if outcome == 0 {
		return "EXISTS (" + query + " AND outcome <> " + p.add(int32(HostNotReached)) + ")"
	}
	return "EXISTS (" + query + " AND outcome = " + p.add(int32(outcome)) + ")"
}

// tallyOlderJobs completes migration 0004. Each job is a transaction, so it carries on after an interruption.
func (s *Store) tallyOlderJobs(ctx context.Context) error {
	ids, err := column[string](s.read(ctx), `SELECT id FROM jobs WHERE tallied = 0`)
	if err != nil {
		return err
	}
	for _, id := range ids {
		tally, err := s.replay(ctx, id)
		if err != nil {
			return err
		}
		err = s.write(ctx, func(q session) error {
			if err := q.saveProgress(id, tally.Take()); err != nil {
				return err
			}
			return q.exec(`UPDATE jobs SET tallied = 1 WHERE id = $1`, id)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replay tallies a job from its stored events, and from the agents that it reserved.
func (s *Store) replay(ctx context.Context, id string) (*Tally, error) {
	tally := NewTally()
	if err := s.EachEvent(ctx, id, tally.Add); err != nil {
		return nil, err
	}
	reserved, err := s.JobHosts(ctx, id)
	if err != nil {
		return nil, err
	}
	for name := range tally.hosts {
		if name != Localhost && !slices.Contains(reserved, name) {
			return tally, nil // With aliases, an agent that no event names may have been reached all the same.
		}
	}
	for _, name := range reserved {
		tally.Expect(name, name)
	}
	return tally, nil
}
