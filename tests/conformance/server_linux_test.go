package conformance

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// A case that holds a file "reads-outside-bundle" can't pass as a job, and must say why.
// If the playbook itself hides that error, the file has the words of the failure that follows.
func TestThroughAServer(t *testing.T) {
	testkit.NeedIsolation(t)
	command := []string{"drover", "lab", "--hosts", strings.Join(hosts, ","), "--server", "--", "drover", "play"}
	eachCase(t, func(t *testing.T, dir string) {
		words, err := os.ReadFile(filepath.Join(dir, "reads-outside-bundle"))
		if err != nil {
			checkCase(t, dir, command...)
			return
		}
		got, output := runCase(t, dir, nil, command)
		if got.Exit == 0 || !strings.Contains(output, cmp.Or(strings.TrimSpace(string(words)), "files outside the bundle")) {
			t.Errorf("exit code %d, and no word of the bundle:\n%s", got.Exit, output)
		}
	})
}
