package session

import (
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

func TestAJobEntersNoChroot(t *testing.T) {
	s := newSite(t, "roots.ini", "web1 ansible_connection=chroot ansible_host=root\n")
	said := s.serve("").Run(1, "drover run web1 -i roots.ini -m ping")
	proc.Match(t, said, `web1 has the connection chroot, which a server's job can't use`)
}
