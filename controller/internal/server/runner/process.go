package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/controller/internal/server/job"
	"github.com/drover-project/drover/internal/proctree"
)

// maxComplaint is how much of a job's own stderr is kept, to say why it died.
const maxComplaint = 2048

// process is a job's process, with all that must be cleared away after it.
type process struct {
	cmd       *exec.Cmd
	conn      net.Conn
	dir       string
	user      *jobUser // Nil unless the server is root.
	complaint head
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxComplaint-len(*h))]...)
	return len(data), nil
}

func (r *Runner) jobDir(id string) string { return filepath.Join(r.WorkDir, "drover-job-"+id) }

func (r *Runner) start(id string) (_ *process, err error) {
	p := &process{dir: r.jobDir(id)}
	if err := os.Mkdir(p.dir, 0o700); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.clear())
		}
	}()
	// The link works for a uid that can't reach the binary's folder, and after an upgrade has replaced it.
	p.cmd = exec.Command("/proc/self/exe", job.Command, p.dir)
	p.cmd.Args[0], p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = "drover", "/", &p.complaint, time.Second
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, name := range []string{"PATH", "LANG", "TZ", "DROVER_ANSIBLE"} {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	p.cmd.Env = append(p.cmd.Env, "DROVER_JOB_ID="+id)
	if err := r.confine(p); err != nil {
		return nil, err
	}
	theirs, err := p.connect()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.cmd.ExtraFiles = []*os.File{theirs}
	return p, p.cmd.Start()
}

func (r *Runner) confine(p *process) (err error) {
	if os.Geteuid() != 0 {
		p.cmd.Args = append(p.cmd.Args, "--landlock", "--hide", r.WorkDir)
		for _, path := range r.Hidden {
			p.cmd.Args = append(p.cmd.Args, "--hide", path)
		}
		for _, path := range r.Readable {
			p.cmd.Args = append(p.cmd.Args, "--read", path)
		}
		return nil
	}
	if p.user, err = takeUser(r.FirstUID, r.UIDs); err != nil {
		return err
	}
	p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(p.user.uid), Gid: uint32(p.user.uid)}
	return os.Chown(p.dir, p.user.uid, p.user.uid)
}

// connect makes the socket, and returns the job's end.
func (p *process) connect() (*os.File, error) {
	ours, theirs, err := proctree.SocketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	if p.conn, err = net.FileConn(ours); err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	return theirs, nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.conn.Close()
}

// wait gives the process a moment to exit by itself, and says how it ended.
func (p *process) wait() string {
	_ = p.conn.Close()
	late := time.AfterFunc(stopTime, p.kill)
	defer late.Stop()
	_ = p.cmd.Wait()
	said, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(string(p.complaint)), "[ERROR]: "), "\n")
	if said == "" {
		return p.cmd.ProcessState.String()
	}
	return said
}

func (p *process) clear() error {
	if p.conn != nil {
		_ = p.conn.Close()
	}
	if p.user == nil {
		return removeAll(p.dir)
	}
	defer p.user.release() // Not before the files are gone, which the uid's next job could read.
	if err := p.user.endProcesses(); err != nil {
		return fmt.Errorf("end what the job left running: %w", err)
	}
	return removeAll(p.dir)
}

// removeAll also removes the folders that a job has made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}
