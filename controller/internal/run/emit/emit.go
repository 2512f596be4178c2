// Package emit is the engine's one way out: it numbers events, makes their text
// valid, and hands them on one at a time.
package emit

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Stream is a run's events. It is safe for concurrent use.
type Stream struct {
	sink    func(*eventsv1.Event)
	secrets func() []string
	warned  sync.Map
	lines   sync.Map

	mu   sync.Mutex
	next uint64

	maskMu sync.Mutex
	mask   *Mask
}

// New makes a Stream. sink is never called twice at once, owns each event that it
// gets, and slows the run if it blocks. secrets lists the values to mask, and only grows.
func New(sink func(*eventsv1.Event), secrets func() []string) *Stream {
	return &Stream{sink: sink, secrets: secrets, mask: &Mask{}}
}

// Send stamps an event and hands it on.
func (s *Stream) Send(event *eventsv1.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event.Offset, event.Time, event.Host = s.next, timestamppb.Now(), Valid(event.GetHost())
	s.next++
	s.sink(event)
}

// Text makes text fit to leave the engine.
func (s *Stream) Text(text string) string { return Valid(s.Mask().String(text)) }

// Valid makes text fit for a protobuf string.
func Valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Notify sends a message about the run, or about one host of it.
func (s *Stream) Notify(level eventsv1.Level, host, text string) {
	s.notice(host, &eventsv1.Notice{Level: level, Text: s.Text(text)})
}

// Warn sends a warning, unless the same one has been sent.
func (s *Stream) Warn(pos diag.Pos, text string) {
	if pos.File != "" {
		text = pos.String() + ": " + text
	}
	if _, repeated := s.warned.LoadOrStore(text, nil); !repeated {
		s.Notify(eventsv1.Level_LEVEL_WARNING, "", text)
	}
}

// Error sends each error that err joins.
func (s *Stream) Error(err error) {
	for _, each := range Split(err) {
		s.notice("", &eventsv1.Notice{Level: eventsv1.Level_LEVEL_ERROR, Failure: s.Failure(each)})
	}
}

func (s *Stream) notice(host string, notice *eventsv1.Notice) {
	s.Send(&eventsv1.Event{Host: host, Kind: &eventsv1.Event_Notice{Notice: notice}})
}
