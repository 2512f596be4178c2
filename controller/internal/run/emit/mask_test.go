package emit

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func sent(secrets []string, send func(*Stream)) (events []*eventsv1.Event) {
	set := new(secret.Set)
	for _, each := range secrets {
		set.Add(each)
	}
	send(New(func(e *eventsv1.Event) { events = append(events, e) }, set))
	return events
}

// fill puts text in every field that can hold it, but for the paths of the project's own files.
func fill(m protoreflect.Message, field protoreflect.FieldDescriptor, text string) {
	var v protoreflect.Value
	switch {
	case field.FullName() == "drover.events.v1.Position.file" || field.FullName() == "drover.events.v1.PlayStarted.playbook":
		return
	case field.Kind() == protoreflect.StringKind:
		v = protoreflect.ValueOfString(text)
	case field.Kind() == protoreflect.BytesKind:
		v = protoreflect.ValueOfBytes([]byte(text))
	case field.Kind() != protoreflect.MessageKind:
		return
	case field.IsList():
		v = m.Mutable(field).List().NewElement()
	default:
		v = m.NewField(field)
	}
	if inner := field.Message(); inner != nil {
		for i := range inner.Fields().Len() {
			fill(v.Message(), inner.Fields().Get(i), text)
		}
	}
	if field.IsList() {
		m.Mutable(field).List().Append(v)
	} else {
		m.Set(field, v)
	}
}

func TestEveryFieldOfEveryEventIsMasked(t *testing.T) {
	fields := new(eventsv1.Event).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		event := &eventsv1.Event{}
		fill(event.ProtoReflect(), fields.Get(i), `{"hunter2":["hunter2"]}`+"\n")
		events := sent([]string{"hunter2"}, func(s *Stream) { s.Send(event) })
		if got := prototext.Format(events[0]); strings.Contains(got, "hunter2") {
			t.Errorf("%s shows the secret: %s", fields.Get(i).Name(), got)
		}
	}
}

func TestEveryFieldOfAPlainResultIsMadeValid(t *testing.T) {
	fields := new(eventsv1.Result).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		result := &eventsv1.Result{}
		fill(result.ProtoReflect(), fields.Get(i), "\xff")
		events := sent(nil, func(s *Stream) { s.Send(&eventsv1.Event{Kind: &eventsv1.Event_Result{Result: result}}) })
		if _, err := proto.Marshal(events[0]); err != nil {
			t.Errorf("isValid passes over %s: %v", fields.Get(i).Name(), err)
		}
	}
}

func TestOutputIsMaskedHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		filler := strings.Repeat(". ", random.IntN(20))
		if round%30 == 0 {
			filler = strings.Repeat("hunter2 ", maxHeld/4)
		}
		text := filler + "hunter2\n" + filler + "hunter2"
		events := sent([]string{"hunter2"}, func(s *Stream) {
			for chunk := range slices.Chunk([]byte(text), 1+random.IntN(len(text)/2)) {
				s.Send(&eventsv1.Event{Host: "a", Kind: &eventsv1.Event_Output{Output: &eventsv1.Output{Data: chunk}}})
			}
			s.Send(&eventsv1.Event{Host: "a", Kind: &eventsv1.Event_Result{Result: &eventsv1.Result{}}})
		})
		var got []byte
		for _, e := range events {
			got = append(got, e.GetOutput().GetData()...)
		}
		if string(got) != strings.ReplaceAll(text, "hunter2", secret.Stars) || events[len(events)-1].GetResult() == nil {
			t.Fatalf("%.200q gives %.200q", text, got)
		}
	}
}

func TestHostsStayApartAndTheInventorysStayNamed(t *testing.T) {
	var names []string
	for _, e := range sent([]string{"web1", "hidden"}, func(s *Stream) {
		s.Public("web1")
		for _, host := range []string{"web1", "hidden1", "hidden2", "hidden1"} {
			s.Send(&eventsv1.Event{Host: host})
		}
	}) {
		names = append(names, e.GetHost())
	}
	if got := strings.Join(names, " "); got != "web1 ********#1 ********#2 ********#1" {
		t.Error(got)
	}
}

func TestADiffHidesTheSecretThatItReplaces(t *testing.T) {
	diff := &eventsv1.Diff{Before: []byte("port=1\npassword=former\n"), After: []byte("port=2\npassword=hunter2\n")}
	sent([]string{"hunter2"}, func(s *Stream) {
		s.Send(&eventsv1.Event{Kind: &eventsv1.Event_Result{Result: &eventsv1.Result{Diffs: []*eventsv1.Diff{diff}}}})
	})
	if got := string(diff.GetBefore()) + string(diff.GetAfter()); got != "port=1\npassword=******** (old)\nport=2\npassword=********\n" {
		t.Errorf("%q", got)
	}
}
