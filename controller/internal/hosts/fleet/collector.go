package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// unusedOutput is how much is kept of the end of output that only people read.
const unusedOutput = 8 << 20

// collector builds a reply from a task's events, within limits that hold whatever an agent sends.
type collector struct {
	call                   *remote.Call
	count                  uint64
	ended, returned        bool
	stdout, stderr, result pieces
	// beforeEnd is what a module that did not return had sent of its result.
	beforeEnd pieces
}

// pieces gathers bytes with no copy as it grows. Over the limit it only counts them.
type pieces struct {
	parts   [][]byte
	size    int64
	dropped int64
}

func (p *pieces) over() bool { return p.size > wire.MaxOutput }

func (p *pieces) add(data []byte) {
	p.size += int64(len(data))
	switch last := len(p.parts) - 1; {
	case p.over():
		p.parts = nil
	case last >= 0 && len(p.parts[last]) < 4096:
		p.parts[last] = append(p.parts[last], data...)
	case len(data) > 0:
		p.parts = append(p.parts, data)
	}
}

// keepEnd drops whole parts from the front, as long as limit bytes remain.
func (p *pieces) keepEnd(limit int64) {
	for len(p.parts) > 0 && p.size-int64(len(p.parts[0])) >= limit {
		first := int64(len(p.parts[0]))
		p.parts[0] = nil
		p.parts, p.size, p.dropped = p.parts[1:], p.size-first, p.dropped+first
	}
}

func (p *pieces) join() []byte {
	if len(p.parts) == 1 {
		return p.parts[0]
	}
	return slices.Concat(p.parts...)
}

func (c *collector) add(event *modulev1.Event, payload mem.BufferSlice) error {
	c.count++
	if watcher := c.call.Watcher; watcher != nil {
		if data := event.GetStdout(); len(data) > 0 {
			watcher.Output(false, data)
		}
		if data := event.GetStderr(); len(data) > 0 {
			watcher.Output(true, data)
		}
		if progress := event.GetProgress(); progress != nil {
			watcher.Progress(dial.Shorten(string(progress.GetLabel())), progress.GetDone(), progress.GetTotal())
		}
	}
	if outcome := event.GetOutcome(); outcome != nil {
		c.ended = true
		c.returned = outcome.GetEnding() == modulev1.Ending_ENDING_RETURNED
		if !c.returned {
			c.beforeEnd = c.result
			c.result = pieces{}
		}
	}
	c.stdout.add(event.GetStdout())
	c.stderr.add(event.GetStderr())
	if c.call.OutputUnused {
		c.stdout.keepEnd(unusedOutput)
		c.stderr.keepEnd(unusedOutput)
	}
	if c.result.add(event.GetResult()); c.result.over() {
		return failed("the task's result is over the limit of %d MiB", wire.MaxOutput>>20)
	}
	if len(payload) == 0 {
		return nil
	}
	defer payload.Free()
	if c.call.Data == nil || payload.Len() > wire.ChunkSize {
		return failed("the host sent data that the task did not ask for")
	}
	data := payload.MaterializeToBuffer(wire.Buffers())
	defer data.Free()
	if _, err := c.call.Data.Write(data.ReadOnlyData()); err != nil {
		return &remote.Error{Class: remote.Failed, Err: err}
	}
	return nil
}

func (c *collector) reply(outcome *modulev1.Outcome, user string) (*remote.Reply, error) {
	switch outcome.GetEnding() {
	case modulev1.Ending_ENDING_ABANDONED:
		return nil, lost(errors.New("the agent ended the task part-way, because it was stopping or had heard nothing from the controller"))
	case modulev1.Ending_ENDING_CANCELLED:
		return nil, failed("the task was cancelled on the host")
	}
	reply := &remote.Reply{Result: c.result.join(), HasOutput: outcome.GetHasOutput(), User: dial.Shorten(user), Trace: string(outcome.GetTrace())}
	reply.Findings = outcome.GetFindings()
	reply.Untouched = c.returned && outcome.GetUntouched()
	if !reply.HasOutput {
		return reply, nil
	}
	if c.stdout.over() || c.stderr.over() {
		failure := failed("the command ran, but its %d MiB of output is over the limit of %d MiB that a result holds",
			(c.stdout.size+c.stderr.size)>>20, wire.MaxOutput>>20)
		failure.Hint = "send the output to a file, and fetch that"
		return nil, failure
	}
	if dropped := c.stdout.dropped + c.stderr.dropped; dropped > 0 && c.call.Watcher != nil {
		c.call.Watcher.Warn(fmt.Sprintf("the result leaves out the first %d bytes of output; only a registered one keeps more than %d MiB",
			dropped, unusedOutput>>20))
	}
	reply.Stdout, reply.Stderr = c.stdout.join(), c.stderr.join()
	if outcome.GetTrimOutput() {
		reply.Stdout, reply.Stderr = bytes.TrimRight(reply.Stdout, "\r\n"), bytes.TrimRight(reply.Stderr, "\r\n")
	}
	return reply, nil
}
