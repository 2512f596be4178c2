package report

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/internal/py/pyjson"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// jsonLines prints one event a line. protojson would hide output and return values in base64.
type jsonLines struct {
	out Printer
	buf []byte
}

func (j *jsonLines) event(e *eventsv1.Event, of *task) {
	m := e.ProtoReflect()
	kind := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind"))
	if kind == nil {
		return // A kind from a newer server.
	}
	b := fmt.Appendf(j.buf[:0], `{"type":"%s","offset":%d,"time":`, kind.Name(), e.GetOffset())
	b = AppendJSON(b, e.GetTime().ProtoReflect())
	if e.GetHost() != "" {
		b = pyjson.AppendASCII(append(b, `,"host":`...), e.GetHost())
	}
	if e.GetTask() != 0 {
		b = pyjson.AppendASCII(fmt.Appendf(b, `,"task":%d,"task_name":`, e.GetTask()), of.GetName())
	}
	j.buf = append(appendFields(b, m.Get(kind).Message()), "}\n"...)
	j.out.Print(InertJSON(j.buf))
}

func (*jsonLines) close() error { return nil }

// InertJSON respells what a CI runner would obey, which can stand only inside a string.
func InertJSON(line []byte) []byte {
	if !bytes.Contains(line, []byte("##")) {
		return line
	}
	return bytes.ReplaceAll(line, []byte("##"), []byte(`#\u0023`))
}

// AppendJSON writes a message as --output json does: bytes as text, durations
// in seconds, enums in lower case, and numbers and booleans even when zero.
func AppendJSON(b []byte, m protoreflect.Message) []byte {
	switch known := m.Interface().(type) {
	case *timestamppb.Timestamp:
		return append(known.AsTime().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
	case *durationpb.Duration:
		return strconv.AppendFloat(b, known.AsDuration().Seconds(), 'f', -1, 64)
	}
	return append(appendFields(append(b, '{'), m), '}')
}

func appendFields(b []byte, m protoreflect.Message) []byte {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		textual := f.Kind() == protoreflect.StringKind || f.Kind() == protoreflect.BytesKind
		if !m.Has(f) && (f.HasPresence() || textual && !f.IsList()) {
			continue
		}
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = append(append(append(b, '"'), f.Name()...), `":`...)
		if f.IsMap() {
			b = appendMap(b, f.MapValue(), m.Get(f).Map())
			continue
		} else if !f.IsList() {
			b = appendValue(b, f, m.Get(f))
			continue
		}
		b = append(b, '[')
		list := m.Get(f).List()
		for n := range list.Len() {
			if n > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, f, list.Get(n))
		}
		b = append(b, ']')
	}
	return b
}

func appendMap(b []byte, of protoreflect.FieldDescriptor, m protoreflect.Map) []byte {
	var entries [][]byte
	m.Range(func(key protoreflect.MapKey, v protoreflect.Value) bool {
		entries = append(entries, appendValue(append(pyjson.AppendASCII(nil, key.String()), ':'), of, v))
		return true
	})
	slices.SortFunc(entries, bytes.Compare)
	return append(append(append(b, '{'), bytes.Join(entries, []byte(","))...), '}')
}

func appendValue(b []byte, f protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch f.Kind() {
	case protoreflect.MessageKind:
		return AppendJSON(b, v.Message())
	case protoreflect.StringKind:
		return pyjson.AppendASCII(b, v.String())
	case protoreflect.BytesKind:
		if f.Name() == "values" || f.Name() == "args" || f.Name() == "custom_stats" {
			return append(b, v.Bytes()...)
		}
		return pyjson.AppendASCII(b, string(v.Bytes()))
	case protoreflect.EnumKind:
		names := f.Enum().Values()
		prefix := strings.TrimSuffix(string(names.Get(0).Name()), "UNSPECIFIED")
		if known := names.ByNumber(v.Enum()); known != nil {
			return strconv.AppendQuote(b, strings.ToLower(strings.TrimPrefix(string(known.Name()), prefix)))
		}
	default:
	}
	return append(b, v.String()...)
}
