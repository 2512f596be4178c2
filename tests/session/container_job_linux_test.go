package session

import (
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

func TestAJobEntersNoContainer(t *testing.T) {
	s := newSite(t, "boxes.ini", "web1 ansible_connection=podman ansible_host=box\n")
	said := s.serve("").Run(1, "drover run web1 -i boxes.ini -m ping")
	proc.Match(t, said, `web1 has the connection podman, which a server's job can't use`)
}
