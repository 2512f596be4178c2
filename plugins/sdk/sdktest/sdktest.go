// Package sdktest runs a module in a test, across real gRPC.
package sdktest

import (
	"context"
	"net"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Call is a task to run.
type Call struct {
	// Args is sdk.Values, a map, or spec.JSON.
	Args any
	// Env is added to the test's own environment.
	Env                []string
	Check, Diff, NoLog bool
	// Sources are offered for the module to pull. Inline sends them with the task.
	Sources [][]byte
	Inline  bool
}

// Reply is what a module sent.
type Reply struct {
	Values                   sdk.Values
	Changed, Failed, Skipped bool
	Msg                      string
	Stdout, Stderr           string
	Data                     []byte
	// Pulled lists the sources that the module asked for.
	Pulled []int
	Trace  string
}

// Run runs one task to its end.
func Run(t testing.TB, module sdk.Module, call Call) Reply {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("run %s: %v", module.Name, err)
		}
	}
	listener := bufconn.Listen(64 << 10)
	server := grpc.NewServer(wire.ServerCodec(), grpc.MaxRecvMsgSize(wire.MaxRequest))
	modulev1.RegisterModuleServiceServer(server, sdk.NewService(module))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient("passthrough:///plugin", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	must(err)
	defer conn.Close()
	stream, err := modulev1.NewModuleServiceClient(conn).Run(t.Context())
	must(err)
	must(stream.Send(&modulev1.RunRequest{Task: call.task(module.Name)}))

	pulls := make(chan *modulev1.Pull, 16)
	defer close(pulls)
	go call.answer(stream, pulls)
	var reply Reply
	var result []byte
	for {
		response, err := stream.Recv()
		must(err)
		if pull := response.GetPull(); pull != nil {
			for _, index := range pull.GetIndexes() {
				reply.Pulled = append(reply.Pulled, int(index))
			}
			pulls <- pull
		}
		event := response.GetEvent()
		reply.Data = append(reply.Data, response.GetPayload()...)
		reply.Stdout += string(event.GetStdout())
		reply.Stderr += string(event.GetStderr())
		result = append(result, event.GetResult()...)
		if event.GetOutcome() != nil {
			reply.Trace = string(event.GetOutcome().GetTrace())
			break
		}
	}
	reply.Values, err = spec.ParseValues(result)
	must(err)
	reply.Changed, _ = reply.Values.Get("changed").(bool)
	reply.Failed, _ = reply.Values.Get("failed").(bool)
	reply.Skipped, _ = reply.Values.Get("skipped").(bool)
	reply.Msg, _ = reply.Values.Get("msg").(string)
	return reply
}

func (c Call) task(module string) *modulev1.Task {
	task := &modulev1.Task{Module: module, Check: c.Check, Diff: c.Diff, NoLog: c.NoLog}
	if c.Args != nil {
		task.Args = spec.AppendJSON(nil, c.Args)
	}
	for _, entry := range append(os.Environ(), c.Env...) {
		task.Env = append(task.Env, []byte(entry))
	}
	for _, content := range c.Sources {
		source := &modulev1.Source{Size: int64(len(content))}
		if c.Inline {
			source.Inline = content
		}
		task.Sources = append(task.Sources, source)
	}
	return task
}

func (c Call) answer(stream modulev1.ModuleService_RunClient, pulls <-chan *modulev1.Pull) {
	for pull := range pulls {
		var content []byte
		for _, index := range pull.GetIndexes() {
			content = append(content, c.Sources[index]...)
		}
		for part := range slices.Chunk(content, wire.ChunkSize) {
			// A module may end without reading all that it asked for.
			_ = stream.Send(&modulev1.RunRequest{Payload: part, Chunk: &modulev1.Chunk{Pull: pull.GetId()}})
		}
	}
}
