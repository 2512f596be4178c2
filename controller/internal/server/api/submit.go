package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/plan"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The limits on each caller.
const (
	maxQueued     = 1000
	maxStored     = 16 << 30
	maxText       = 512 // Of a title, revision or request key.
	maxAnswerWait = 7 * 24 * time.Hour
)

// Submit queues a job, or names the content that it lacks for one.
func (s *Service) Submit(ctx context.Context, c *access.Caller, req *controllerv1.SubmitRequest) (*controllerv1.SubmitResponse, error) {
	if !c.May(access.Plan, access.Run) {
		return nil, denied(c, "submit jobs")
	}
	if err := s.checkNotLaunched(ctx, c, req.GetSpec()); err != nil {
		return nil, err
	}
	list, err := s.Store.ListOf(ctx, c.Owner, req.GetSpec())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return &controllerv1.SubmitResponse{Missing: [][]byte{req.GetSpec().GetFileList()}}, nil
	case errors.Is(err, store.ErrBadList):
		return nil, invalid("%v", err)
	case err != nil:
		return nil, err
	}
	job, err := describe(c, req, list)
	if err != nil {
		return nil, err
	}
	key := req.GetRequestKey()
	if key == "" {
		key = rand.Text()
	}
	var missing [][]byte
	made, err := s.queueOnce(ctx, c.Owner, key, func() (_ store.Job, err error) {
		missing, err = s.admitList(ctx, c, c.Owner, req.GetSpec(), list)
		if err != nil || len(missing) > 0 {
			return store.Job{}, err
		}
		req.Spec.Attended = req.GetInteractive()
		return s.Store.CreateJob(ctx, job, key, req.GetSpec(), req.GetInteractive() && c.MayOnJob(job, access.Answer))
	})
	if err == nil && len(missing) > 0 {
		return &controllerv1.SubmitResponse{Missing: missing}, nil
	}
	if errors.Is(err, store.ErrNotResumable) {
		return nil, notResumable(req.GetSpec().GetResume().GetId())
	}
	if err != nil {
		return nil, err
	}
	if !c.MayOnJob(made, access.View) {
		return nil, status.Error(codes.AlreadyExists, "that request key has been used; choose another")
	}
	same, err := s.Store.MadeFrom(ctx, made.GetId(), job.Digest)
	if err == nil && !same {
		same, err = s.isRetry(ctx, made.GetId(), req.GetSpec(), list)
	}
	if err == nil && !same {
		return nil, status.Errorf(codes.AlreadyExists,
			"that request key made the job %s, which had other flags, variables or files; give each command a key of its own", made.GetId())
	}
	return &controllerv1.SubmitResponse{Job: s.shown(made)}, err
}

// isRetry says whether a spec is a job's own, but for files that are now as that job left them.
func (s *Service) isRetry(ctx context.Context, id string, spec *run.Spec, list *store.List) (bool, error) {
	changes, err := s.Store.Fetched(ctx, id)
	if err != nil {
		return false, err
	}
	blobs, err := s.Store.Blobs(ctx, id)
	if err != nil {
		return false, err
	}
	left := make(map[string]*controllerv1.File, len(changes))
	for _, change := range changes {
		left[string(change.GetPath())] = change
	}
	for _, file := range list.Files {
		change := left[string(file.GetPath())]
		if change == nil || file.GetLeftOut() != nil {
			continue
		}
		if blob, whole := blobs.OfFetched(change); whole {
			change, err = s.Store.WithSum(ctx, id, change, blob)
		}
		if err != nil || !bundle.SameContent(file, change) {
			return false, passingIfAway(err)
		}
	}
	digest, err := run.DigestWith(spec, run.ContentDigest(list.Files, changes...))
	if err != nil {
		return false, err
	}
	return s.Store.MadeFrom(ctx, id, digest)
}

func describe(c *access.Caller, req *controllerv1.SubmitRequest, list *store.List) (store.Job, error) {
	spec, wait := req.GetSpec(), req.GetWaitForAnswers().AsDuration()
	switch {
	case spec == nil:
		return store.Job{}, invalid("this server takes a RunSpec, not a command line: upgrade drover, or the Go client, to the server's release")
	case max(len(spec.GetTitle()), len(req.GetRevision()), len(req.GetRequestKey())) > maxText:
		return store.Job{}, invalid("a title, a revision and a request key may each have at most %d bytes", maxText)
	case spec.GetPredictions() != nil:
		return store.Job{}, invalid("a plan is applied by its digest, with ApplyPlan")
	case wait < 0 || wait > maxAnswerWait:
		return store.Job{}, invalid("a job may wait for an answer for at most %s", maxAnswerWait)
	}
	if err := cmp.Or(run.Check(spec), plan.Check(spec), bundle.Check(spec.GetFiles())); err != nil {
		return store.Job{}, invalid("%v", err)
	}
	kind := run.Kind(spec)
	rule, limits, ok := c.Grant(access.Action(kind))
	if !ok {
		return store.Job{}, denied(c, "use `drover "+kind+"`")
	}
	digest, err := run.DigestWith(spec, list.Content())
	if err != nil {
		return store.Job{}, err
	}
	proof, err := json.Marshal(c.Proof)
	return store.Job{
		Job:   &controllerv1.Job{Kind: kind, Title: spec.GetTitle(), Caller: c.Name, Rule: rule, Revision: req.GetRevision(), Request: requestOf(spec)},
		Owner: c.Owner, Serial: c.Serial, Proof: string(proof), Digest: digest, Limits: limits, AnswerWait: wait,
	}, err
}

// admit checks that there is room for a spec, and gives the hashes of what the owner of its files lacks.
func (s *Service) admit(ctx context.Context, c *access.Caller, owner string, spec *run.Spec) (missing [][]byte, err error) {
	list, err := s.Store.ListOf(ctx, owner, spec)
	if err != nil {
		return nil, err
	}
	return s.admitList(ctx, c, owner, spec, list)
}

func (s *Service) checkRoom(ctx context.Context, c *access.Caller) error {
	queued, err := s.Store.CountQueued(ctx, c.Owner)
	if err == nil && queued >= maxQueued {
		return status.Errorf(codes.FailedPrecondition, "you have %d jobs queued, which is the limit; wait for them, or cancel some", queued)
	}
	return err
}

func (s *Service) admitList(ctx context.Context, c *access.Caller, owner string, spec *run.Spec, list *store.List) (missing [][]byte, err error) {
	if err := s.checkRoom(ctx, c); err != nil {
		return nil, err
	}
	key := bundleKey{owner: owner, files: list.Key(), list: string(spec.GetFileList())}
	if s.complete.has(key) {
		return nil, nil
	}
	files := list.Files
	if list.Stored != nil { // It must outlast the queue too.
		files = append(slices.Clip(files), list.Stored)
	}
	blobs, err := s.Store.BlobsOf(ctx, owner, files)
	if err != nil {
		return nil, err
	}
	var used []store.Blob
	asked := map[string]bool{}
	for _, file := range files {
		sum := file.GetSha256()
		switch blob, have := blobs[string(sum)]; {
		case have && blob.Size != file.GetSize():
			return nil, invalid("the size of %q is not that of its content", file.GetPath())
		case have:
			used = append(used, blob)
		case sum != nil && !asked[string(sum)]:
			asked[string(sum)], missing = true, append(missing, bytes.Clone(sum))
		}
	}
	err = s.Store.Touch(ctx, used)
	if err == nil && len(missing) == 0 {
		s.complete.add(key)
	}
	return missing, err
}

// Upload stores the content that receive gives, until that returns io.EOF.
func (s *Service) Upload(ctx context.Context, c *access.Caller, receive func() (*controllerv1.UploadRequest, error)) error {
	if !c.May(access.Plan, access.Run) {
		return denied(c, "submit jobs")
	}
	stored, err := s.Store.StoredBytes(ctx, c.Owner)
	writer := s.Store.NewBlobWriter(c.Owner)
	for files := 0; err == nil; {
		var part *controllerv1.UploadRequest
		if part, err = receive(); err != nil {
			break
		}
		if len(part.GetSha256()) > 0 {
			files++
			if stored += min(part.GetSize(), maxStored); files > bundle.MaxFiles || part.GetSize() > bundle.MaxBytes || stored > maxStored {
				return status.Errorf(codes.FailedPrecondition, "the upload is over a limit: %d files and %d GiB in a bundle, or %d GiB of a caller's in a week",
					bundle.MaxFiles, bundle.MaxBytes>>30, maxStored>>30)
			}
			err = writer.Begin(ctx, part.GetSha256(), part.GetSize())
		}
		if len(part.GetData()) > bundle.PartSize {
			return invalid("a part of a file may have at most %d bytes", bundle.PartSize)
		} else if err == nil {
			err = writer.Write(ctx, part.GetData())
		}
	}
	if errors.Is(err, io.EOF) {
		err = writer.Close(ctx)
	}
	if errors.Is(err, store.ErrBadContent) {
		return invalid("%v", err)
	}
	return err
}
