package client

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Connect returns once the server has reached the host that first names. The stream lasts no longer than ctx.
func (c *Client) Connect(ctx context.Context, first *controllerv1.ConnectRequest) (
	stream grpc.BidiStreamingClient[controllerv1.ConnectRequest, controllerv1.ConnectResponse], err error,
) {
	err = c.retry(ctx, func(func()) error {
		stream, err = c.API.Connect(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(first) // A failure shows on receiving.
		_, err = stream.Recv()
		if status.Code(err) == codes.Unavailable { // The server has answered, and it is the host that is down.
			return &Error{status.Convert(err)}
		}
		return err
	})
	return stream, err
}
