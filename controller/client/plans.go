package client

import (
	"context"
	"crypto/rand"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Plan gives a plan by its digest, or by the id of the job that made it. To make one, Submit a spec with Planning.
func (c *Client) Plan(ctx context.Context, name string) (*controllerv1.Plan, error) {
	response, err := c.API.GetPlan(ctx, &controllerv1.GetPlanRequest{Name: name})
	return response.GetPlan(), err
}

// Approve approves the plan with this digest.
func (c *Client) Approve(ctx context.Context, digest string) (*controllerv1.Plan, error) {
	response, err := c.API.ApprovePlan(ctx, &controllerv1.ApprovePlanRequest{Digest: digest})
	return response.GetPlan(), err
}

// Apply makes the job that applies an approved plan. It gives the request a key if it has none, so that a retry finds the same job.
func (c *Client) Apply(ctx context.Context, req *controllerv1.ApplyPlanRequest) (*controllerv1.Job, error) {
	if req.GetRequestKey() == "" {
		req.RequestKey = rand.Text()
	}
	response, err := c.API.ApplyPlan(ctx, req)
	return response.GetJob(), err
}
