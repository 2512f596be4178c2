package job

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// warmUp has protobuf build the tables for a job's messages, which it otherwise does at the first use of each.
func warmUp() {
	seen := map[protoreflect.FullName]bool{}
	for _, m := range []proto.Message{&controllerv1.ToJob{}, &controllerv1.FromJob{}, &agentv1.RunRequest{}, &agentv1.RunResponse{}} {
		warm(m.ProtoReflect(), seen)
	}
}

func warm(m protoreflect.Message, seen map[protoreflect.FullName]bool) {
	if seen[m.Descriptor().FullName()] {
		return
	}
	seen[m.Descriptor().FullName()] = true
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			warm(m.NewField(field).List().NewElement().Message(), seen)
		default:
			warm(m.NewField(field).Message(), seen)
		}
	}
	proto.Size(m.Interface())
}
