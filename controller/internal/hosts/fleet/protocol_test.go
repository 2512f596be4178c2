package fleet_test

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// A stock gRPC client, with none of the fleet's care, still can't make a task run twice.
func TestAgentStartsAnIDOnce(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	conn, err := grpc.NewClient(h.address, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(h.cas.Admin().ClientCredentials(identity.Expect{Names: []string{"h1"}})))
	check(t, err)
	defer conn.Close()
	client := agentv1.NewAgentServiceClient(conn)
	open := func(request *agentv1.RunRequest) agentv1.AgentService_RunClient {
		stream, err := client.Run(t.Context())
		check(t, err)
		check(t, stream.Send(request))
		return stream
	}
	start := func(id byte, change func(*agentv1.Start)) agentv1.AgentService_RunClient {
		task := &modulev1.Task{Module: "shell", Args: h.shell("echo >>count; await go; echo done").Args}
		request := &agentv1.Start{Protocol: wire.Protocol, Id: bytes.Repeat([]byte{id}, 16), Task: task}
		if change != nil {
			change(request)
		}
		return open(&agentv1.RunRequest{Start: request})
	}
	// ending returns the task's output, or the reason for a refusal.
	ending := func(stream agentv1.AgentService_RunClient) (text string) {
		for {
			response, err := stream.Recv()
			check(t, err)
			if refusal := response.GetRefusal(); refusal != nil {
				return refusal.GetReason().String()
			}
			if text += string(response.GetEvent().GetStdout()); response.GetEvent().GetOutcome() != nil {
				return text
			}
		}
	}

	first, second := start(1, nil), start(1, nil)
	h.touch("go")
	equal(t, ending(first)+ending(second)+ending(start(1, nil)), "done\ndone\ndone\n")
	equal(t, ending(start(1, func(s *agentv1.Start) { s.Release = [][]byte{s.GetId()} })), "REASON_LOST")
	_, err = client.Cancel(t.Context(), &agentv1.CancelRequest{Id: bytes.Repeat([]byte{2}, 16)})
	check(t, err)
	equal(t, ending(start(2, nil)), "REASON_LOST")
	equal(t, ending(start(3, func(s *agentv1.Start) { s.Epoch = []byte("another life") })), "REASON_LOST")
	equal(t, ending(start(4, func(s *agentv1.Start) { s.AgeMs = 1e9 })), "REASON_LOST")
	equal(t, ending(open(&agentv1.RunRequest{Attach: &agentv1.Attach{Id: bytes.Repeat([]byte{5}, 16)}})), "REASON_LOST")
	equal(t, ending(start(6, func(s *agentv1.Start) { s.Protocol++ })), "REASON_PROTOCOL")
	equal(t, ending(start(7, func(s *agentv1.Start) { s.Id = nil })), "REASON_INVALID")
	equal(t, h.read("count"), "\n")
}

// mockAgent sends one response over and over.
type mockAgent struct {
	agentv1.UnimplementedAgentServiceServer
	response *agentv1.RunResponse
}

func (m mockAgent) Run(stream agentv1.AgentService_RunServer) (err error) {
	for err == nil {
		err = stream.Send(m.response)
	}
	return err
}

func TestAnAgentWithoutRunAfterRunsNothingEarly(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.Options{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer(grpc.Creds(s.cas.Agent("mock").ServerCredentials(identity.Accept{Roles: identity.Controllers()})))
	defer server.Stop()
	done := &modulev1.Event{Result: []byte("{}"), Outcome: &modulev1.Outcome{Ending: modulev1.Ending_ENDING_RETURNED}}
	agentv1.RegisterAgentServiceServer(server, mockAgent{response: &agentv1.RunResponse{Event: done}})
	go func() { _ = server.Serve(listener) }()
	early := call("ping")
	early.After = make([]byte, 16)
	_, err = s.Run(t.Context(), remote.Target{AgentName: "mock", Address: listener.Addr().String()}, early)
	if !errors.Is(err, remote.ErrCannotFollow) {
		t.Errorf("the call ended with %v", err)
	}
}

func TestMisbehavingAgentFailsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.Options{})
	for want, response := range map[string]*agentv1.RunResponse{
		"result is over the limit": {Event: &modulev1.Event{Result: []byte(strings.Repeat("[", 1<<20))}},
		"message is over its":      {Event: &modulev1.Event{Stdout: make([]byte, wire.MaxResponse)}},
		"did not ask for":          {Event: &modulev1.Event{}, Payload: []byte("data")},
		"does not offer":           {Pull: &modulev1.Pull{Id: 1, Indexes: []uint32{3}}},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		server := grpc.NewServer(grpc.Creds(s.cas.Agent("mock").ServerCredentials(identity.Accept{Roles: identity.Controllers()})))
		agentv1.RegisterAgentServiceServer(server, mockAgent{response: response})
		go func() { _ = server.Serve(listener) }()
		_, err = s.Run(t.Context(), remote.Target{AgentName: "mock", Address: listener.Addr().String()}, call("ping"))
		server.Stop()
		wantClass(t, outcome{err: err}, remote.Failed, want)
	}
}
