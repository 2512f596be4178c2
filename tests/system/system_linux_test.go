package system

import (
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

func TestPromises(t *testing.T) {
	testkit.NeedProgram(t, "ansible-playbook")
	host := bootroot.Start(t, bootroot.Options{Packages: []string{"cron", "openssh-client", "python3", "tzdata"}})
	host.Network.Run("drover play --enrolled " + filepath.Join(testkit.Root(t), "tests/system/testdata/promises.yml"))
}
