package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
)

const method = "/test.Service/Call"

var bothWays = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// link is a Conn to gRPC's own server.
type link struct {
	*Conn
	server *grpc.Server
	cut    atomic.Bool
}

func serve(t *testing.T, handle func(grpc.ServerStream) error, options ...grpc.ServerOption) *link {
	listener := bufconn.Listen(64 << 10)
	l := &link{server: grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(wire.MaxRequest),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) }),
	)...)}
	go func() { _ = l.server.Serve(listener) }()
	socket, err := listener.Dial()
	if err != nil {
		t.Fatal(err)
	}
	l.Conn = New(socket, func() { l.cut.Store(true) })
	t.Cleanup(l.server.Stop)
	t.Cleanup(l.Close)
	return l
}

func echo(stream grpc.ServerStream) error {
	for {
		var message wrapperspb.BytesValue
		if err := stream.RecvMsg(&message); err != nil {
			return nil //nolint:nilerr // The client has no more to send.
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

func open(ctx context.Context, t *testing.T, c *Conn) grpc.ClientStream {
	t.Helper()
	stream, err := c.NewStream(ctx, bothWays, method)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func invoke(ctx context.Context, c *Conn) error {
	return c.Invoke(ctx, method, wrapperspb.Bytes(nil), new(wrapperspb.BytesValue))
}

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestMessagesOfAnySizeComeBackInOrder(t *testing.T) {
	content := make([]byte, wire.MaxResponse-16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for name, options := range map[string][]grpc.ServerOption{
		"small windows": nil,
		"large windows": {grpc.StaticStreamWindowSize(wire.Window), grpc.StaticConnWindowSize(wire.Window)},
	} {
		t.Run(name, func(t *testing.T) {
			l := serve(t, echo, options...)
			var calls sync.WaitGroup
			for seed := range uint64(6) {
				random := rand.New(rand.NewPCG(seed, 0))
				var messages [][]byte
				for range 60 {
					size := []int{0, random.IntN(2000), frameSize - random.IntN(16), random.IntN(2 * wire.ChunkSize)}[random.IntN(4)]
					messages = append(messages, content[random.IntN(1000):][:size])
				}
				if seed == 0 {
					messages = append(messages, content, content) // Each is larger than the window.
				}
				stream := open(t.Context(), t, l.Conn)
				calls.Go(func() {
					for _, message := range messages {
						_ = stream.SendMsg(wrapperspb.Bytes(message))
					}
					_ = stream.CloseSend()
				})
				calls.Go(func() {
					var got wrapperspb.BytesValue
					for i, want := range messages {
						if err := stream.RecvMsg(&got); err != nil || !bytes.Equal(got.GetValue(), want) {
							t.Errorf("seed %d, message %d: got %d bytes and %v, want %d", seed, i, len(got.GetValue()), err, len(want))
						}
					}
					if err := stream.RecvMsg(&got); !errors.Is(err, io.EOF) {
						t.Errorf("the end is %v", err)
					}
				})
			}
			calls.Wait()
		})
	}
}

func TestStatusArrivesWhole(t *testing.T) {
	want := &identity.Refusal{Reason: identity.Revoked, Text: "100% révoqué\n+ more", Hint: "a hint"}
	l := serve(t, func(grpc.ServerStream) error { return want })
	if got := identity.RefusalFrom(invoke(t.Context(), l.Conn)); got == nil || *got != *want {
		t.Errorf("got %#v", got)
	}
}

func TestCallNeedsExactlyOneResponseWithinTheLimit(t *testing.T) {
	var sizes atomic.Pointer[[]int]
	l := serve(t, func(stream grpc.ServerStream) error {
		for _, size := range *sizes.Load() {
			_ = stream.SendMsg(wrapperspb.Bytes(make([]byte, size)))
		}
		return nil
	})
	for _, c := range []struct {
		sizes []int
		want  codes.Code
	}{{nil, codes.Internal}, {[]int{1, 1}, codes.Internal}, {[]int{wire.MaxResponse}, codes.ResourceExhausted}, {[]int{1}, codes.OK}} {
		sizes.Store(&c.sizes)
		wantCode(t, invoke(t.Context(), l.Conn), c.want)
	}
}

func TestUnreadCallIsHeldBackAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int64
		l := serve(t, func(stream grpc.ServerStream) error {
			if _, timed := stream.Context().Deadline(); timed {
				return echo(stream)
			}
			for stream.SendMsg(wrapperspb.Bytes(make([]byte, wire.ChunkSize))) == nil {
				sent.Add(wire.ChunkSize)
			}
			return nil
		})
		wantCode(t, open(t.Context(), t, l.Conn).RecvMsg(new(wrapperspb.BytesValue)), codes.OK)
		synctest.Wait()
		if sent.Load() > receiveWindow+4*wire.ChunkSize {
			t.Errorf("%d bytes were sent", sent.Load())
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantCode(t, invoke(ctx, l.Conn), codes.OK)
	})
}

func TestCancelAndDeadlineEndBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		l := serve(t, func(stream grpc.ServerStream) error {
			<-stream.Context().Done()
			ended <- struct{}{}
			return status.FromContextError(stream.Context().Err()).Err()
		})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		stream := open(ctx, t, l.Conn)
		if err := stream.SendMsg(wrapperspb.Bytes(make([]byte, 1<<20))); !errors.Is(err, io.EOF) {
			t.Errorf("sending gave %v", err)
		}
		wantCode(t, stream.RecvMsg(new(wrapperspb.BytesValue)), codes.Canceled)
		<-ended

		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantCode(t, invoke(ctx, l.Conn), codes.DeadlineExceeded)
		<-ended
	})
}

func TestDrainingAgentFinishesCallsAndTakesNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := serve(t, echo)
		stream := open(t.Context(), t, l.Conn)
		wantCode(t, invoke(t.Context(), l.Conn), codes.OK)
		go l.server.GracefulStop()
		synctest.Wait()
		_, err := l.NewStream(t.Context(), bothWays, method)
		wantCode(t, err, codes.Unavailable)
		wantCode(t, stream.SendMsg(wrapperspb.Bytes(nil)), codes.OK)
		wantCode(t, stream.CloseSend(), codes.OK)
		synctest.Wait()
		if !l.cut.Load() {
			t.Error("the connection outlives its last call")
		}
		wantCode(t, stream.RecvMsg(new(wrapperspb.BytesValue)), codes.OK)
		if err := stream.RecvMsg(new(wrapperspb.BytesValue)); !errors.Is(err, io.EOF) {
			t.Errorf("the end is %v", err)
		}
	})
}

func TestIdleConnectionLasts(t *testing.T) {
	for _, agentPings := range []time.Duration{wire.PingEvery / 2, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			l := serve(t, echo, grpc.KeepaliveParams(keepalive.ServerParameters{Time: agentPings}))
			time.Sleep(10 * time.Minute)
			wantCode(t, invoke(t.Context(), l.Conn), codes.OK)
		})
	}
}

func TestDeadLinkIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, _ := net.Pipe()
		began := time.Now()
		wantCode(t, invoke(t.Context(), New(socket, nil)), codes.Unavailable)
		if took := time.Since(began); took != wire.PingEvery+wire.PingTimeout {
			t.Errorf("that took %v", took)
		}
	})
}

func TestAgentThatBreaksTheRulesIsCutOff(t *testing.T) {
	for name, send := range map[string]func(*http2.Framer) error{
		"more than the window": func(f *http2.Framer) error { return f.WriteData(1, false, make([]byte, frameSize)) },
		"pings, never reading": func(f *http2.Framer) error { return f.WritePing(false, [8]byte{}) },
		"too large a frame":    func(f *http2.Framer) error { return f.WriteData(1, false, make([]byte, frameSize+1)) },
	} {
		t.Run(name, func(t *testing.T) {
			socket, agent := net.Pipe()
			c := New(socket, nil)
			defer c.Close()
			open(t.Context(), t, c)
			framer := http2.NewFramer(agent, nil)
			for range 3 * maxAnswers {
				if send(framer) != nil {
					return
				}
			}
			t.Error("the connection is still open")
		})
	}
}
