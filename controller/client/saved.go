package client

import (
	"context"
	"crypto/rand"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// SavedJobs is the generated client for projects, their saved jobs and their secrets.
func (c *Client) SavedJobs() controllerv1.SavedJobServiceClient {
	return controllerv1.NewSavedJobServiceClient(c.conn)
}

// Launch launches a saved job, which Watch then follows. It gives the request a key if it has none, so that a retry finds the same job.
func (c *Client) Launch(ctx context.Context, req *controllerv1.LaunchRequest) (*controllerv1.LaunchResponse, error) {
	if req.GetRequestKey() == "" {
		req.RequestKey = rand.Text()
	}
	return c.SavedJobs().Launch(ctx, req)
}

// Projects lists the projects that the caller may see, with their saved jobs.
func (c *Client) Projects(ctx context.Context) ([]*controllerv1.Project, error) {
	listed, err := c.SavedJobs().ListProjects(ctx, &controllerv1.ListProjectsRequest{})
	return listed.GetProjects(), err
}
