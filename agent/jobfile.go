package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/agent/internal/jobs"
	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// jobFileTimeout bounds writing to a home, which may be on a server that is down.
const jobFileTimeout = 30 * time.Second

// jobFile is the copy of a background job's state that Ansible keeps in ~/.ansible_async, for playbooks
// that read it. The path is the user's to tamper with, so only a plugin that runs as the user touches it.
type jobFile struct {
	server *Server
	as     login.Process
	path   string // Empty if there is none.
}

func jobFilePath(dir string, env surroundings, id taskID) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(jobFolder(dir, env), id.jobID())
}

// jobFolder is the full path of an ansible_async_dir, or empty for none.
func jobFolder(dir string, env surroundings) string {
	if dir == "" {
		return ""
	}
	for _, home := range []string{"~", "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(dir+"/", home+"/"); ok {
			dir = filepath.Join(env.home, rest)
		}
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(env.dir, dir)
	}
	return filepath.Clean(dir)
}

// liesElsewhere reports whether a job has a file, and has it outside the given folder.
func liesElsewhere(file, folder string) bool {
	if file == "" || folder == "" || filepath.Dir(file) == folder {
		return false
	}
	// A link may give one folder two names. A folder that is missing is the same as no other.
	own, _ := os.Stat(filepath.Dir(file))
	given, _ := os.Stat(folder)
	return !os.SameFile(own, given)
}

func (f jobFile) write(state spec.Values) error {
	script := fmt.Sprintf("mkdir -p %s && umask 077 && cat >%s.tmp && mv -f %[2]s.tmp %[2]s", shlex.Quote(filepath.Dir(f.path)), shlex.Quote(f.path))
	return f.run(script, string(spec.AppendJSON(nil, state)))
}

func (f jobFile) writeResult(record *jobs.Record) error {
	if _, err := os.Stat(record.Dir); err != nil {
		return nil //nolint:nilerr // The job was erased while it ran, and its file with it.
	}
	if record.End.Problem != "" {
		return f.write(spec.NewValues("failed", true, "msg", record.End.Problem))
	}
	text, err := record.Result()
	if err != nil {
		return err
	}
	result, err := spec.ParseValues(text)
	if err != nil {
		return err
	}
	if record.End.HasOutput {
		for _, name := range []string{"stdout", "stderr"} {
			printed, err := readOutput(record, name == "stderr")
			if err != nil {
				return err
			}
			result.Set(name, printed)
		}
	}
	return f.write(result)
}

func readOutput(record *jobs.Record, stderr bool) (string, error) {
	output, err := record.Output(stderr)
	if err != nil {
		return "", err
	}
	defer output.Close()
	printed, err := io.ReadAll(output)
	if record.End.TrimOutput {
		return strings.TrimRight(string(printed), "\r\n"), err
	}
	return string(printed), err
}

func (f jobFile) remove() error {
	if f.path == "" {
		return nil
	}
	return f.run("rm -f "+shlex.Quote(f.path), "")
}

func (f jobFile) run(script, stdin string) error {
	t := newTask(f.server, taskID{}, origin{}, false)
	defer t.stop(modulev1.Ending_ENDING_RETURNED)
	defer time.AfterFunc(jobFileTimeout, func() { t.stop(modulev1.Ending_ENDING_TIMED_OUT) }).Stop()
	request := &modulev1.Task{
		Module: "shell",
		Args:   spec.AppendJSON(nil, spec.NewValues("cmd", script, "stdin", stdin)),
		Env:    [][]byte{[]byte("PATH=/usr/bin:/bin")},
	}
	var said []byte
	last := t.relay(pool.Key{As: f.as}, request, func(event *modulev1.Event, payload mem.BufferSlice) {
		payload.Free()
		said = append(said, event.GetStderr()...)
	})
	if last.GetOutcome().GetFailed() {
		return errors.New("can't change " + f.path + ": " + strings.TrimSpace(string(said)+string(last.GetStderr())))
	}
	return nil
}
