package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	// fetchTime is how long a project may take to be fetched and installed.
	fetchTime = 15 * time.Minute
	// maxProblem bounds the text that says why it was not.
	maxProblem = 8 << 10
)

// Fetching is a project to fetch, and what the process may reach for that.
type Fetching struct {
	Sync *controllerv1.Sync
	// Owner gets the content of the files.
	Owner string
	// Path is the repository's, if it is on this machine.
	Path           string
	LocalAddresses []string
}

// Fetch fetches a project in a process that is confined as a job's is, and stores the content of its files.
// Whatever goes wrong in that process is the answer's problem. An error is the server's own.
func (r *Runner) Fetch(ctx context.Context, f Fetching) (*controllerv1.Synced, error) {
	private, err := openPrivate(f.Path)
	if err != nil {
		return &controllerv1.Synced{Problem: f.unreadable(err).Error()}, nil
	}
	if private != nil {
		defer private.Close()
		if known := f.Sync.GetKnownCommit(); known != "" && private.isAt(f.Sync.GetBranch(), known) {
			return &controllerv1.Synced{Commit: known}, nil
		}
	}
	confined := &Runner{Options: r.Options, Store: r.Store, Log: r.Log, ServeTunnel: func(conn net.Conn) { _ = conn.Close() }}
	if f.Path != "" && private == nil {
		confined.Readable = append(slices.Clip(r.Readable), f.Path)
	}
	id := "fetch-" + strings.ToLower(rand.Text()[:12])
	fetch := &run{Runner: confined, log: r.Log, localAddresses: f.LocalAddresses, journal: jobJournal{id: id}}
	fetch.claim.Job = store.Job{Job: &controllerv1.Job{Id: id}}
	fetch.held, fetch.release = context.WithTimeout(ctx, fetchTime)
	defer fetch.release()
	synced, err := fetch.fetch(f, private)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		synced = &controllerv1.Synced{Commit: synced.GetCommit(), Problem: err.Error(), Passing: true}
	}
	synced.Problem = strings.ToValidUTF8(synced.GetProblem()[:min(len(synced.GetProblem()), maxProblem)], "")
	return synced, nil
}

func (f Fetching) unreadable(cause error) error {
	return fmt.Errorf("the repository %s can't be fetched: %w", f.Sync.GetGit(), cause)
}

func (r *run) fetch(f Fetching, private *privateRepository) (synced *controllerv1.Synced, err error) {
	r.proc, err = r.start(nil)
	if err != nil {
		return nil, fmt.Errorf("the process that fetches it could not be started: %w", err)
	}
	defer func() { err = errors.Join(err, r.proc.clear()) }()
	sync := proto.CloneOf(f.Sync)
	if private != nil {
		sync.Git = filepath.Join(r.proc.folder.Name(), "repository")
		if err := private.copyTo(r.held, sync.GetGit(), r.proc.user.uid, int64(r.Limits.Disk)); err != nil {
			r.proc.kill()
			r.proc.wait()
			return nil, f.unreadable(err)
		}
	}
	r.link = job.NewLink(r.proc.conn)
	defer r.link.Finish()
	defer context.AfterFunc(r.held, r.proc.kill)()
	stopMeter := r.enforceLimits()
	start := &controllerv1.Start{Sync: sync, Spec: job.InProject(&controllerv1.RunSpec{Env: fetchEnv()})}
	_ = r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Start{Start: start}}) // The next read notices a broken link.
	synced, err = r.readSynced()
	if synced.GetProblem() != "" {
		synced.Problem = strings.ReplaceAll(synced.GetProblem(), sync.GetGit(), f.Sync.GetGit())
	}
	if revision := synced.GetRevision(); revision != nil {
		err = r.storeRevision(f.Owner, revision)
	}
	stopMeter()
	_ = unix.Kill(-r.proc.cmd.Process.Pid, unix.SIGKILL) // With whatever git has left running.
	how := r.proc.wait()
	switch over := r.overLimit.Load(); {
	case over != nil:
		err = errors.New(*over)
	case err != nil && r.held.Err() != nil:
		err = fmt.Errorf("fetching and installing took over %s", fetchTime)
	case err != nil && synced == nil:
		err = errors.New("the process that fetches it ended early: " + how)
	}
	return synced, err
}

// fetchEnv passes on the server's proxy and its certificate authorities.
func fetchEnv() (env [][]byte) {
	names := []string{"https_proxy", "http_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir", "git_ssl_cainfo"}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(names, strings.ToLower(name)) {
			env = append(env, []byte(entry))
		}
	}
	return env
}

// readSynced adds to a problem the last warning, which tells of an address that was refused.
func (r *run) readSynced() (*controllerv1.Synced, error) {
	for warning := ""; ; {
		var m controllerv1.FromJob
		if err := r.link.Receive(&m); err != nil {
			return nil, err
		}
		synced := m.GetSynced()
		if synced == nil {
			warning = m.GetEvent().GetNotice().GetText()
			continue
		}
		if synced.GetProblem() != "" {
			synced.Revision = nil
			synced.Problem = strings.TrimSpace(synced.GetProblem() + "\n" + warning)
		}
		return synced, nil
	}
}

// storeRevision reads the content of all the files, and keeps what the owner lacks.
func (r *run) storeRevision(owner string, revision *controllerv1.Revision) error {
	files := revision.GetFiles()
	if err := bundle.Check(files); err != nil {
		return err
	}
	have, err := r.Store.KeepContent(r.held, owner, files)
	if err != nil {
		return err
	}
	writer := r.Store.NewBlobWriter(owner)
	for _, file := range files {
		sum := file.GetSha256()
		write := func([]byte) error { return nil }
		if _, stored := have[string(sum)]; sum != nil && !stored {
			have[string(sum)] = store.Blob{}
			write = func(part []byte) error { return writer.Write(r.held, part) }
			err = writer.Begin(r.held, sum, file.GetSize())
		}
		if err == nil && sum != nil {
			err = r.readContent(file.GetSize(), write)
		}
		if err != nil {
			return fmt.Errorf("store %s: %w", file.GetPath(), err)
		}
	}
	if err := writer.Close(r.held); err != nil {
		return err
	}
	revision.Files = nil
	revision.FileList, err = r.Store.PutList(r.held, owner, files)
	return err
}

func (r *run) readContent(size int64, write func([]byte) error) error {
	for size > 0 {
		var m controllerv1.FromJob
		if err := r.link.Receive(&m); err != nil {
			return err
		}
		if err := write(m.GetData()); err != nil {
			return err
		}
		size -= int64(len(m.GetData()))
	}
	return nil
}
