package client

import (
	"context"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Schedules lists the schedules that the caller may see, with their next and last runs.
func (c *Client) Schedules(ctx context.Context) ([]*controllerv1.Schedule, error) {
	listed, err := controllerv1.NewScheduleServiceClient(c.conn).ListSchedules(ctx, &controllerv1.ListSchedulesRequest{})
	return listed.GetSchedules(), err
}

// Drift gives what scheduled checks have found on the hosts that the caller may see.
func (c *Client) Drift(ctx context.Context, req *controllerv1.ListDriftRequest) ([]*controllerv1.HostDrift, error) {
	listed, err := controllerv1.NewScheduleServiceClient(c.conn).ListDrift(ctx, req)
	return listed.GetHosts(), err
}
