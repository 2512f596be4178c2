package store

import (
	"crypto/sha256"
	"errors"
	"testing"
	"time"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestOneServerSyncsAProjectAndAnswersOnlyWhatWasAskedBefore(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		must(t, s.NotePush(ctx, "shop", "1"))
		if err := s.NotePush(ctx, "shop", "1"); !errors.Is(err, ErrRepeated) {
			t.Errorf("a repeated delivery: %v", err)
		}
		lapsed, err := s.ClaimSync(ctx, "shop", Project{}, 0)
		must(t, err)
		claim, err := s.ClaimSync(ctx, "shop", Project{}, time.Minute)
		must(t, err)
		if _, err := s.ClaimSync(ctx, "shop", Project{}, time.Minute); !errors.Is(err, ErrNotHeld) {
			t.Errorf("a second claim: %v", err)
		}
		must(t, s.NotePush(ctx, "shop", "2"))
		must(t, s.EndSync(ctx, claim, &controllerv1.Revision{Commit: "new"}))
		if err := s.EndSync(ctx, lapsed, &controllerv1.Revision{Commit: "old"}); !errors.Is(err, ErrNotHeld) {
			t.Errorf("the end of a lapsed claim: %v", err)
		}
		project, err := s.Project(ctx, "shop")
		must(t, err)
		_, revision, err := s.Revision(ctx, "shop")
		if err != nil || revision.GetCommit() != "new" || project.Asked != 2 || project.Answered != 1 {
			t.Errorf("got %+v, %v, %v", project, revision, err)
		}
	})
}

func TestPruningKeepsOnlyAProjectsCurrentFiles(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, owner := t.Context(), ProjectOwner("shop")
		for _, content := range []string{"old", "current"} {
			sum := sha256.Sum256([]byte(content))
			writer := s.NewBlobWriter(owner)
			must(t, errors.Join(writer.Begin(ctx, sum[:], int64(len(content))), writer.Write(ctx, []byte(content)), writer.Close(ctx)))
			file := contentNamed(sum[:], len(content))
			file.Path = []byte("/file")
			list, err := s.PutList(ctx, owner, []*controllerv1.File{file})
			must(t, errors.Join(err, s.NotePush(ctx, "shop", content)))
			seen, err := s.Project(ctx, "shop")
			must(t, err)
			claim, err := s.ClaimSync(ctx, "shop", seen, time.Minute)
			must(t, errors.Join(err, s.EndSync(ctx, claim, &controllerv1.Revision{FileList: list})))
		}
		must(t, s.write(ctx, func(q session) error { return q.exec(`UPDATE blobs SET used = 1`) }))
		must(t, s.Prune(ctx, time.Hour))
		blobs, err := s.Blobs(ctx, owner)
		current := sha256.Sum256([]byte("current"))
		if _, kept := blobs[string(current[:])]; err != nil || !kept || len(blobs) != 2 {
			t.Errorf("left: %v, %v", blobs, err)
		}

		for _, step := range []struct {
			age   string
			named []string
			left  int
		}{
			{age: `checked`, left: 2},
			{age: `1`, named: []string{"shop"}, left: 2},
			{age: `1`, named: []string{"blog"}, left: 0},
		} {
			must(t, s.write(ctx, func(q session) error {
				return errors.Join(q.exec(`UPDATE blobs SET used = 1`), q.exec(`UPDATE projects SET checked = `+step.age))
			}))
			must(t, errors.Join(s.DropOtherProjects(ctx, step.named), s.Prune(ctx, time.Hour)))
			if blobs, err := s.Blobs(ctx, owner); err != nil || len(blobs) != step.left {
				t.Errorf("after %+v: %v, %v", step, blobs, err)
			}
		}
	})
}
