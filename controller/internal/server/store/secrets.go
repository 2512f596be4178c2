package store

import (
	"context"
	"database/sql"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// secretPlace ties a secret to its project and name, neither of which can have a slash.
func secretPlace(project, name string) string { return "secret/" + project + "/" + name }

// SetSecret stores a project's secret, in place of any of that name.
func (s *Store) SetSecret(ctx context.Context, project, name string, value []byte, by string) error {
	row := []any{project, name, s.seal(value, secretPlace(project, name)), clock{}, text(by)}
	return s.write(ctx, func(q session) error {
		return q.insert("secrets", [][]any{row},
			"(project, name) DO UPDATE SET sealed = excluded.sealed, set_at = excluded.set_at, set_by = excluded.set_by")
	})
}

// DeleteSecret returns ErrNotFound if there is none.
func (s *Store) DeleteSecret(ctx context.Context, project, name string) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrNotFound, `DELETE FROM secrets WHERE project = $1 AND name = $2`, project, text(name))
	})
}

// Secret gives a value for the server's own use, or ErrNotFound. No caller may get it.
func (s *Store) Secret(ctx context.Context, project, name string) ([]byte, error) {
	var sealed []byte
	err := s.read(ctx).one([]any{&sealed}, `SELECT sealed FROM secrets WHERE project = $1 AND name = $2`, project, name)
	if err != nil {
		return nil, err
	}
	return s.unseal(sealed, secretPlace(project, name))
}

// Secrets lists a project's secrets by name, without their values.
func (s *Store) Secrets(ctx context.Context, project string) (secrets []*controllerv1.Secret, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		secret := &controllerv1.Secret{}
		var set int64
		err := rows.Scan(&secret.Name, &set, &secret.SetBy)
		secret.Set = timestamp(set)
		secrets = append(secrets, secret)
		return err
	}, `SELECT name, set_at, set_by FROM secrets WHERE project = $1 ORDER BY name`, project)
	return secrets, err
}
