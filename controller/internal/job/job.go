// Package job is the process in which a server runs one job. It holds no database
// and no CA key: all that it has comes over one socket from its parent.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/tunnel"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Command is the hidden command of drover that calls Serve.
const Command = "server-job"

// IDVariable is the environment variable that holds a job's id.
const IDVariable = "DROVER_JOB_ID"

// stopTime is how long a job has to stop its tasks once it is told to.
const stopTime = 15 * time.Second

// errNobodyLeft fails a prompt that a person expected to be asked: silence is no approval.
var errNobodyLeft = errors.New("the job was submitted from a terminal, but that has gone, or its caller's rule lacks the action answer; " +
	"--wait-for-answers keeps a prompt open for whoever may answer it")

var errLeaseOver = errors.New("the job's server has stopped renewing its lease")

// Job is a job as its own process sees it.
type Job struct {
	*controllerv1.Start
	// Dir is the job's own folder.
	Dir string
	// Identity reaches the hosts that the job's caller may use.
	Identity *identity.Store

	root   string // The copy of the client's folders.
	link   *Link
	tunnel *tunnel.Client
	cancel context.CancelCauseFunc
	until  atomic.Int64

	answers, hostReplies chan *controllerv1.Reply
	asking               *semaphore.Weighted // Held while a UseHosts is out.
	used                 sync.Map            // By host name.
	ended                *eventsv1.Event
	tails                emit.Tails
	planned              *controllerv1.Planned

	journal       *journal.Journal // Or nil.
	journalStored chan struct{}

	guard      *guard
	shared     bool              // The copy is an overlay.
	unpacked   int64             // When the copy was whole, in nanoseconds since 1970.
	folders    map[string]uint64 // The inode that each folder with files had then, unless the copy is shared.
	collecting sync.Mutex
	opened     map[*controllerv1.File]bool // The left-out paths whose stand-ins have made way for what is collected.
}

var serverLink = sync.OnceValue(func() *Link { return NewLink(os.NewFile(3, "server")) })

// Serve confines this process, takes its job from descriptor 3, and carries it out.
func Serve(box Sandbox, connect Connect) error {
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(folderDescriptor)
	syscall.Umask(0o022) // Not the server's, so that modes come out as on most clients.
	safefile.Volatile = true
	own, err := box.enter()
	if err != nil {
		return fmt.Errorf("confine the job: %w", err)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	j := &Job{
		Dir: box.Dir, root: filepath.Join(box.Dir, ClientDir), link: serverLink(), cancel: cancel,
		answers: make(chan *controllerv1.Reply, 1), hostReplies: make(chan *controllerv1.Reply, 1), asking: semaphore.NewWeighted(1),
		journalStored: make(chan struct{}, 1),
	}
	defer j.link.Finish()
	j.tunnel, err = openTunnel()
	if err != nil {
		return err
	}
	if err := j.prepare(box, own); err != nil {
		return err
	}
	if err := j.restrictNetwork(box.LocalAddresses); err != nil {
		return err
	}
	if j.GetSync() != nil {
		return j.fetchProject(ctx)
	}
	go j.listen()
	go j.watchLease(ctx)
	context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, func() { os.Exit(1) }) }) // The server may be gone.
	j.execute(ctx, connect)
	if err := j.sendResults(); err != nil {
		return fmt.Errorf("send back the job's files: %w", err)
	}
	if errors.Is(context.Cause(ctx), errLeaseOver) {
		return errLeaseOver
	}
	if j.planned != nil {
		_ = j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Planned{Planned: j.planned}}) // If it fails, so does the next.
	}
	return j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Event{Event: j.ended}})
}

func (j *Job) prepare(box Sandbox, own accounts) error {
	var first controllerv1.ToJob
	if err := j.link.Receive(&first); err != nil {
		return err
	}
	j.Start = first.GetStart()
	if err := j.renew(j.GetLease()); err != nil {
		return err
	}
	spec, tmp := j.GetSpec(), filepath.Join(j.Dir, scratchDir)
	dir, home := j.Path(cmp.Or(string(spec.GetDir()), "/")), j.Path(cmp.Or(string(spec.GetHome()), "/"))
	content := &bundle.Parts{Next: func() ([]byte, error) {
		var m controllerv1.ToJob
		err := j.link.Receive(&m)
		return m.GetData(), err
	}}
	if spec.Umask != nil {
		syscall.Umask(int(spec.GetUmask() & 0o077))
	}
	j.shared = box.Shared
	if err := j.makeCopy(content); err != nil {
		return err
	}
	if err := j.openJournal(content); err != nil {
		return err
	}
	j.guard.installed = slices.Concat(box.Readable, resolved(box.Readable))
	withheld.Use(j.guard)
	value.OnMissingKey = j.guard.missingKey
	for _, entry := range spec.GetEnv() {
		name, text, _ := strings.Cut(string(entry), "=")
		if err := os.Setenv(name, text); err != nil {
			return fmt.Errorf("the variable %q: %w", name, err)
		}
	}
	return errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(home, 0o700), os.Chdir(dir), own.add(home),
		os.Setenv("PWD", dir), os.Setenv("HOME", home), os.Setenv("TMPDIR", tmp))
}

func (j *Job) listen() {
	defer close(j.journalStored)
	for {
		var m controllerv1.ToJob
		err := j.link.Receive(&m)
		if err == nil && m.GetLease() != nil {
			err = j.renew(m.GetLease())
		}
		if err != nil {
			j.cancel(errLeaseOver)
			return
		}
		switch reply := m.GetReply(); {
		case m.GetJournalStored():
			j.journalStored <- struct{}{}
		case m.GetCancel():
			j.cancel(nil)
		case m.GetPeek() != nil:
			go j.answerPeek(m.GetPeek())
		case reply.GetPromptId() != 0:
			replace(j.answers, reply)
		case reply != nil:
			replace(j.hostReplies, reply)
		}
	}
}

// replace drops a reply that came too late to be read.
func replace(replies chan *controllerv1.Reply, reply *controllerv1.Reply) {
	select {
	case <-replies:
	default:
	}
	replies <- reply
}

func (j *Job) renew(lease *controllerv1.Lease) error {
	j.until.Store(lease.GetUntil())
	if len(lease.GetCredentials()) == 0 {
		return nil
	}
	fresh, err := identity.ParseBundle(lease.GetCredentials())
	if err != nil {
		return err
	}
	if j.Identity == nil {
		j.Identity, err = identity.NewStore(fresh)
		return err
	}
	return j.Identity.Update(func(c *identity.Credentials) error { *c = fresh; return nil })
}

// checkLease stops the job once another server may have given it up and handed its hosts on.
func (j *Job) checkLease() (left time.Duration) {
	if left = time.Duration(j.until.Load() - Clock()); left <= 0 {
		j.cancel(errLeaseOver)
	}
	return left
}

func (j *Job) watchLease(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(j.checkLease())
	}
}

// Ask waits for the answer to a prompt that has been emitted.
func (j *Job) Ask(ctx context.Context, prompt *eventsv1.Prompt) (string, error) {
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case reply := <-j.answers:
			if reply.GetPromptId() != prompt.GetId() {
				continue
			}
			if reply.GetNobody() && j.GetSpec().GetAttended() {
				return "", errNobodyLeft
			}
			return string(reply.GetAnswer()), replyError(reply)
		}
	}
}

func replyError(reply *controllerv1.Reply) error {
	if reply.GetNobody() {
		return engine.ErrNobodyToAsk
	} else if reply.GetError() != "" {
		return errors.New(reply.GetError())
	}
	return nil
}

// UseHosts comes before any work on the hosts. With lock, it waits until no other job has them.
func (j *Job) UseHosts(ctx context.Context, lock bool, names ...string) error {
	if fresh := j.unused(names); len(fresh) > 0 {
		if err := j.asking.Acquire(ctx, 1); err != nil {
			return err
		}
		done := make(chan error, 1)
		go func() { // It outlives a task that gives up, so that replies stay in step.
			defer j.asking.Release(1)
			done <- j.askForHosts(j.unused(fresh), lock)
		}()
		select {
		case err := <-done:
			if err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	if j.checkLease() <= 0 {
		return context.Canceled
	}
	return ctx.Err()
}

func (j *Job) unused(names []string) (fresh []string) {
	for _, name := range names {
		if _, used := j.used.Load(name); !used {
			fresh = append(fresh, name)
		}
	}
	return fresh
}

func (j *Job) askForHosts(names []string, lock bool) error {
	if len(names) == 0 {
		return nil
	}
	if err := j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_UseHosts{UseHosts: &controllerv1.UseHosts{Names: names, Lock: lock}}}); err != nil {
		return err
	}
	if err := replyError(<-j.hostReplies); err != nil {
		return err
	}
	for _, name := range names {
		j.used.Store(name, nil)
	}
	return nil
}
