package server

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

// ownAgent gives the flags of an agent that keeps its files beside the test's folder, out of its jobs' bundles.
func ownAgent(name string) string {
	return fmt.Sprintf(" --config /dev/null --identity-dir $PWD/../%[1]s/identity --state-dir $PWD/../%[1]s/state ", name)
}

func TestAReplacedHostIsRefusedByDirectRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	address := freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	r.Run(0, "drover token web1 | drover-agent join --server $DROVER_SERVER - --listen "+address+ownAgent("old"))
	r.Start("drover-agent serve --listen " + address + ownAgent("old")).Await("listening")
	direct, elsewhere := r.With("DROVER_SERVER="), r.as("operator", "alice").With("DROVER_SERVER=")
	pingOld := "drover run --enrolled web1 -m ping -e drover_port=" + port
	direct.Run(0, pingOld)
	elsewhere.Run(0, pingOld)

	r.Run(0, "drover token web1 --replace | drover-agent join --server $DROVER_SERVER - --listen 127.0.0.1:1"+ownAgent("new"))
	proc.Match(t, direct.Run(4, pingOld), `agent/web1 .* is revoked`)
	until(elsewhere, pingOld, "is revoked") // This controller has not heard, but the old machine has.
}

func TestATokensAddressTakesAPort(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for name, address := range map[string]string{"a": "127.0.0.1:1", "b": ":2", "c": "[::1]:3"} {
		r.Run(0, "drover token "+name+" --address "+address+" | drover-agent join --server $DROVER_SERVER -"+ownAgent(name))
	}
	proc.Match(t, r.Run(4, "until drover hosts | grep -q refused; do sleep 0.1; done; drover hosts"),
		`^a +127\.0\.0\.1:1 `, `^b +127\.0\.0\.1:2 `, `^c +\[::1\]:3 `)
	proc.Match(t, r.Run(1, "drover token d --address db:70000"), `not an address`)
}

func TestAnErrorThroughAProxyNamesIt(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	d := proc.NewDir(t).With("DROVER_HOME=home", "HTTPS_PROXY=http://me:hunter2@"+address)
	said := d.Run(1, "drover init && drover jobs list --server drover.test")
	proc.Match(t, said, `drover.test \(through the proxy `+address, `403 Forbidden`, `!hunter2`)
}
