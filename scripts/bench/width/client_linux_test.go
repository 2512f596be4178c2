package width

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/drover-project/drover/controller/client"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// asClient in the environment makes this program a user of the Go client, which can start in the rig's network.
const asClient = "WIDTH_CLIENT"

func TestMain(m *testing.M) {
	if os.Getenv(asClient) == "" {
		os.Exit(m.Run())
	}
	if err := submit(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// submit runs play.yml of the current folder as a job, and prints its taskTimes.
func submit(ctx context.Context, extraVars []string) error {
	options, err := client.FromEnvironment(serverAddress)
	dir, dirErr := os.Getwd()
	files, filesErr := client.Files(dir)
	if err := errors.Join(err, dirErr, filesErr); err != nil {
		return err
	}
	c, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer c.Close()
	spec := &controllerv1.RunSpec{Playbooks: []string{"play.yml"}, Enrolled: true, ExtraVars: extraVars, Dir: []byte(dir), Files: files}
	job, err := c.Submit(ctx, &controllerv1.SubmitRequest{Spec: spec})
	if err != nil {
		return err
	}
	var running *eventsv1.Event
	var failure *eventsv1.Failure
	tasks := taskTimes{}
	end, err := c.Watch(ctx, &controllerv1.WatchRequest{JobId: job.GetId()}, func(e *eventsv1.Event) {
		if f := e.GetResult().GetFailure(); f != nil {
			failure = f
		}
		if e.GetTaskStarted() == nil && e.GetRunEnded() == nil {
			return
		}
		if running != nil {
			tasks[running.GetTaskStarted().GetName()] += e.GetTime().AsTime().Sub(running.GetTime().AsTime())
		}
		running = e
	})
	if err != nil {
		return err
	}
	if end.GetExitCode() != 0 {
		return fmt.Errorf("the job ended with %d: %s", end.GetExitCode(), failure.GetMessage())
	}
	return errors.Join(json.NewEncoder(os.Stdout).Encode(tasks), c.Download(ctx, job.GetId(), func(_ *controllerv1.File, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}))
}

func (s *sample) readTasks(printed string) error {
	if err := json.Unmarshal([]byte(printed), &s.tasks); err != nil || len(s.tasks) == 0 {
		return cmp.Or(err, errors.New("it saw no task"))
	}
	for _, took := range s.tasks {
		s.work += took
	}
	return nil
}
