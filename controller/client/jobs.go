package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Files lists and hashes files and folders for a RunSpec. It lists .git, what .droverignore names
// and links that lead elsewhere as left out, so that a job that needs one fails.
func Files(paths ...string) ([]*controllerv1.File, error) {
	return bundle.Collect(bundle.Selection{Paths: paths})
}

// Submit makes one job, however often it has to try. It gives the request a key if it has none,
// and uploads the content that the server lacks from the files' paths.
func (c *Client) Submit(ctx context.Context, req *controllerv1.SubmitRequest) (*controllerv1.Job, error) {
	return c.SubmitListed(ctx, req, nil)
}

// SubmitListed is Submit for a spec with a FileList. It calls list for that encoded list only if the server lacks something.
func (c *Client) SubmitListed(ctx context.Context, req *controllerv1.SubmitRequest, list func() ([]byte, error)) (*controllerv1.Job, error) {
	if req.GetRequestKey() == "" {
		req.RequestKey = rand.Text()
	}
	var job *controllerv1.Job
	lacking := math.MaxInt
	// After a broken upload, the server names only what it has not kept.
	err := c.retry(ctx, func(progress func()) error {
		for range 4 {
			response, err := c.submitOnce(ctx, req)
			if job = response.GetJob(); err != nil || job != nil {
				return err
			}
			missing := response.GetMissing()
			lacksList := len(missing) == 1 && bytes.Equal(missing[0], req.GetSpec().GetFileList())
			if len(missing) < lacking && !lacksList {
				lacking = len(missing)
				progress()
			}
			if err := c.upload(ctx, req.GetSpec(), list, missing); err != nil {
				return err
			}
		}
		return errors.New("the server keeps asking for files that it has been sent")
	})
	if job != nil { // Whoever has given up must still learn of it.
		return job, nil
	}
	return nil, err
}

// submitOnce outlasts ctx a little, so that whoever gives up learns of the job that they must cancel.
func (c *Client) submitOnce(ctx context.Context, req *controllerv1.SubmitRequest) (*controllerv1.SubmitResponse, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })()
	return c.API.Submit(lasting, req)
}

func (c *Client) upload(ctx context.Context, spec *controllerv1.RunSpec, list func() ([]byte, error), missing [][]byte) (err error) {
	files := spec.GetFiles()
	var encoded []byte
	if list != nil {
		if encoded, err = list(); err != nil {
			return err
		}
		if files, err = bundle.Decode(encoded); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.API.Upload(ctx)
	if err != nil {
		return err
	}
	send := func(part []byte) error { return stream.Send(&controllerv1.UploadRequest{Data: part}) }
	wanted := map[string]bool{}
	for _, sum := range missing {
		wanted[string(sum)] = true
	}
	if list != nil && wanted[string(spec.GetFileList())] {
		err = stream.Send(&controllerv1.UploadRequest{Sha256: spec.GetFileList(), Size: int64(len(encoded))})
		for part := range slices.Chunk(encoded, bundle.SendSize) {
			err = cmp.Or(err, send(part))
		}
	}
	for _, file := range files {
		if err != nil || !wanted[string(file.GetSha256())] {
			continue
		}
		delete(wanted, string(file.GetSha256()))
		if err = stream.Send(&controllerv1.UploadRequest{Sha256: file.GetSha256(), Size: file.GetSize()}); err == nil {
			err = bundle.Send(string(file.GetPath()), file.GetSize(), send)
		}
	}
	if err == nil || err == io.EOF { //nolint:errorlint // Send's own word for a stream that the server ended; a short file wraps it.
		_, err = stream.CloseAndRecv()
	}
	return err
}

// Watch hands each a job's events from req's offset on, once and in order, and returns the last.
// After a broken connection it carries on where it was. An error says nothing of how the job fared.
func (c *Client) Watch(ctx context.Context, req *controllerv1.WatchRequest, each func(*eventsv1.Event)) (end *eventsv1.RunEnded, err error) {
	next := req.GetOffset()
	err = c.retry(ctx, func(progress func()) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.API.Watch(ctx, &controllerv1.WatchRequest{JobId: req.GetJobId(), Offset: next, Interactive: req.GetInteractive()})
		if err == nil {
			if header, _ := stream.Header(); header != nil { // A quiet job gives no other sign that the server is back.
				progress()
			}
		}
		for err == nil && end == nil {
			var response *controllerv1.WatchResponse
			response, err = stream.Recv()
			for _, event := range response.GetEvents() {
				each(event)
				next, end = event.GetOffset()+1, event.GetRunEnded()
			}
		}
		if errors.Is(err, io.EOF) {
			return status.Errorf(codes.OutOfRange, "the job ended before the offset %d", next)
		}
		return err
	})
	return end, err
}
