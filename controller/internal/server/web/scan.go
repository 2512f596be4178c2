package web

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Field numbers in events.proto.
const (
	offsetField                       protowire.Number = 1
	hostField, taskField, outputField protowire.Number = 3, 4, 13
	stderrField, dataField            protowire.Number = 1, 2
)

// glance is an event that is still encoded. Most of a large job is output, which
// costs many times less to pass over or to read in place than to decode.
type glance struct {
	offset           uint64
	host             []byte
	task             uint32
	isOutput, stderr bool
	output           []byte
	encoded          []byte
}

func (g *glance) decode() (*eventsv1.Event, error) {
	var e eventsv1.Event
	return &e, proto.Unmarshal(g.encoded, &e)
}

// field is a number or bytes, as its type has it.
type field struct {
	number  protowire.Number
	integer uint64
	bytes   []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, tag := protowire.ConsumeTag(message)
		if tag < 0 {
			return fmt.Errorf("a stored event is damaged: %w", protowire.ParseError(tag))
		}
		f, size := field{number: number}, 0
		switch message = message[tag:]; kind {
		case protowire.VarintType:
			f.integer, size = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(message)
		default:
			size = protowire.ConsumeFieldValue(number, kind, message)
		}
		if size < 0 {
			return fmt.Errorf("a stored event is damaged: %w", protowire.ParseError(size))
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

func (g *glance) readEvent(f field) error {
	switch f.number {
	case offsetField:
		g.offset = f.integer
	case hostField:
		g.host = f.bytes
	case taskField:
		g.task = uint32(f.integer)
	case outputField:
		g.isOutput = true
		return eachField(f.bytes, g.readOutput)
	}
	return nil
}

func (g *glance) readOutput(f field) error {
	switch f.number {
	case stderrField:
		g.stderr = f.integer != 0
	case dataField:
		g.output = f.bytes
	}
	return nil
}

// eachEvent uses one glance for all the events.
func eachEvent(batch store.Batch, visit func(*glance) error) error {
	var g glance
	return eachField(batch.Data, func(f field) error {
		g = glance{encoded: f.bytes}
		if err := eachField(f.bytes, g.readEvent); err != nil {
			return err
		}
		return visit(&g)
	})
}

// errEnough ends a scan early, and is no failure.
var errEnough = errors.New("enough")

// scan visits the events that the job has now, from an offset on.
func (s *Site) scan(ctx context.Context, v *visit, from uint64, visit func(*glance) error) error {
	job, err := s.Service.Job(ctx, v.caller, v.jobID())
	if err != nil || from >= job.GetEvents() {
		return err
	}
	err = s.Service.Watch(ctx, v.caller, &controllerv1.WatchRequest{JobId: job.GetId(), Offset: from}, func(batch store.Batch) error {
		if err := eachEvent(batch, visit); err != nil || batch.Next < job.GetEvents() {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
