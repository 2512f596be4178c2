package runner

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	"github.com/drover-project/drover/internal/sys/proctree"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxComplaint is how much of a job's own stderr is kept, to say why it died.
const maxComplaint = 2048

// process is a job's process, with all that must be cleared away after it.
type process struct {
	cmd       *exec.Cmd
	conn      net.Conn
	folder    *os.File
	user      *jobUser      // Nil unless the server is root.
	tree      *overlay.Tree // Nil if the job unpacks its own files.
	complaint head
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxComplaint-len(*h))]...)
	return len(data), nil
}

func (r *run) start(files []*controllerv1.File) (_ *process, err error) {
	id := r.claim.GetId()
	if err := CheckSession(r.Lab); err != nil {
		return nil, err
	}
	p := &process{}
	// A resumed job has its first job's folder, since the journal holds paths in it.
	if p.folder, err = r.makeFolder(r.journal.id); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.clear())
		}
	}()
	box := job.Sandbox{
		Dir: p.folder.Name(), Landlock: r.Landlock, Readable: r.Readable, Hidden: append([]string{r.WorkDir}, r.Hidden...),
		LocalAddresses: r.localAddresses, MaxFileSize: 2 * r.Limits.Disk, MaxThreads: threadsPerProcess * uint64(r.Limits.Processes),
	}
	if os.Geteuid() == 0 {
		if p.user, err = takeUser(r.FirstUID, r.UIDs); err != nil {
			return nil, err
		}
		box.UID = p.user.uid
		if err := errors.Join(p.folder.Chown(0, box.UID), p.folder.Chmod(0o710)); err != nil {
			return nil, err
		}
	}
	// The link works after an upgrade has replaced the binary.
	p.cmd = exec.Command("/proc/self/exe")
	p.cmd.Args[0], p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = "drover", "/", &p.complaint, time.Second
	p.cmd.SysProcAttr = box.Attributes()
	for _, name := range []string{"PATH", "LANG", "TZ", "DROVER_ANSIBLE"} {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	p.cmd.Env = append(p.cmd.Env, job.IDVariable+"="+id)
	var theirs *os.File
	p.conn, theirs, err = jobSocket()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	tunnel, theirTunnel, err := jobSocket()
	if err != nil {
		return nil, err
	}
	defer theirTunnel.Close()
	go r.ServeTunnel(tunnel)
	p.cmd.ExtraFiles = []*os.File{theirs, p.folder, theirTunnel}
	if lent := r.journal.lent; lent != nil {
		box.Journal = true
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, lent)
	}
	launch := func() error {
		box.Shared = p.tree != nil
		p.cmd.Args = append(p.cmd.Args, box.Args()...)
		return p.cmd.Start()
	}
	p.tree = r.sharedFiles(files)
	if p.tree != nil {
		err := p.tree.Lend(box.Dir, job.ClientDir, box.UID, launch)
		if !errors.Is(err, overlay.ErrMount) {
			return p, err
		}
		r.noteUnshared(err)
		p.tree.Release()
		p.tree = nil
	}
	return p, launch()
}

// jobSocket makes a socket, and returns the server's end and the job's.
func jobSocket() (net.Conn, *os.File, error) {
	ours, theirs, err := proctree.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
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
	if p.tree != nil {
		defer p.tree.Release()
	}
	defer p.folder.Close()
	return clearAway(p.folder.Name(), p.user)
}
