package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

// troubled fails the command "bad" on h1, and can't reach h2 for "far".
func troubled(run remotetest.Run) (remotetest.Values, error) {
	switch run.Host + " " + run.Arg("_raw_params") {
	case "h1 bad":
		return remotetest.Values{"rc": 1}, nil
	case "h2 far":
		return nil, remotetest.Fails(remote.Transient)
	}
	return remotetest.Values{"rc": 0}, nil
}

func TestEveryRunEndsWithItsExitCode(t *testing.T) {
	for name, c := range map[string]struct {
		tasks   string
		options engine.Options
		cancel  time.Duration
		want    int
	}{
		"success":            {tasks: "[command: good]", want: engine.ExitOK},
		"a failure":          {tasks: "[command: bad]", want: engine.ExitFailed},
		"an ignored failure": {tasks: "[{command: bad, ignore_errors: true}]", want: engine.ExitOK},
		"both kinds":         {tasks: "[command: bad, command: far]", want: engine.ExitUnreachable},
		"no such module":     {tasks: "[comand: good]", want: engine.ExitBadPlaybook},
		"no such handler":    {tasks: "[{command: good, changed_when: true, notify: nobody}]", want: engine.ExitError},
		"no such start":      {tasks: "[command: good]", options: engine.Options{StartAtTask: "x"}, want: engine.ExitError},
		"a cancel":           {tasks: "[command: good]", cancel: time.Millisecond, want: engine.ExitCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			s := runtest.Scenario{Playbook: runtest.Tasks("tasks: " + c.tasks), Hosts: 3, Answer: troubled, Options: c.options, CancelAfter: c.cancel}
			o := runtest.Run(t, s).WantExit(t, c.want)
			for i, event := range o.Events {
				if event.GetOffset() != uint64(i) {
					t.Fatalf("event %d has the offset %d", i, event.GetOffset())
				}
			}
			if ended := o.Events[len(o.Events)-1].GetRunEnded(); ended == nil || int(ended.GetExitCode()) != c.want {
				t.Errorf("the last event is %v", o.Events[len(o.Events)-1])
			}
		})
	}
}

func TestTheRetryFileNamesFailedAndUnreachableHosts(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks("tasks: [command: far, command: bad]"), Hosts: 3, Answer: troubled,
		Configure: func(c *config.Config) { c.RetryFilesEnabled = true },
	})
	text, err := os.ReadFile(filepath.Join(o.Dir, "play.retry"))
	if err != nil || strings.Join(strings.Fields(string(text)), " ") != "h1 h2" {
		t.Errorf("the file holds %q, %v", text, err)
	}
}
