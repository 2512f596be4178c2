package store

import (
	"context"
	"database/sql"
)

// Tunnel says which replica an agent has dialled, and where other replicas reach that one.
type Tunnel struct{ ID, Host, Replica, Address string }

// AddTunnel records a tunnel. A host keeps only its latest few, since a replica that dies drops none.
func (s *Store) AddTunnel(ctx context.Context, t Tunnel) error {
	return s.write(ctx, func(q session) error {
		err := q.exec(`DELETE FROM tunnels WHERE host = $1
			AND id NOT IN (SELECT id FROM tunnels WHERE host = $1 ORDER BY opened DESC LIMIT 2)`, t.Host)
		if err != nil {
			return err
		}
		return q.exec(`INSERT INTO tunnels VALUES ($1, $2, $3, $4, {now})`, t.ID, t.Host, t.Replica, t.Address)
	})
}

// Tunnels lists a host's tunnels, the newest first.
func (s *Store) Tunnels(ctx context.Context, host string) (tunnels []Tunnel, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		t := Tunnel{Host: host}
		err := rows.Scan(&t.ID, &t.Replica, &t.Address)
		tunnels = append(tunnels, t)
		return err
	}, `SELECT id, replica, address FROM tunnels WHERE host = $1 ORDER BY opened DESC`, host)
	return tunnels, err
}

// DropTunnel forgets a tunnel that has ended.
func (s *Store) DropTunnel(ctx context.Context, id string) error {
	return s.write(ctx, func(q session) error { return q.exec(`DELETE FROM tunnels WHERE id = $1`, id) })
}

// DropTunnelsOf forgets the tunnels of a replica that stops.
func (s *Store) DropTunnelsOf(ctx context.Context, replica string) error {
	return s.write(ctx, func(q session) error { return q.exec(`DELETE FROM tunnels WHERE replica = $1`, replica) })
}
