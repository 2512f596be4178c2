package agent

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/agent/internal/jobs"
	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// jobID has the shape of Ansible's, which playbooks match.
func (id taskID) jobID() string {
	return fmt.Sprintf("j%d.%d", binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:]))
}

// runJob answers at once with a job's id, then runs the task with its output going to disk.
func (t *task) runJob(
	info TaskInfo, request *modulev1.Task, file jobFile, reply func(*modulev1.Event), run func(sink) *modulev1.Event,
) *modulev1.Event {
	id := t.id.jobID()
	var job *jobs.Job
	err := fmt.Errorf("%s can't run with async here, since it needs content from the controller", info.Module)
	if !slices.ContainsFunc(request.GetSources(), func(s *modulev1.Source) bool { return s.GetSize() != int64(len(s.GetInline())) }) {
		job, err = t.server.jobs.Create(id, info.User)
	}
	if err != nil {
		reply(failure(err))
		return failure(err)
	}
	started := spec.NewValues("started", true, "finished", false, "ansible_job_id", id)
	// A user with no home to hold the file can still use async_status.
	if file.path != "" && file.write(started) == nil {
		job.SetFile(file.path)
	}
	answer := spec.NewValues("changed", true, "failed", false)
	answer.Update(started)
	answer.Set("results_file", job.ResultsFile())
	reply(returned(answer))
	last := run(func(event *modulev1.Event, payload mem.BufferSlice) {
		payload.Free()
		job.Add(event)
	})
	job.AddLast(last)
	var fileErr error
	if job.File != "" {
		fileErr = file.writeResult(&job.Record)
	}
	if err := errors.Join(job.Finish(), fileErr); err != nil {
		t.server.log.Error("can't record the end of a job", zap.String("task", info.ID), zap.Error(err))
	}
	return last
}

// jobStatus is the async_status module. A folder, if given, is where the job must have its file.
func (t *task) jobStatus(request *modulev1.Task, user string, as login.Process, folder string) *modulev1.Event {
	var args spec.AsyncStatus
	given, err := spec.ParseValues(request.GetArgs())
	if err == nil {
		err = (&spec.Decoding{Module: request.GetModule()}).Decode(given, &args)
	}
	if err != nil {
		return failure(err)
	}
	store := t.server.jobs
	values := spec.NewValues("changed", false, "ansible_job_id", args.Jid, "started", true, "finished", true)
	fail := func(msg string) *modulev1.Event {
		values.Update(spec.NewValues("failed", true, "msg", msg))
		return returned(values)
	}
	record, err := store.Read(args.Jid)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (record.User != user || liesElsewhere(record.File, folder)) {
		return fail("could not find job")
	}
	if err == nil && args.Mode == "cleanup" {
		if err := errors.Join(jobFile{t.server, as, record.File}.remove(), store.Remove(args.Jid)); err != nil {
			return failure(err)
		}
		return returned(spec.NewValues("changed", false, "ansible_job_id", args.Jid, "erased", record.ResultsFile(),
			"started", false, "finished", false))
	}
	if err == nil && args.Mode == "cancel" {
		for _, job := range t.server.tasks.all() {
			if job.async && job.id.jobID() == args.Jid {
				job.stop(modulev1.Ending_ENDING_CANCELLED)
			}
		}
	}
	if err == nil && record.Running && args.Wait > 0 {
		ctx, cancel := context.WithTimeout(t.ctx, time.Duration(args.Wait*float64(time.Second)))
		defer cancel()
		record, err = store.Wait(ctx, args.Jid)
	}
	if err != nil {
		return failure(err)
	}
	values.Set("results_file", record.ResultsFile())
	switch {
	case record.Running:
		values.Update(spec.NewValues("finished", false, "stdout", "", "stderr", "", "stdout_lines", []any{}, "stderr_lines", []any{}))
		return returned(values)
	case record.End == nil:
		return fail("the job's outcome is unknown: the agent stopped, or could not record its end")
	case record.End.Problem != "":
		return fail(record.End.Problem)
	}
	last, err := t.replay(record, values)
	if err != nil {
		return failure(fmt.Errorf("read the job's record: %w", err))
	}
	return last
}

// replay sends a finished job's output and result as this task's own.
func (t *task) replay(record *jobs.Record, values spec.Values) (*modulev1.Event, error) {
	result, err := record.Result()
	if err != nil {
		return nil, err
	}
	if len(result) == 0 { // It would parse as an empty result, which is a success.
		return nil, errors.New("it has no result, so the job's outcome is unknown")
	}
	own, err := spec.ParseValues(result)
	if err != nil {
		return nil, err
	}
	values.Update(own)
	for _, stderr := range []bool{false, true} {
		if err := t.replayOutput(record, stderr); err != nil {
			return nil, err
		}
	}
	last := returned(values)
	last.Outcome.HasOutput, last.Outcome.TrimOutput = record.End.HasOutput, record.End.TrimOutput
	last.Outcome.Trace = []byte(record.End.Trace)
	for ; len(last.Result) > wire.ChunkSize; last.Result = last.Result[wire.ChunkSize:] {
		t.emit(&modulev1.Event{Result: last.Result[:wire.ChunkSize]}, nil)
	}
	return last, nil
}

func (t *task) replayOutput(record *jobs.Record, stderr bool) error {
	output, err := record.Output(stderr)
	if err != nil {
		return err
	}
	defer output.Close()
	for t.ctx.Err() == nil {
		part, err := io.ReadAll(io.LimitReader(output, wire.ChunkSize))
		switch {
		case err != nil || len(part) == 0:
			return err
		case stderr:
			t.emit(&modulev1.Event{Stderr: part}, nil)
		default:
			t.emit(&modulev1.Event{Stdout: part}, nil)
		}
	}
	return nil
}
