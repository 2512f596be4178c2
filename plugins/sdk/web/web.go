// Package web is how a module downloads something that it needs, such as a key or an archive.
package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
)

// MaxSmall is the largest answer that Get takes into memory.
const MaxSmall = 16 << 20

// Request returns a GET of address with the usual settings and the task's proxies.
func Request(t *sdk.Task, address string, verify bool) webclient.Request {
	return webclient.Request{
		URL: address, Header: http.Header{"User-Agent": {"ansible-httpget"}},
		Getenv: t.Getenv, Insecure: !verify, Netrc: true, Decompress: true,
	}
}

// Get returns a small document.
func Get(ctx context.Context, t *sdk.Task, request webclient.Request) ([]byte, error) {
	var body small
	err := Download(ctx, t, request, &body)
	return body.buffer.Bytes(), err
}

type small struct{ buffer bytes.Buffer }

func (s *small) Write(data []byte) (int, error) {
	if s.buffer.Len()+len(data) > MaxSmall {
		return 0, fmt.Errorf("it is over the limit of %d MiB", MaxSmall>>20)
	}
	return s.buffer.Write(data)
}

// Download writes out the answer to a request. Any status but a success is an error.
func Download(ctx context.Context, t *sdk.Task, request webclient.Request, to io.Writer) error {
	response, err := request.Do(ctx)
	if err == nil {
		defer response.Close()
		if err = fmt.Errorf("the server answered %d %s", response.Status, response.Reason); response.OK() {
			err = Save(ctx, t, response, to)
		}
	}
	if err != nil {
		return fmt.Errorf("download %s: %w", webclient.Redact(request.URL), err)
	}
	return nil
}

// Save writes out a body, and shows its progress if it takes long enough to be waited for.
func Save(ctx context.Context, t *sdk.Task, response *webclient.Response, to io.Writer) error {
	_, err := filetree.Copy(&meter{ctx: ctx, task: t, to: to, total: max(response.Size, 0), start: time.Now()}, response)
	return err
}

type meter struct {
	ctx         context.Context
	task        *sdk.Task
	to          io.Writer
	done, total int64
	start       time.Time
}

func (m *meter) Write(data []byte) (int, error) {
	const large, slow = 32 << 20, 500 * time.Millisecond
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.done += int64(len(data)); m.total >= large || time.Since(m.start) > slow {
		m.task.Progress("download", m.done, m.total)
	}
	return m.to.Write(data)
}
