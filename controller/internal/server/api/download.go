package api

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

type sendFiles = func(*controllerv1.DownloadResponse) error

// Download sends the files that a job fetched.
func (s *Service) Download(ctx context.Context, c *access.Caller, req *controllerv1.DownloadRequest, send sendFiles) error {
	job, err := s.jobWithFiles(ctx, c, req.GetJobId())
	switch {
	case err != nil:
		return err
	case req.GetEarly():
		return s.sendEarly(ctx, c, job, send)
	case !job.Over():
		return status.Error(codes.FailedPrecondition, "the job's files come when it is over, and it is still "+StateName(job.GetState()))
	}
	return passingIfAway(s.sendStored(ctx, job.GetId(), req.GetHeld(), send))
}

// passingIfAway has the client try again for a file whose replica can't be reached.
func passingIfAway(err error) error {
	if errors.Is(err, store.ErrHolderAway) {
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}

// jobWithFiles finds a job whose files the caller may have.
func (s *Service) jobWithFiles(ctx context.Context, c *access.Caller, id string) (store.Job, error) {
	job, view, err := s.viewJob(ctx, c, id, access.View)
	switch {
	case err != nil:
		return store.Job{}, err
	case view != nil && view.hidesAny: // A file doesn't say which host it came from.
		return store.Job{}, denied(c, "get the files of a job that has other hosts than theirs")
	case c.OnlyLaunched(job):
		return store.Job{}, denied(c, "get the files of a saved job")
	}
	return job, nil
}

// sendEarly looks at the caller's rights again for each file, since the job has had no hosts at first.
func (s *Service) sendEarly(ctx context.Context, c *access.Caller, job store.Job, send sendFiles) error {
	if job.Owner != c.Owner {
		return denied(c, "get the files of another caller's job before it is over")
	}
	if job.Over() {
		return nil
	}
	return s.Store.Early.Follow(ctx, job.GetId(), func(part *controllerv1.DownloadResponse) error {
		if part.GetFile() != nil {
			if _, err := s.jobWithFiles(ctx, c.Current(), job.GetId()); err != nil {
				return err
			}
		}
		return send(part)
	})
}

func (s *Service) sendStored(ctx context.Context, id string, held []*controllerv1.File, send sendFiles) error {
	files, err := s.Store.Fetched(ctx, id)
	if err != nil || len(files) == 0 {
		return err
	}
	blobs, err := s.Store.Blobs(ctx, id)
	if err != nil {
		return err
	}
	heldAt := map[string]*controllerv1.File{}
	for _, file := range held {
		heldAt[string(file.GetPath())] = file
	}
	for _, file := range files {
		blob, whole := blobs.OfFetched(file)
		if !whole && file.GetSha256() != nil {
			continue
		}
		theirs := heldAt[string(file.GetPath())]
		isHeld := theirs != nil && file.Crc32C != nil && theirs.GetSize() == file.GetSize() && theirs.GetCrc32C() == file.GetCrc32C()
		if !isHeld {
			file, err = s.Store.WithSum(ctx, id, file, blob)
		}
		if err == nil {
			err = send(&controllerv1.DownloadResponse{File: file, Held: isHeld})
		}
		if err == nil && whole && !isHeld {
			err = s.Store.ReadFetched(ctx, id, blob, func(part []byte) error { return send(&controllerv1.DownloadResponse{Data: part}) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
