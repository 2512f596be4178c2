//go:build fleet

package fleet

import (
	"testing"

	"github.com/drover-project/drover/tests/bootroot"
)

// TestServerPackage does what server.md says, on one machine that is both the server and a host.
func TestServerPackage(t *testing.T) {
	t.Parallel()
	h := bootroot.NewNetwork(t).Boot("h1", bootroot.Options{})
	h.Copy(released(t, "drover_*.deb"), "/srv/drover.deb")
	h.Copy(released(t, "drover-agent_*.deb"), "/srv/drover-agent.deb")
	const home = "export DROVER_HOME=/var/lib/drover-server DROVER_SERVER=127.0.0.1; "
	h.Run(home + "dpkg -i /srv/*.deb; drover init; systemctl enable --now drover-server")
	h.Run(home + "drover jobs list")
	matches(t, h.Run(home+"drover token web1 --label role=web | drover-agent join --server 127.0.0.1 -"), `Restarted drover-agent`)
	matches(t, h.Run(home+"systemctl reload drover-server; drover run --enrolled role_web -a id; drover run localhost -a id"), `^\[web1\] uid=0`, `^\[localhost\] uid=6\d{4}`)
	h.Run(home + "echo 'rulez: []' >$DROVER_HOME/server.yml; ! systemctl reload drover-server && rm $DROVER_HOME/server.yml")
	h.Run(home + "systemctl restart drover-server")
	h.Await(home + "drover jobs list | grep succeeded")

	// An upgrade restarts the server once its job has ended.
	const pid = "systemctl show --property MainPID drover-server"
	h.Run(home + pid + " >/srv/pid; drover run --enrolled web1 --detach -m shell -a 'touch /srv/held; until [ -e /srv/go ]; do sleep 0.1; done' >/srv/id")
	h.Await("test -e /srv/held")
	h.Run("dpkg -i /srv/drover.deb; touch /srv/go")
	h.Await("systemctl is-active drover-server && ! " + pid + " | cmp -s - /srv/pid")
	h.Run(home + "drover jobs watch $(cat /srv/id)")
}
