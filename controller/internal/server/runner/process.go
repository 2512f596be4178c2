package runner

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/bundle"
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
	tunnel    net.Conn      // It is served only from the order on, since nobody answers its pings before.
	orders    *os.File      // For job.Order.
	user      *jobUser      // Nil unless the server is root.
	borrower  *overlay.User // The same user.
	complaint head

	// These are nil until it has a job.
	folder *os.File
	tree   *overlay.Tree // Nil too if the job unpacks its own files.
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxComplaint-len(*h))]...)
	return len(data), nil
}

// start gives the job a process, which has been started ahead if there was time.
func (r *run) start(files []*controllerv1.File) (_ *process, err error) {
	if err := CheckSession(r.Lab); err != nil {
		return nil, err
	}
	p := r.spare.take()
	if p == nil {
		if p, err = r.startProcess(); err != nil {
			return nil, err
		}
	}
	if err := r.order(p, files); err != nil {
		return nil, errors.Join(err, p.discard())
	}
	return p, nil
}

func (r *run) order(p *process, files []*controllerv1.File) (err error) {
	// A resumed job has its first job's folder, since the journal holds paths in it.
	if p.folder, err = r.makeFolder(r.journal.id); err != nil {
		return err
	}
	box := job.Sandbox{
		ID: r.claim.GetId(), Dir: p.folder.Name(), Landlock: r.Landlock, Readable: r.Readable, Hidden: append([]string{r.WorkDir}, r.Hidden...),
		LocalAddresses: r.localAddresses, MaxFileSize: 2 * r.Limits.Disk, MaxThreads: threadsPerProcess * uint64(r.Limits.Processes),
	}
	if p.user != nil {
		box.UID = p.user.uid
		if err := errors.Join(p.folder.Chown(0, box.UID), p.folder.Chmod(0o710)); err != nil {
			return err
		}
	}
	if err := r.share(p, files); err != nil {
		return err
	}
	box.Shared = p.tree != nil
	go r.ServeTunnel(p.tunnel)
	return job.Order(p.orders, box, p.folder, r.journal.lent)
}

// startProcess starts one that waits for its order.
func (r *Runner) startProcess() (_ *process, err error) {
	p := &process{}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.clear())
		}
	}()
	if os.Geteuid() == 0 {
		if p.user, err = takeUser(r.FirstUID, r.UIDs); err != nil {
			return nil, err
		}
		p.borrower = overlay.NewUser(p.user.uid)
	}
	// The link works after an upgrade has replaced the binary.
	p.cmd = exec.Command("/proc/self/exe", job.Command)
	p.cmd.Args[0], p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = "drover", "/", &p.complaint, time.Second
	p.cmd.SysProcAttr = job.Sandbox{Landlock: r.Landlock}.Attributes()
	p.cmd.Env = []string{}
	for _, name := range []string{"PATH", "LANG", "TZ", "DROVER_ANSIBLE"} {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	var theirs, theirOrders, theirTunnel *os.File
	p.conn, theirs, err = jobSocket()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// With room for several parts of a file, neither end waits for the other. The kernel may give less.
	_ = unix.SetsockoptInt(int(theirs.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUF, 4*bundle.Large)
	p.orders, theirOrders, err = proctree.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	p.tunnel, theirTunnel, err = jobSocket()
	if err != nil {
		return nil, err
	}
	defer theirTunnel.Close()
	p.cmd.ExtraFiles = job.Inherited(theirs, theirTunnel, theirOrders)
	return p, p.cmd.Start()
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

// discard ends a process that has not been sent its job.
func (p *process) discard() error {
	p.kill()
	p.wait()
	return p.clear()
}

func (p *process) clear() error {
	_ = p.orders.Close()
	for _, socket := range []net.Conn{p.conn, p.tunnel} {
		if socket != nil {
			_ = socket.Close()
		}
	}
	if p.borrower != nil {
		p.borrower.Close()
	}
	if p.tree != nil {
		defer p.tree.Release()
	}
	if p.folder != nil {
		defer p.folder.Close()
		return clearAway(p.folder.Name(), p.user)
	}
	if p.user != nil {
		p.user.release()
	}
	return nil
}
