package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// beat is how often a feed judges its caller again and tells the job's state, which also shows that it lives.
	beat = time.Second
	// stallTime is how long a browser may leave a feed unread. It carries on from its offset afterwards.
	stallTime = time.Minute
)

// frame is one line of a feed. Its rows are the events that the grid needs, without any output.
type frame struct {
	Next  uint64   `json:"next,omitempty"`
	Rows  []row    `json:"rows,omitempty"`
	Diffs int      `json:"diffs,omitempty"`
	Job   *jobView `json:"job,omitempty"`
	Now   int64    `json:"now,omitempty"`
	Done  bool     `json:"done,omitempty"`

	prompted bool
}

// row is a kind, a time in milliseconds, and then what model.js takes for that kind.
type row []any

func newFrame(batch store.Batch) (frame, error) {
	f := frame{Next: batch.Next}
	err := eachEvent(batch, func(g *glance) error {
		if g.isOutput {
			return nil
		}
		e, err := g.decode()
		if r := rowOf(e); r != nil {
			f.Rows = append(f.Rows, r)
		}
		f.Diffs += len(e.GetResult().GetDiffs())
		f.prompted = f.prompted || e.GetPrompt() != nil || e.GetPromptClosed() != nil
		return err
	})
	return f, err
}

func rowOf(e *eventsv1.Event) row {
	at := e.GetTime().AsTime().UnixMilli()
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		play := kind.PlayStarted
		return row{"play", at, play.GetName(), play.GetPlaybook(), append([]string{}, play.GetHosts()...), play.GetCheck(),
			append([]string{}, play.GetLaterHosts()...)}
	case *eventsv1.Event_TaskStarted:
		task := kind.TaskStarted
		return row{"task", at, e.GetTask(), e.GetOffset(), task.GetName(), place(task.GetPosition()), task.GetHandler(), task.GetCheck()}
	case *eventsv1.Event_HostStarted:
		return row{"start", at, e.GetTask(), e.GetHost()}
	case *eventsv1.Event_Result:
		result := kind.Result
		if result.Item != nil && result.GetFailure() == nil {
			return nil
		} else if result.Item != nil {
			return append(row{"failedItem", at, e.GetTask(), e.GetHost()}, causeOf(e)...)
		}
		r := row{"result", at, e.GetTask(), e.GetHost(), statusOf(result), result.GetDuration().AsDuration().Milliseconds()}
		return append(r, causeOf(e)...)
	case *eventsv1.Event_Included: // An include that succeeds has no result.
		return row{"included", at, e.GetTask(), append([]string{}, kind.Included.GetHosts()...)}
	case *eventsv1.Event_Notice:
		level := strings.ToLower(strings.TrimPrefix(kind.Notice.GetLevel().String(), "LEVEL_"))
		return row{"notice", at, level, e.GetHost(), noticeText(kind.Notice)}
	case *eventsv1.Event_RunEnded:
		return row{"end", at, kind.RunEnded.GetUnfinished().GetResumeId() != ""}
	}
	return nil
}

// causeOf gives a failure's gist, and what it has in common with those of hosts that failed alike.
func causeOf(e *eventsv1.Event) row {
	result := e.GetResult()
	if result.GetFailure() == nil {
		return nil
	}
	gist := plain(report.Gist(result))
	return row{gist, report.WithoutParticulars(gist, e.GetHost(), result.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE)}
}

func statusOf(result *eventsv1.Result) string {
	switch failed := result.GetFailure() != nil; {
	case failed && result.GetIgnored():
		return "ignored"
	case failed && result.GetRescued():
		return "rescued"
	}
	return report.StatusName(result.GetStatus())
}

// feed follows a job from an offset. It doesn't count as somebody who can answer:
// a forgotten tab must not make a job wait at a prompt that would else go on.
func (s *Site) feed(v *visit) error {
	offset, err := v.number("offset", 64)
	if err != nil {
		return err
	}
	state, err := s.stateFrame(v)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(v.Context())
	defer stop()
	frames, ended := make(chan frame, 16), make(chan error, 1)
	go func() {
		defer close(frames)
		ended <- s.Service.Watch(ctx, v.caller, &controllerv1.WatchRequest{JobId: v.jobID(), Offset: offset}, func(batch store.Batch) error {
			f, err := newFrame(batch)
			if err != nil {
				return err
			}
			select {
			case frames <- f:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}()
	out := newLines(v)
	defer out.close()
	if err := s.relay(v, out, state, frames, ended); err != nil && !out.broken {
		s.explain(v, err) // The browser asks again, and is told then.
	}
	return nil
}

func (s *Site) relay(v *visit, out *lines, f frame, frames <-chan frame, ended <-chan error) (err error) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		if err := out.send(f, len(frames) == 0 || f.Job != nil); err != nil || f.Done {
			return err
		}
		if f.prompted {
			f, err = s.stateFrame(v)
		} else {
			f, err = s.nextFrame(v, ticker.C, frames, ended)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Site) nextFrame(v *visit, beats <-chan time.Time, frames <-chan frame, ended <-chan error) (frame, error) {
	select {
	case <-beats:
		return s.stateFrame(v)
	case f, more := <-frames:
		if more {
			return f, nil
		}
	}
	if err := <-ended; err != nil {
		return frame{}, err
	}
	f, err := s.stateFrame(v)
	f.Done = true
	return f, err
}

// stateFrame fails once the session has ended, or its caller may see the job no longer.
func (s *Site) stateFrame(v *visit) (frame, error) {
	caller, err := s.callerOf(v)
	if err != nil {
		return frame{}, err
	}
	job, err := s.Service.Job(v.Context(), caller, v.jobID())
	if err != nil {
		return frame{}, err
	}
	return frame{Job: new(describe(job)), Now: time.Now().UnixMilli()}, nil
}

// lines writes JSON Lines as they come.
type lines struct {
	control *http.ResponseController
	packer  *gzip.Writer
	encoder *json.Encoder
	broken  bool
}

func newLines(v *visit) *lines {
	l, header := &lines{control: http.NewResponseController(v.w)}, v.w.Header()
	header.Set("Content-Type", "application/jsonl")
	header.Set("X-Accel-Buffering", "no") // Or nginx holds the lines back.
	var w io.Writer = v.w
	if strings.Contains(v.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		l.packer, _ = gzip.NewWriterLevel(w, gzip.BestSpeed)
		w = l.packer
	}
	l.encoder = json.NewEncoder(w)
	return l
}

func (l *lines) send(f frame, flush bool) error {
	_ = l.control.SetWriteDeadline(time.Now().Add(stallTime))
	err := l.encoder.Encode(f)
	if err == nil && flush && l.packer != nil {
		err = l.packer.Flush()
	}
	if err == nil && flush {
		err = l.control.Flush()
	}
	l.broken = err != nil
	return err
}

func (l *lines) close() {
	if l.packer != nil {
		_ = l.packer.Close()
	}
}

// number reads a parameter of the query, which is 0 if left out.
func (v *visit) number(name string, bits int) (uint64, error) {
	text := v.URL.Query().Get(name)
	n, err := strconv.ParseUint(text, 10, bits)
	if err != nil && text != "" {
		return 0, invalid("%s must be a whole number, not %q", name, text)
	}
	return n, nil
}
