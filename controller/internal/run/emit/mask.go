package emit

import (
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// content is what a field of text or bytes holds.
type content int

const (
	freeText content = iota
	// public text names what exists in the project, where stars would only tell a reader the secret.
	public
	// title is public if the playbook spells it out.
	title
	hostName
	// sourceLine is left out if it holds a secret, since anyone with the file could read what stars hide.
	sourceLine
	// JSON is masked as the data that it stands for.
	jsonData
	// maskedApart is for fields that depend on more than their own text.
	maskedApart
)

// contents lists the fields that are not free text. Any other, a new one too, is masked wherever it holds a secret.
var contents = map[protoreflect.FullName]content{
	"drover.events.v1.Event.host":              hostName,
	"drover.events.v1.PlayStarted.name":        title,
	"drover.events.v1.PlayStarted.playbook":    public,
	"drover.events.v1.PlayStarted.hosts":       hostName,
	"drover.events.v1.PlayStarted.later_hosts": hostName,
	"drover.events.v1.TaskStarted.name":        title,
	"drover.events.v1.TaskStarted.action":      title,
	"drover.events.v1.PlayStarted.detail":      jsonData,
	"drover.events.v1.TaskStarted.detail":      jsonData,
	"drover.events.v1.Result.detail":           jsonData,
	"drover.events.v1.Polled.detail":           jsonData,
	"drover.events.v1.Hook.detail":             jsonData,
	"drover.events.v1.Output.data":             maskedApart,
	"drover.events.v1.Output.delegated_to":     hostName,
	"drover.events.v1.Result.values":           jsonData,
	"drover.events.v1.Result.args":             jsonData,
	"drover.events.v1.Result.revealed_values":  maskedApart,
	"drover.events.v1.Result.delegated_to":     hostName,
	"drover.events.v1.Failure.source_line":     sourceLine,
	"drover.events.v1.Position.file":           public,
	"drover.events.v1.Included.hosts":          hostName,
	"drover.events.v1.RunEnded.custom_stats":   jsonData,
	"drover.events.v1.Unfinished.failed":       hostName,
	"drover.events.v1.Unfinished.unreachable":  hostName,
	"drover.events.v1.Unfinished.stopped":      hostName,
	"drover.events.v1.Unfinished.not_started":  hostName,
	"drover.events.v1.PendingHandler.hosts":    hostName,
	"drover.events.v1.HostRecap.host":          hostName,
}

// Public says that a host's name or a title is in the user's files as it stands, and so is never masked.
func (s *Stream) Public(name string) { s.names.LoadOrStore(name, name) }

// clean masks every field of an event, and makes its text valid.
func (s *Stream) clean(event *eventsv1.Event) {
	result, noSecrets := event.GetResult(), s.secrets.Empty()
	if result != nil && (!s.Reveal || noSecrets) {
		result.RevealedValues = nil
	}
	if noSecrets && isValid(event) {
		return
	}
	for _, diff := range result.GetDiffs() {
		diff.Before = hideReplaced(s.secrets, diff.GetBefore(), diff.GetAfter())
	}
	s.cleanMessage(event.ProtoReflect())
}

// isValid spares the events that make up most of a run the cost of reflection. It says no to any other.
func isValid(event *eventsv1.Event) bool {
	switch kind := event.GetKind().(type) {
	case *eventsv1.Event_HostStarted:
		return utf8.ValidString(event.GetHost())
	case *eventsv1.Event_Result:
		r := kind.Result
		return r.GetFailure() == nil && r.GetDiffs() == nil && utf8.ValidString(event.GetHost()) &&
			utf8.ValidString(r.GetItem()) && utf8.ValidString(r.GetUser()) && utf8.ValidString(r.GetDelegatedTo())
	}
	return false
}

func (s *Stream) cleanMessage(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.IsMap():
			s.cleanMap(field, v.Map())
		case field.IsList():
			for i := range v.List().Len() {
				if cleaned, changed := s.cleanValue(field, v.List().Get(i)); changed {
					v.List().Set(i, cleaned)
				}
			}
		default:
			if cleaned, changed := s.cleanValue(field, v); changed {
				m.Set(field, cleaned)
			}
		}
		return true
	})
}

func (s *Stream) cleanMap(field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	var keys []protoreflect.MapKey
	entries.Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
		keys = append(keys, key)
		return true
	})
	for _, key := range keys {
		cleanKey, _ := s.cleanValue(field.MapKey(), key.Value())
		cleanValue, _ := s.cleanValue(field.MapValue(), entries.Get(key))
		entries.Clear(key)
		entries.Set(cleanKey.MapKey(), cleanValue)
	}
}

func (s *Stream) cleanValue(field protoreflect.FieldDescriptor, v protoreflect.Value) (_ protoreflect.Value, changed bool) {
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind:
		s.cleanMessage(v.Message())
	case kind == protoreflect.StringKind && (!s.secrets.Empty() || !utf8.ValidString(v.String())):
		text := Valid(s.mask(contents[field.FullName()], v.String()))
		return protoreflect.ValueOfString(text), text != v.String()
	case kind == protoreflect.BytesKind && !s.secrets.Empty() && contents[field.FullName()] != maskedApart:
		return protoreflect.ValueOfBytes([]byte(s.mask(contents[field.FullName()], string(v.Bytes())))), true
	}
	return v, false
}

func (s *Stream) mask(holds content, text string) string {
	switch holds {
	case freeText, maskedApart:
	case public:
		return text
	case title:
		if shown, known := s.names.Load(text); known {
			return shown.(string)
		}
	case hostName:
		return s.maskHost(text)
	case sourceLine:
		if s.secrets.Holds(text) {
			return ""
		}
	case jsonData:
		return s.maskJSON(text)
	}
	return s.secrets.Mask(text)
}

// maskHost numbers the names that it hides, and keeps to its first answer, so that hosts stay apart.
func (s *Stream) maskHost(name string) string {
	shown, known := s.names.Load(name)
	if !known {
		masked := s.secrets.Mask(name)
		if masked != name {
			masked += "#" + strconv.FormatInt(s.hiddenHosts.Add(1), 10)
		}
		shown, _ = s.names.LoadOrStore(name, masked)
	}
	return shown.(string)
}

func (s *Stream) maskJSON(text string) string {
	var masked []byte
	parsed, err := value.FromJSON([]byte(text))
	if err == nil {
		masked, err = value.ToJSON(s.secrets.MaskValue(parsed))
	}
	if err != nil {
		return `{"msg":"` + secret.Stars + `"}`
	}
	return string(masked)
}
