package dialout

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/tests/proc"
)

// A fleet of listeners, each with a certificate of its own, holds tunnels to a real server.
func TestAFleetComesBackAfterItsServerIsKilled(t *testing.T) {
	testkit.NeedIsolation(t)
	agents := 100
	if os.Getenv("DROVER_TEST_LONG") != "" {
		agents = 1000
	}
	d := proc.NewDir(t).With("DROVER_HOME=home")
	// Another home enrols them, so that the server does not call on agents that are only listeners.
	d.Run(0, fmt.Sprintf("drover init && DROVER_HOME=other drover issue --ca-dir home/ca --out pems/ $(seq -f n%%g %d)", agents))
	start := func() (*proc.Process, string) {
		server := d.Start("drover serve --listen 127.0.0.1:0")
		return server, server.Await(`serving\t\{"address": "(\S+)"`)
	}
	server, address := start()
	way := relay.New(t, address)

	var mu sync.Mutex
	var opened []time.Time
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(opened)
	}
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(io.Discard), zap.InfoLevel),
		zap.Hooks(func(entry zapcore.Entry) error {
			mu.Lock()
			defer mu.Unlock()
			if entry.Message == "the tunnel is open" {
				opened = append(opened, entry.Time)
			}
			return nil
		}))
	for i := range agents {
		credentials, err := identity.ParseBundle([]byte(d.Read(fmt.Sprintf("pems/n%d.pem", i+1))))
		proc.Must(t, err)
		self, err := identity.NewStore(credentials)
		proc.Must(t, err)
		defer Listen(Options{Server: way.Address(), Identity: self, Log: log}).Close()
	}
	if !proc.Eventually(func() bool { return count() == agents }) {
		t.Fatalf("%d of %d agents have a tunnel", count(), agents)
	}

	tries := way.Connections()
	server.Signal(syscall.SIGKILL)
	server.Exits(-1)
	_, address = start()
	way.Retarget(address)
	restarted := time.Now()
	if !proc.Eventually(func() bool { return count() == 2*agents }) {
		t.Fatalf("%d of %d agents came back", count()-agents, agents)
	}
	t.Logf("%d agents were back after %v and %d tries", agents, time.Since(restarted), way.Connections()-tries)
}

func TestPausesAreSpreadAndBounded(t *testing.T) {
	const agents = 1000
	for _, tries := range []int{0, 1, 2, 3, 1000} {
		byTenth := map[time.Duration]int{}
		for range agents {
			wait := pause(tries)
			if wait < firstPause/10 || wait > longestPause {
				t.Fatalf("after %d tries, a pause of %v", tries, wait)
			}
			byTenth[wait.Truncate(100*time.Millisecond)]++
		}
		if most := slices.Max(slices.Collect(maps.Values(byTenth))); most > agents/7 {
			t.Errorf("after %d tries, %d of %d agents dial in the same tenth of a second", tries, most, agents)
		}
	}
}
