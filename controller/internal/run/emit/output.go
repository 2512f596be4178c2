package emit

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// maxHeld is how much of an unfinished line waits for its end.
const maxHeld = 64 << 10

// channel is the standard output or error of one task on one host.
type channel struct {
	host   string
	task   uint32
	stderr bool
}

// sendOutput holds back an unfinished line, since a secret may be cut between two chunks.
func (s *Stream) sendOutput(event *eventsv1.Event) {
	output := event.GetOutput()
	key := channel{event.GetHost(), event.GetTask(), output.GetStderr()}
	data := output.GetData()
	if held, ok := s.held.LoadAndDelete(key); ok {
		data = append(held.(*eventsv1.Event).GetOutput().GetData(), data...)
	}
	ready := s.readyPart(data)
	if ready < len(data) {
		output.Data = data[ready:]
		s.held.Store(key, proto.CloneOf(event))
	}
	if ready > 0 {
		output.Data = data[:ready]
		s.releaseOutput(event)
	}
}

// readyPart is how many bytes can be masked without knowing what follows them.
func (s *Stream) readyPart(data []byte) int {
	lines := bytes.LastIndexAny(data, "\r\n") + 1
	if len(data)-lines <= maxHeld {
		return lines
	}
	cut := len(data) - secret.Longest
	for _, span := range s.secrets.Find(string(data)) {
		switch {
		case span.To <= cut || span.From >= cut:
		case span.From > 0:
			return span.From
		default:
			return span.To
		}
	}
	return cut
}

// flushOutput sends what is held of an attempt that has ended.
func (s *Stream) flushOutput(host string, task uint32) {
	for _, stderr := range []bool{false, true} {
		if held, ok := s.held.LoadAndDelete(channel{host, task, stderr}); ok {
			s.releaseOutput(held.(*eventsv1.Event))
		}
	}
}

func (s *Stream) releaseOutput(event *eventsv1.Event) {
	output := event.GetOutput()
	output.Data = []byte(s.secrets.Mask(string(output.GetData())))
	s.release(event)
}
