package fleet_test

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/remote"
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
	const lines = 1_000_000
	script.WriteString("#!/bin/sh\nexec cksum <\"$0\"\n")
	for i := range lines {
		fmt.Fprintf(&script, "# request %07d was answered with status 200 by the usual server\n", i)
	}
	sum := call("script", "cmd", "s.sh")
	sum.Sources = []remote.Source{source(script.Bytes())}
	h.relay.CutEvery(6 << 20)
	got := string(h.ok(sum).Stdout)

	local := exec.Command("cksum")
	local.Stdin = bytes.NewReader(script.Bytes())
	want, err := local.Output()
	check(t, err)
	equal(t, strings.TrimSpace(got), strings.TrimSpace(string(want)))
	if carried := link.Carried.Load(); carried >= int64(script.Len()) {
		t.Errorf("the link carried %d bytes for %d of text", carried, script.Len())
	}
}
