package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

func TestTheWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	root := proc.Dir{T: t, Path: testkit.Root(t), Env: os.Environ()}
	root.Run(0, testkit.NeedProgram(t, "actionlint")+" examples/ci/github-actions.yml .github/workflows/*.yml")
}

func readExample(t *testing.T, name string, into any) {
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), "examples/ci", name))
	proc.Must(t, err)
	proc.Must(t, yaml.Unmarshal(text, into))
}

func TestTheCIExamplesInstallDroverAndMakeAJobForEachLegAndStep(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "curl")
	var github struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	var gitlab map[string]struct {
		Before []string `yaml:"before_script"`
		Script []string
	}
	readExample(t, "github-actions.yml", &github)
	readExample(t, "gitlab-ci.yml", &gitlab)
	steps, deploy := github.Jobs["deploy"].Steps, gitlab["deploy"]
	r := newRig(t, "", "site.yml", head+"    - ping:\n", "inventory/staging", "h1\n", "inventory/production", "h2\n",
		"install.sh", steps[1].Run, "deploy.sh", steps[2].Run, "gitlab.sh", strings.Join(append(deploy.Before, deploy.Script...), "\n"),
		"release/drover", "#!/bin/sh\nexec "+testkit.Binaries(t)+`/drover "$@"`)
	sum := r.Run(0, "chmod +x release/drover; tar -czf release.tar.gz release; sha256sum release.tar.gz")[:64]
	runner := r.With("PATH=/usr/bin:/bin", "TMPDIR="+t.TempDir(), "DROVER_URL=file://"+r.Path+"/release.tar.gz", "DROVER_SHA256="+sum,
		"GITHUB_PATH=path", "GITHUB_RUN_ID=1", "GITHUB_RUN_ATTEMPT=1", "GITHUB_JOB=deploy", "CI_JOB_ID=7")
	runner.Run(1, "DROVER_SHA256="+strings.Repeat("0", 64)+" sh -e install.sh")
	runner.Run(0, "sh -e install.sh")
	for _, step := range []string{"STAGE=staging LEG=0 GITHUB_ACTION=a", "STAGE=production LEG=1 GITHUB_ACTION=a", "STAGE=production LEG=1 GITHUB_ACTION=b"} {
		runner.Run(0, step+" PATH=$(cat path):$PATH sh -e deploy.sh")
	}
	runner.Run(0, "sh -e gitlab.sh")
	if listed := r.Run(0, "drover jobs list"); strings.Count(listed, "succeeded") != 4 {
		t.Errorf("four commands made these jobs:\n%s", listed)
	}
}
