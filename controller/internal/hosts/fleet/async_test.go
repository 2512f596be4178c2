package fleet_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

func (h *host) background(line string, limit time.Duration) any {
	job := h.shell(line)
	job.Async = limit
	return h.ok(job).values.Get("ansible_job_id")
}

func awaitJob(id any) *remote.Call { return call("async_status", "jid", id, "wait", 60) }

func TestBackgroundJobs(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	id := h.background("await go; echo released; echo note >&2", time.Minute)
	equal(t, h.ok(call("async_status", "jid", id)).values.Get("finished"), false)
	waiting := h.begin(t.Context(), awaitJob(id))
	h.touch("go")
	equal(t, wantOK(t, <-waiting).values.Get("finished"), true)

	wantFailed(t, h.try(t.Context(), awaitJob(h.background("await never", 100*time.Millisecond))), "did not complete within the requested time")
	wantFailed(t, h.try(t.Context(), call("async_status", "jid", h.background("await never", time.Minute), "mode", "cancel", "wait", 60)), "cancelled")

	cutOff := h.background("await never", time.Minute)
	h.signal(syscall.SIGKILL)
	h.start()
	h.Reset(h.target)
	wantFailed(t, h.try(t.Context(), awaitJob(cutOff)), "unknown")
	kept := h.ok(awaitJob(id))
	equal(t, string(kept.Stdout)+" "+string(kept.Stderr), "released note")
	equal(t, kept.values.Get("rc"), 0)

	h.ok(call("async_status", "jid", id, "mode", "cleanup"))
	for _, unknown := range []any{id, "..", "../jobs"} {
		wantFailed(t, h.try(t.Context(), call("async_status", "jid", unknown, "mode", "cleanup")), "could not find job")
	}
}

func TestJobThatCannotBeRecordedDoesNotStart(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.ok(call("ping"))
	check(t, os.WriteFile(h.path("state/jobs"), nil, 0o600))
	job := h.shell("echo >>count")
	job.Async = time.Minute
	wantFailed(t, h.try(t.Context(), job), h.path("state/jobs"))
	h.ok(call("ping"))
	equal(t, h.read("count"), "")
}

func TestJobsOfFormatVersion1StillOpen(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	const id = "j000102030405060708090a0b0c0d0e0f"
	record := `{"version":1,"user":"` + h.ok(call("ping")).User + `","end":{"has_output":true,"trim_output":true}}`
	check(t, os.MkdirAll(h.path("state/jobs/"+id), 0o700))
	for name, text := range map[string]string{"job.json": record, "result": `{"changed":true,"rc":0}`, "stdout": "old\n", "stderr": ""} {
		check(t, os.WriteFile(h.path("state/jobs/"+id+"/"+name), []byte(text), 0o600))
	}
	equal(t, string(h.ok(awaitJob(id)).Stdout), "old")
	equal(t, h.ok(call("async_status", "jid", id, "mode", "cleanup")).values.Get("erased"), any(h.path("state/jobs/"+id)))
}
