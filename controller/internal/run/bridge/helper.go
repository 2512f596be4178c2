package bridge

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/sys/proctree"
)

//go:embed drover_bridge/*.py
var helperCode embed.FS

// helper is the process that imports ansible-core once, and forks the workers.
// It ends them, and itself, when its socket closes, however Drover has ended.
type helper struct {
	cmd     *exec.Cmd
	control *net.UnixConn
	dir     string
}

const helperLog = "log"

func (b *Bridge) startHelper() (_ *helper, err error) {
	core, err := b.core()
	if err != nil {
		return nil, err
	}
	h := &helper{}
	if h.dir, err = os.MkdirTemp("", "drover-python-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(h.dir)
		}
	}()
	if err := os.CopyFS(h.dir, helperCode); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(h.dir, helperLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	// With -m, a file in the working folder could stand in for a library.
	h.cmd = exec.Command(core.Python, "-c", "import sys; sys.path[0] = sys.argv[1]; import drover_bridge.main as m; m.main(sys.argv[1])", h.dir)
	h.cmd.Env = append(os.Environ(), "ANSIBLE_LOCAL_TEMP="+h.dir, "ANSIBLE_VERBOSITY="+strconv.Itoa(b.Config.Verbosity),
		"ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_LOG_PATH="+os.DevNull, "PYTHONSAFEPATH=", "PYTHONUTF8=1")
	if withheld.InJob() {
		h.cmd.Env = append(h.cmd.Env, withheld.ForPython())
	}
	if b.Config.File != "" {
		h.cmd.Env = append(h.cmd.Env, "ANSIBLE_CONFIG="+b.Config.File)
	}
	h.cmd.Stdout, h.cmd.Stderr, h.cmd.ExtraFiles = log, log, []*os.File{theirs}
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for Drover to handle.
	if err := h.cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start ansible-core's Python: %w", err), control.Close())
	}
	h.control = control
	return h, nil
}

func socketPair() (*net.UnixConn, *os.File, error) {
	ours, theirs, err := proctree.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// fork asks for a worker. If the helper has died, the worker's socket reads as closed.
func (h *helper) fork() (*worker, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	_, _, _ = h.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil)
	return newWorker(h, conn), nil
}

// startupError is why the helper could not start, if it has said.
func (h *helper) startupError() string {
	log, _ := os.ReadFile(filepath.Join(h.dir, helperLog))
	log = bytes.TrimSpace(log)
	return string(log[bytes.LastIndexByte(log, '\n')+1:])
}

// pool holds the idle workers.
type pool struct {
	start func() (*helper, error)

	mu     sync.Mutex
	helper *helper
	err    error
	idle   []*worker
}

func (p *pool) get() (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.helper == nil && p.err == nil {
		p.helper, p.err = p.start()
	}
	if p.err != nil {
		return nil, p.err
	}
	if last := len(p.idle) - 1; last >= 0 { // The last used has the most loaded.
		w := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		return w, nil
	}
	return p.helper.fork()
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		_ = w.conn.Close()
	}
	if h := p.helper; h != nil {
		_ = h.control.Close()
		_ = h.cmd.Wait() // A helper that failed has been reported by the call that needed it.
		_ = os.RemoveAll(h.dir)
	}
	p.idle, p.helper, p.err = nil, nil, errors.New("the run has ended")
}
