package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
)

// ErrDeadlock says that the jobs which hold the hosts wait, in turn, for this one.
var ErrDeadlock = errors.New("deadlock")

// Blocker is a job that stands between another and some of its hosts.
type Blocker struct {
	JobID string
	Hosts []string
}

// UseHosts records hosts that a job works on.
func (s *Store) UseHosts(ctx context.Context, c Claim, hosts []string) error {
	return s.write(ctx, func(q session) error { return q.useHosts(c.GetId(), hosts) })
}

func (q session) useHosts(id string, hosts []string) error {
	var rows [][]any
	for _, host := range hosts {
		rows = append(rows, []any{id, text(host)})
	}
	return q.insert("job_hosts", rows, "DO NOTHING")
}

// Lock takes all of the hosts until the job ends, or none and says who is in the way.
// A job's first hosts go to the oldest job that wants them. Since a job takes those in
// one step, only hosts that it finds later can close a circle, which is ErrDeadlock.
func (s *Store) Lock(ctx context.Context, c Claim, hosts []string) (blockers []Blocker, err error) {
	id, deadlock := c.GetId(), false
	err = s.write(ctx, func(q session) error {
		if err := q.lock("host_locks"); err != nil {
			return err
		}
		if err := q.hold(c); err != nil {
			return err
		}
		table, err := q.lockTable()
		if err != nil {
			return err
		}
		blockers = table.blockers(id, hosts)
		if deadlock = table.leadsTo(id, blockers); deadlock {
			return q.exec(`DELETE FROM host_locks WHERE job_id = $1 AND held = 0`, id)
		}
		var rows [][]any
		for _, host := range hosts {
			if table.holder[host] != id && (len(blockers) == 0 || !table.wants[id][host]) {
				rows = append(rows, []any{id, text(host), flag(len(blockers) == 0)})
			}
		}
		if err := q.insert("host_locks", rows, "(job_id, host) DO UPDATE SET held = excluded.held"); err != nil || len(blockers) > 0 {
			return err
		}
		if err := q.exec(`DELETE FROM commands WHERE job_id = $1`, id); err != nil { // It is parked no longer.
			return err
		}
		return q.useHosts(id, hosts)
	})
	if err == nil && deadlock {
		err = ErrDeadlock
	}
	return blockers, err
}

type lockTable struct {
	holder  map[string]string          // By host.
	wants   map[string]map[string]bool // By job, then host.
	holding map[string]bool            // By job.
	created map[string]int64           // By job, of all that run.
}

func (q session) lockTable() (lockTable, error) {
	t := lockTable{map[string]string{}, map[string]map[string]bool{}, map[string]bool{}, map[string]int64{}}
	return t, q.each(func(rows *sql.Rows) error {
		var id, host string
		var held int
		var created int64
		if err := rows.Scan(&id, &created, &host, &held); err != nil {
			return err
		}
		t.created[id] = created
		switch {
		case held == 1:
			t.holder[host], t.holding[id] = id, true
		case t.wants[id] == nil:
			t.wants[id] = map[string]bool{host: true}
		default:
			t.wants[id][host] = true
		}
		return nil
	}, `SELECT id, created, COALESCE(host, ''), COALESCE(held, 0) FROM jobs LEFT JOIN host_locks ON job_id = id WHERE state = $1`, int32(Running))
}

func (t lockTable) blockers(id string, hosts []string) []Blocker {
	byJob := map[string][]string{}
	for _, host := range hosts {
		if holder, held := t.holder[host]; held {
			if holder != id {
				byJob[holder] = append(byJob[holder], host)
			}
			continue
		}
		// A job that holds hosts skips the queue, since those in it may be waiting for them.
		for other, wants := range t.wants {
			if wants[host] && !t.holding[id] && t.created[other] < t.created[id] {
				byJob[other] = append(byJob[other], host)
			}
		}
	}
	var blockers []Blocker
	for _, other := range slices.Sorted(maps.Keys(byJob)) {
		blockers = append(blockers, Blocker{JobID: other, Hosts: byJob[other]})
	}
	return blockers
}

// leadsTo follows who waits for whom, from the blockers on.
func (t lockTable) leadsTo(id string, blockers []Blocker) bool {
	var next []string
	for _, b := range blockers {
		next = append(next, b.JobID)
	}
	seen := map[string]bool{}
	for ; len(next) > 0 && t.holding[id]; next = next[1:] {
		if next[0] == id {
			return true
		}
		for host := range t.wants[next[0]] {
			if holder, held := t.holder[host]; held && !seen[holder] {
				seen[holder], next = true, append(next, holder)
			}
		}
	}
	return false
}
