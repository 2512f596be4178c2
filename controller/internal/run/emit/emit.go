// Package emit is the engine's one way out: it masks the secrets in events, makes
// their text valid, numbers them, and hands them on one at a time.
package emit

import (
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Stream is a run's events. It is safe for concurrent use.
type Stream struct {
	// Reveal lets debug's results carry their unmasked values too, for the terminal that asked. Set it before first use.
	Reveal bool

	sink    func(*eventsv1.Event)
	secrets *secret.Set
	warned  sync.Map
	lines   sync.Map
	held    sync.Map // A channel to the event with its unfinished line.

	names       sync.Map // A host's name or a title, to how it is shown.
	hiddenHosts atomic.Int64

	listener atomic.Pointer[Listener]

	mu   sync.Mutex
	next uint64
}

// New makes a Stream. sink is never called twice at once, owns each event that it
// gets, and slows the run if it blocks. secrets may be nil.
func New(sink func(*eventsv1.Event), secrets *secret.Set) *Stream {
	return &Stream{sink: sink, secrets: secrets}
}

// Secrets is what the stream masks.
func (s *Stream) Secrets() *secret.Set { return s.secrets }

// Send masks an event in place, stamps it and hands it on. No caller has to mask anything.
func (s *Stream) Send(event *eventsv1.Event) {
	switch {
	case s.secrets.Empty():
	case event.GetOutput() != nil:
		s.sendOutput(event)
		return
	case event.GetResult() != nil || event.GetRetry().GetClass() == eventsv1.FailureClass_FAILURE_CLASS_FAILED:
		s.flushOutput(event.GetHost(), event.GetTask())
	}
	s.release(event)
}

func (s *Stream) release(event *eventsv1.Event) {
	s.clean(event)
	s.tell(event)
	s.mu.Lock()
	defer s.mu.Unlock()
	event.Offset = s.next
	event.Time = timestamppb.Now()
	s.next++
	s.sink(event)
}

// Valid makes text fit for a protobuf string.
func Valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Notify sends a message about the run, or about one host of it.
func (s *Stream) Notify(level eventsv1.Level, host, text string) {
	s.notice(host, &eventsv1.Notice{Level: level, Text: text})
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
