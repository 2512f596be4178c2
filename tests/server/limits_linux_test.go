package server

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

func TestRevocationEndsTheJobsOfThatCertificate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "max_jobs: 1\nrules: [{name: ci, certificate: 'ci/*', actions: [play], hosts: ['*'], users: ['*']}]\n",
		"hold.yml", head+hold, "count.yml", head+count)
	stolen := r.as("ci", "stolen")
	running := r.holding(strings.TrimSpace(stolen.Run(0, play+"--detach --stream hold.yml")))
	queued := stolen.Run(0, play+"--detach count.yml -l h1")
	other := r.as("ci", "other").Run(0, play+"--detach count.yml -l h2")
	r.Run(0, "drover revoke ci/stolen")
	proc.Match(t, running.Exits(99), `certificate is revoked`)
	proc.Match(t, r.Run(99, "drover jobs watch "+queued), `certificate is revoked`)
	r.Run(0, "drover jobs watch "+other)
	proc.Match(t, r.Read("count"), `\Ah2\n\z`)
}

func TestAnAdminOfSomeHostsSeesOnlyItsOwnJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.Run(0, "drover run h2 -m ping")
	limited := r.as("admin --hosts h1", "limited")
	limited.Run(0, "drover run h1 -m ping")
	proc.Match(t, limited.Run(0, "drover jobs list"), `h1 -m ping`, `!h2 -m ping`)
}

func TestALargeRequestIsReadOnlyFromAKnownCaller(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	large := strings.Repeat("x", 8<<20)
	request := &controllerv1.GetJobRequest{JobId: "none"}
	request.ProtoReflect().SetUnknown(append([]byte{0x7a, 0x80, 0x80, 0x80, 0x04}, large...)) // Field 15, of 8 MiB.
	if _, err := r.dial(r.admin()).API.GetJob(testkit.Context(t), request); status.Code(err) != codes.NotFound {
		t.Errorf("an admin got %v", err)
	}
	stranger := r.dial(identity.Credentials{})
	if _, err := stranger.API.GetJob(testkit.Context(t), request); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a stranger got %v", err)
	}
	deadline := time.Now().Add(time.Second)
	ctx, cancel := context.WithDeadline(testkit.Context(t), deadline)
	defer cancel()
	if _, err := stranger.API.Join(ctx, &controllerv1.JoinRequest{Token: large}); time.Now().Before(deadline) {
		t.Errorf("the server read a stranger's 8 MiB, and said %v", err)
	}
	r.Run(0, "drover jobs list")
}
