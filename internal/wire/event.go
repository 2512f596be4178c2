package wire

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// EventCost is about what an event holds in memory. An agent's spool and a
// controller's acks both count by it, so that an ack is due before a spool fills.
func EventCost(event *modulev1.Event, payload mem.BufferSlice) int {
	const overhead = 512
	return overhead + proto.Size(event) + payload.Len()
}
