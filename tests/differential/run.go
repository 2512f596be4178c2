//go:build linux

package differential

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/tests/bootroot"
)

// Run runs the Case in a file on both twins, and fails the test for each difference.
func Run(t *testing.T, file string) {
	t.Helper()
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	c, err := parseCase(source)
	if err != nil {
		t.Fatal(err)
	}
	playbook, steps, err := c.playbook()
	if err != nil {
		t.Fatal(err)
	}
	var masks []*regexp.Regexp
	for _, mask := range c.Masks {
		masks = append(masks, regexp.MustCompile(mask))
	}
	want, got := c.answers(t, playbook)
	if len(want) != len(steps) || len(got) != len(steps) {
		t.Fatalf("%d steps gave %d results under Ansible and %d under Drover", len(steps), len(want), len(got))
	}
	last := "" // A difference in the files lasts, and is reported once.
	for i, s := range steps {
		difference := s.differences(want[i], got[i], masks)
		if difference != "" && (!s.isState || difference != last) {
			t.Errorf("%s, %s:\n%s", file, s.label, difference)
		}
		if s.isState {
			last = difference
		}
	}
}

// answers runs the playbook under both tools at once.
func (c *Case) answers(t *testing.T, playbook string) (ansible, drover []result) {
	t.Helper()
	options := bootroot.Options{Packages: c.Packages, Repository: c.Repository}
	var group errgroup.Group
	defer func() { _ = group.Wait() }()
	start := func(twin Twin, into *[]result, keep string) {
		twin.WriteFile(stateScript, []byte(c.describeState()), 0o755)
		twin.Run(c.Setup)
		for name, content := range c.Files {
			twin.Network.WriteFile(name, content)
		}
		twin.Network.WriteFile("case.yml", playbook)
		group.Go(func() error {
			if out, err := twin.RunPlaybook("case.yml"); err != nil {
				return fmt.Errorf("%w:\n%s", err, out[max(0, len(out)-4000):])
			}
			saved, err := twin.Command("cat", resultsFile).Output()
			if err == nil && keep != "" {
				err = os.WriteFile(keep, saved, 0o644)
			}
			if err != nil {
				return err
			}
			return json.Unmarshal(saved, into)
		})
	}
	keep := ""
	if dir := os.Getenv("DROVER_DIFFERENTIAL_CACHE"); dir != "" {
		recipe := fmt.Append(nil, options, c.AnsiblePackages, c.Setup, c.Files, c.describeState(), playbook)
		keep = filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256(recipe)))
	}
	if saved, err := os.ReadFile(keep); err != nil || json.Unmarshal(saved, &ansible) != nil {
		start(AnsibleTwin(t, options, c.AnsiblePackages...), &ansible, keep)
	}
	start(DroverTwin(t, options), &drover, "")
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return ansible, drover
}
