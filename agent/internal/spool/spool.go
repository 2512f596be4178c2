// Package spool holds what a task has said until its controller has it, so
// that a controller can attach again after a cut with no gap and no repeat.
package spool

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Limit is how many bytes a spool holds before its task must wait.
const Limit = 8 << 20

// ErrGone says that a reader wants events that the spool no longer has, or never had.
var ErrGone = errors.New("the task's earlier output is no longer held")

type entry struct {
	response *agentv1.RunResponse
	payload  mem.BufferSlice
	size     int
}

// Spool is a task's numbered events, and the pull that it waits on. The zero value is ready.
type Spool struct {
	mu      sync.Mutex
	changed chan struct{}
	entries []entry
	first   uint64 // The number of entries[0].
	size    int
	hurried bool
	pull    *modulev1.Pull
	pulled  int64
}

// await unlocks, waits for a change or for done, and locks again.
func (s *Spool) await(done <-chan struct{}) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-changed:
	case <-done:
	}
}

func (s *Spool) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// IsLast reports whether a response ends its task.
func IsLast(response *agentv1.RunResponse) bool {
	return response.GetRefusal() != nil || response.GetEvent().GetOutcome() != nil
}

// Add takes over an event and its payload. It waits while the spool is full, but never with the last one.
func (s *Spool) Add(response *agentv1.RunResponse, payload mem.BufferSlice) {
	e := entry{response, payload, wire.EventCost(response.GetEvent(), payload)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !IsLast(response) {
		for s.size >= Limit && !s.hurried {
			s.await(nil)
		}
		if s.size >= 2*Limit {
			payload.Free()
			return
		}
	}
	s.entries = append(s.entries, e)
	s.size += e.size
	s.wake()
}

// Hurry stops Add from waiting, for a task that is being ended, and so fails
// anyway. What was in flight still fits; anything more is dropped.
func (s *Spool) Hurry() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurried = true
	s.wake()
}

// Ack drops the first count events of the task.
func (s *Spool) Ack(count uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.first < count && len(s.entries) > 0; s.first++ {
		s.entries[0].payload.Free()
		s.size -= s.entries[0].size
		s.entries[0] = entry{}
		s.entries = s.entries[1:]
	}
	s.wake()
}

// SetPull records what the task now waits on.
func (s *Spool) SetPull(pull *modulev1.Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pull, s.pulled = pull, 0
	s.wake()
}

// TakeChunk reports whether a chunk is the next of the current pull, and if so counts it.
// Any other was sent on a stream since cut, or for an earlier pull.
func (s *Spool) TakeChunk(chunk *modulev1.Chunk, size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pull == nil || chunk.GetPull() != s.pull.GetId() || chunk.GetOffset() != s.pulled {
		return false
	}
	s.pulled += int64(size)
	return true
}

// Reader is one stream's place in a spool.
type Reader struct {
	spool *Spool
	next  uint64
	pull  uint32
}

// From starts reading after the first offset events.
func (s *Spool) From(offset uint64) *Reader { return &Reader{spool: s, next: offset} }

// Next waits for the next response. The caller must send or free its payload.
func (r *Reader) Next(ctx context.Context) (*agentv1.RunResponse, mem.BufferSlice, error) {
	s := r.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil {
		end := s.first + uint64(len(s.entries))
		switch {
		case r.next < s.first || r.next > end:
			return nil, nil, ErrGone
		case r.next < end:
			e := s.entries[r.next-s.first]
			r.next++
			e.payload.Ref()
			return e.response, e.payload, nil
		case s.pull.GetId() != r.pull:
			pull := proto.CloneOf(s.pull)
			r.pull, pull.Skip = pull.GetId(), s.pulled
			return &agentv1.RunResponse{Pull: pull}, nil, nil
		}
		s.await(ctx.Done())
	}
	return nil, nil, ctx.Err()
}
