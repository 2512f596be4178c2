package emit

import eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"

// Listener gets each masked event with its detail, before the sink does. It may be called
// from several goroutines at once, may send events itself, and must not keep the event.
type Listener func(*eventsv1.Event)

// Listen sets the stream's one listener.
func (s *Stream) Listen(listener Listener) { s.listener.Store(&listener) }

// WantsDetail says whether events should carry their detail, which only a listener gets.
func (s *Stream) WantsDetail() bool { return s != nil && s.listener.Load() != nil }

// TellListener is Send for an event that the sink doesn't get.
func (s *Stream) TellListener(event *eventsv1.Event) {
	s.clean(event)
	s.tell(event)
}

// EndListening gives the listener alone a last event.
func (s *Stream) EndListening(last *eventsv1.Event) {
	s.TellListener(last)
	s.listener.Store(nil)
}

func (s *Stream) tell(event *eventsv1.Event) {
	if listener := s.listener.Load(); listener != nil {
		(*listener)(event)
	}
	switch kind := event.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		kind.PlayStarted.Detail = nil
	case *eventsv1.Event_TaskStarted:
		kind.TaskStarted.Detail = nil
	case *eventsv1.Event_Result:
		kind.Result.Detail = nil
	case *eventsv1.Event_Polled:
		kind.Polled.Detail = nil
	}
}
