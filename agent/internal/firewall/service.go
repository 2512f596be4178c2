package firewall

import (
	"context"

	"google.golang.org/grpc"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Hold implements agentv1.FirewallServiceServer.
func (g *Guard) Hold(_ *agentv1.HoldRequest, stream grpc.ServerStreamingServer[agentv1.HoldResponse]) error {
	defer g.Attach()()
	g.Await(stream.Context())
	return nil
}

// Settle implements agentv1.FirewallServiceServer.
func (g *Guard) Settle(ctx context.Context, request *agentv1.SettleRequest) (*agentv1.SettleResponse, error) {
	var blocked error
	if request.GetReached() && g.Way.Out { // The controller came through the old tunnel, which proves nothing.
		blocked = g.probe(ctx)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	first, last := request.GetChanges().GetFirst(), request.GetChanges().GetLast()
	response := &agentv1.SettleResponse{Known: g.first < last && last <= g.change}
	switch {
	case g.first < first && first <= g.undoneTo:
		response.Undone = g.undone
	case blocked != nil:
		response.Blocked = []byte(blocked.Error())
	case g.unproven == nil || !response.GetKnown():
	case !request.GetReached():
		g.undo()
		response.Undone = g.undone
	case last == g.change: // Or else whoever hears of the later change proves it.
		g.accept()
	}
	return response, nil
}
