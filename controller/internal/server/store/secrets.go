package store

import (
	"context"
	"database/sql"
	"errors"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// ErrOtherRepository says that a secret was set when its project's name stood for another address.
var ErrOtherRepository = errors.New("was set for another repository")

// SecretScope is whom a secret serves. A project's name alone could pass to a repository that others write to.
type SecretScope struct{ Project, Repository string }

// place ties a secret to its project and name, neither of which can have a slash.
func (scope SecretScope) place(name string) string { return "secret/" + scope.Project + "/" + name }

// SetSecret stores a project's secret, in place of any of that name.
func (s *Store) SetSecret(ctx context.Context, scope SecretScope, name string, value []byte, by string) error {
	row := []any{scope.Project, name, text(scope.Repository), s.seal(value, scope.place(name)), clock{}, text(by)}
	return s.write(ctx, func(q session) error {
		return q.insert("secrets", [][]any{row}, `(project, name) DO UPDATE
			SET repository = excluded.repository, sealed = excluded.sealed, set_at = excluded.set_at, set_by = excluded.set_by`)
	})
}

// DeleteSecret returns ErrNotFound if there is none.
func (s *Store) DeleteSecret(ctx context.Context, project, name string) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrNotFound, `DELETE FROM secrets WHERE project = $1 AND name = $2`, text(project), text(name))
	})
}

// Secret gives a value for the server's own use, or ErrNotFound, or ErrOtherRepository. No caller may get it.
func (s *Store) Secret(ctx context.Context, scope SecretScope, name string) ([]byte, error) {
	var sealed []byte
	var repository string
	err := s.read(ctx).one([]any{&sealed, &repository},
		`SELECT sealed, repository FROM secrets WHERE project = $1 AND name = $2`, scope.Project, name)
	if err != nil {
		return nil, err
	}
	if repository != scope.Repository {
		return nil, ErrOtherRepository
	}
	return s.unseal(sealed, scope.place(name))
}

// Secrets lists a project's secrets by name, without their values. Those of another repository are marked.
func (s *Store) Secrets(ctx context.Context, scope SecretScope) (secrets []*controllerv1.Secret, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		secret := &controllerv1.Secret{}
		var set int64
		var repository string
		err := rows.Scan(&secret.Name, &set, &secret.SetBy, &repository)
		secret.Set = timestamp(set)
		if repository != scope.Repository {
			secret.OtherRepository = repository
		}
		secrets = append(secrets, secret)
		return err
	}, `SELECT name, set_at, set_by, repository FROM secrets WHERE project = $1 ORDER BY name`, text(scope.Project))
	return secrets, err
}
