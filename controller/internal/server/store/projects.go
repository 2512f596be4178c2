package store

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// ProjectsTopic tells that a project is to be synced, or has been.
const ProjectsTopic = "projects"

// pushLife is how long a webhook's delivery is remembered. Git hosts offer to repeat one for a few days.
const pushLife = 30 * 24 * time.Hour

// ErrRepeated says that a webhook's delivery has come before.
var ErrRepeated = errors.New("the delivery has come before")

// Project is how far the servers have followed a repository.
type Project struct {
	// Source names the repository and branch that the rest is about.
	Source string
	// RevisionID is that of the last good revision, or empty.
	RevisionID string
	// Tried is the commit that need not be fetched again.
	Tried       string
	Problem     string
	Unreachable bool
	Checked     *timestamppb.Timestamp
	// Age is the time since Checked.
	Age time.Duration
	// Asked counts the requests for a sync, and Answered is the last that one has met.
	Asked, Answered int64
	// Afresh says that a request wants even the tried commit fetched.
	Afresh  bool
	Syncing bool
}

// ProjectOwner owns the content of a project's files.
func ProjectOwner(project string) string { return "project " + project }

// FilesOwner owns the content of a job's files. All who launch a project's jobs share them.
func (j Job) FilesOwner() string {
	if launched := j.GetSavedJob(); launched != nil {
		return ProjectOwner(launched.GetProject())
	}
	return j.Owner
}

func (q session) saveLaunch(id string, launched *controllerv1.SavedJobRun) error {
	encoded, err := proto.Marshal(launched)
	if err != nil || launched == nil {
		return err
	}
	return q.exec(`UPDATE jobs SET saved_job = $1, launched = $2 WHERE id = $3`, launched.GetName(), encoded, id)
}

// Project is empty for one that has never been synced.
func (s *Store) Project(ctx context.Context, name string) (Project, error) {
	return s.read(ctx).project(name)
}

func (q session) project(name string) (p Project, err error) {
	var checked, now, afresh, leaseEnd int64
	fields := []any{
		&p.Source, &p.RevisionID, &p.Tried, &p.Problem, &p.Unreachable, &checked, &p.Asked, &p.Answered, &afresh, &leaseEnd, &now,
	}
	err = q.one(fields, `SELECT source, revision_id, tried, problem, unreachable, checked, asked, answered, afresh, lease_until, {now}
		FROM projects WHERE name = $1`, name)
	if errors.Is(err, ErrNotFound) {
		return Project{}, nil
	}
	p.Checked = timestamp(checked)
	p.Age = time.Duration(now-checked) * time.Microsecond
	p.Afresh = afresh > p.Answered
	p.Syncing = leaseEnd > now
	return p, err
}

// Revision gives a project's last good revision, and the id of that.
func (s *Store) Revision(ctx context.Context, name string) (id string, revision *controllerv1.Revision, err error) {
	var sealed []byte
	err = s.read(ctx).one([]any{&id, &sealed}, `SELECT revision_id, revision FROM projects WHERE name = $1 AND revision_id <> ''`, name)
	if err != nil {
		return "", nil, err
	}
	encoded, err := s.unseal(sealed, "revision/"+name)
	if err != nil {
		return "", nil, err
	}
	revision = &controllerv1.Revision{}
	return id, revision, proto.Unmarshal(encoded, revision)
}

// AskSync has some server sync a project. That is done once the project's Answered reaches the number that it returns.
func (s *Store) AskSync(ctx context.Context, name string, afresh bool) (asked int64, err error) {
	err = s.write(ctx, func(q session) error {
		asked, err = q.askSync(name)
		if err != nil || !afresh {
			return err
		}
		return q.exec(`UPDATE projects SET afresh = asked WHERE name = $1`, name)
	}, ProjectsTopic)
	return asked, err
}

func (q session) askSync(name string) (asked int64, err error) {
	err = q.one([]any{&asked}, `INSERT INTO projects (name, asked) VALUES ($1, 1)
		ON CONFLICT (name) DO UPDATE SET asked = projects.asked + 1 RETURNING asked`, name)
	return asked, err
}

// NotePush is AskSync for a webhook's delivery. It returns ErrRepeated, and asks for nothing, if that has come before.
func (s *Store) NotePush(ctx context.Context, name, delivery string) error {
	return s.write(ctx, func(q session) error {
		err := q.execOr(ErrRepeated, `INSERT INTO pushes VALUES ($1, $2, {now}) ON CONFLICT DO NOTHING`, name, text(delivery))
		if err == nil {
			_, err = q.askSync(name)
		}
		return err
	}, ProjectsTopic)
}

// SyncClaim is one server's hold on the syncing of a project, which it found as Project says.
type SyncClaim struct {
	Project
	name, syncer string
}

// ClaimSync returns ErrNotHeld if another server is syncing the project, or has done so since it was seen.
func (s *Store) ClaimSync(ctx context.Context, name string, seen Project, lease time.Duration) (SyncClaim, error) {
	c := SyncClaim{name: name, syncer: rand.Text()}
	err := s.write(ctx, func(q session) error {
		err := q.execOr(ErrNotHeld, `UPDATE projects SET syncer = $1, lease_until = {now} + $2
			WHERE name = $3 AND lease_until <= {now} AND checked = $4`,
			c.syncer, lease.Microseconds(), name, seen.Checked.AsTime().UnixMicro())
		if err == nil {
			c.Project, err = q.project(name)
		}
		return err
	})
	return c, err
}

// RenewSync extends a claim, or with a lease of 0 gives it up.
func (s *Store) RenewSync(ctx context.Context, c SyncClaim, lease time.Duration) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrNotHeld, `UPDATE projects SET lease_until = {now} + $1 WHERE name = $2 AND syncer = $3`,
			lease.Microseconds(), c.name, c.syncer)
	})
}

// EndSync stores the Source, Tried, Problem and Unreachable of a claim, and a good revision if there is one.
// The revision of another source is dropped.
func (s *Store) EndSync(ctx context.Context, c SyncClaim, revision *controllerv1.Revision) error {
	encoded, err := proto.Marshal(revision)
	if err != nil {
		return err
	}
	return s.write(ctx, func(q session) error {
		err := q.execOr(ErrNotHeld, `UPDATE projects SET revision_id = CASE WHEN source = $1 THEN revision_id ELSE '' END,
			source = $1, tried = $2, problem = $3, unreachable = $4, answered = $5, checked = {now}, syncer = '', lease_until = 0
			WHERE name = $6 AND syncer = $7`,
			text(c.Source), text(c.Tried), text(c.Problem), flag(c.Unreachable), c.Asked, c.name, c.syncer)
		if err != nil || revision == nil {
			return err
		}
		return q.exec(`UPDATE projects SET revision_id = $1, revision = $2 WHERE name = $3`,
			c.syncer, s.seal(encoded, "revision/"+c.name), c.name)
	}, ProjectsTopic)
}

// DropOtherProjects lets go of the files of each project that is not named, once no server has tried it for
// as long as unused content is kept. One that comes back is fetched anew. Its secrets stay.
func (s *Store) DropOtherProjects(ctx context.Context, named []string) error {
	stale, err := column[string](s.read(ctx),
		`SELECT name FROM projects WHERE revision_id <> '' AND checked < {now} - $1`, uploadLife.Microseconds())
	if err != nil {
		return err
	}
	for _, name := range stale {
		if slices.Contains(named, name) {
			continue
		}
		err := s.write(ctx, func(q session) error {
			return q.exec(`UPDATE projects SET revision_id = '', revision = NULL, tried = '' WHERE name = $1 AND lease_until <= {now}`, name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tendProjects comes before old content is deleted. It keeps each project's current files, however long they go unused.
func (s *Store) tendProjects(ctx context.Context) error {
	names, err := column[string](s.read(ctx), `SELECT name FROM projects WHERE revision_id <> ''`)
	if err != nil || len(names) == 0 {
		return err
	}
	for _, name := range names {
		if err := s.keepRevision(ctx, name); err != nil && !Final(err) {
			return err
		}
	}
	return s.write(ctx, func(q session) error {
		return q.exec(`DELETE FROM pushes WHERE received < {now} - $1`, pushLife.Microseconds())
	})
}

func (s *Store) keepRevision(ctx context.Context, name string) error {
	_, revision, err := s.Revision(ctx, name)
	if err != nil {
		return err
	}
	list, err := s.ListOf(ctx, ProjectOwner(name), &controllerv1.RunSpec{FileList: revision.GetFileList()})
	if err != nil {
		return err
	}
	_, err = s.KeepContent(ctx, ProjectOwner(name), append(slices.Clip(list.Files), list.Stored))
	return err
}

// KeepContent is BlobsOf, and keeps what it finds from being pruned.
func (s *Store) KeepContent(ctx context.Context, owner string, files []*controllerv1.File) (Blobs, error) {
	blobs, err := s.BlobsOf(ctx, owner, files)
	if err != nil {
		return nil, err
	}
	return blobs, s.Touch(ctx, slices.Collect(maps.Values(blobs)))
}
