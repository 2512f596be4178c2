package fleet_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/slowlink"
)

func TestTextIsCompressedOnASlowLinkAndSurvivesCuts(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	link := &slowlink.Link{Target: h.address, BytesPerSecond: 8e6}
	go func() { _ = link.Serve(listener) }()
	h.relay.Retarget(listener.Addr().String())

	var script bytes.Buffer
	// A link shows that it is slow only once the sockets on the way are full, so the cut must come later than that.
	// Each line holds 32 random bytes, so that however early compression starts, the link carries enough to be cut.
	const cutAfter, lines = 24 << 20, 800_000
	script.WriteString("#!/bin/sh\nexec cksum <\"$0\"\n")
	random := rand.New(rand.NewPCG(1, 2))
	for range lines {
		fmt.Fprintf(&script, "# request %016x%016x of session %016x%016x was answered with status 200 by the usual server, as all others were\n",
			random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
	}
	sum := call("script", "cmd", "s.sh")
	sum.Sources = []remote.Source{source(script.Bytes())}
	h.relay.CutEvery(cutAfter)
	w := watch(sum)
	got := string(h.ok(sum).Stdout)

	local := exec.Command("cksum")
	local.Stdin = bytes.NewReader(script.Bytes())
	want, err := local.Output()
	check(t, err)
	equal(t, strings.TrimSpace(got), strings.TrimSpace(string(want)))
	carried := link.Carried.Load()
	// Under the race detector, compressing takes longer than it would save, and is rightly left out.
	compressed := carried < int64(script.Len()) || testkit.UnderRace()
	if !compressed || len(w.retries) == 0 {
		t.Errorf("the link carried %d bytes for %d of text, over %d cuts", carried, script.Len(), len(w.retries))
	}
}
