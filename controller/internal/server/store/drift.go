package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// How a host stands against a scheduled check.
const (
	DriftClean   = controllerv1.DriftState_DRIFT_STATE_CLEAN
	DriftFound   = controllerv1.DriftState_DRIFT_STATE_DRIFTED
	DriftUnknown = controllerv1.DriftState_DRIFT_STATE_UNKNOWN
)

// Drift is what callers see of a host's drift, and what only the server does.
type Drift struct {
	*controllerv1.HostDrift
	Notes DriftNotes
}

// DriftNotes is stored as JSON.
type DriftNotes struct {
	// Agents has those that the host and its tasks' delegates stood for, by inventory name.
	Agents map[string][]string `json:"agents"`
	// Marks has a digest of each change, by which the same drift is known again.
	Marks []uint64 `json:"marks,omitempty"`
}

// EachDrift calls visit for the hosts that a request asks for, by schedule and then by host. visit must not use the store.
func (s *Store) EachDrift(ctx context.Context, req *controllerv1.ListDriftRequest, visit func(Drift)) error {
	var p params
	where := "1 = 1"
	if name := req.GetSavedJob(); name != "" {
		where += " AND saved_job = " + p.add(text(name))
	}
	if host := req.GetHost(); host != "" {
		where += " AND host = " + p.add(text(host))
	}
	if !req.GetWithClean() {
		where += " AND state <> " + p.add(int32(DriftClean))
	}
	return s.read(ctx).each(func(rows *sql.Rows) error {
		var record, notes sql.RawBytes
		if err := rows.Scan(&record, &notes); err != nil {
			return err
		}
		one := Drift{HostDrift: &controllerv1.HostDrift{}}
		if err := errors.Join(proto.Unmarshal(record, one.HostDrift), json.Unmarshal(notes, &one.Notes)); err != nil {
			return err
		}
		visit(one)
		return nil
	}, `SELECT record, notes FROM drift WHERE `+where+` ORDER BY schedule, host`, p...)
}

func driftRows(all []Drift) ([][]any, error) {
	rows := make([][]any, len(all))
	for i, one := range all {
		record, recordErr := proto.Marshal(one.HostDrift)
		notes, notesErr := json.Marshal(one.Notes)
		if err := errors.Join(recordErr, notesErr); err != nil {
			return nil, err
		}
		rows[i] = []any{one.GetSchedule(), text(one.GetHost()), one.GetSavedJob(), int32(one.GetState()), record, string(notes)}
	}
	return rows, nil
}

func (q session) saveDrift(rows [][]any, gone []Drift) error {
	for _, one := range gone {
		if err := q.exec(`DELETE FROM drift WHERE schedule = $1 AND host = $2`, one.GetSchedule(), text(one.GetHost())); err != nil {
			return err
		}
	}
	return q.insert("drift", rows, `(schedule, host) DO UPDATE
		SET saved_job = excluded.saved_job, state = excluded.state, record = excluded.record, notes = excluded.notes`)
}
