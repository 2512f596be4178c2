package files

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/sdk"
)

// origin is where the content of a manifest's files comes from.
type origin interface {
	// digests fills in the digests of files that lack them.
	digests(ctx context.Context, files []*filetree.Entry) error
	// open returns a function that writes out each of files, in their order, and checks it against its digest.
	open(ctx context.Context, files []*filetree.Entry) delivery
}

type delivery func(file *filetree.Entry, to io.Writer) error

// sent is content that the controller offers with the task.
type sent struct{ task *sdk.Task }

func (s sent) manifest(ctx context.Context) (*filetree.Manifest, error) {
	list, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	return filetree.Decode(list)
}

func (s sent) list(ctx context.Context) ([]byte, error) {
	if s.task.Sources() == 0 {
		return nil, errors.New("the task came without its files: this module can't run with async unless its source is on the host")
	}
	part, err := s.task.Open(ctx, 0)
	if err != nil {
		return nil, err
	}
	data := make([]byte, s.task.SourceSize(0))
	if _, err := io.ReadFull(part, data); err != nil {
		return nil, fmt.Errorf("receive the list of files: %w", err)
	}
	return data, nil
}

func (s sent) digests(ctx context.Context, files []*filetree.Entry) error {
	indexes := make([]int, len(files))
	for i, file := range files {
		indexes[i] = file.Source + 1
	}
	content, err := s.task.Pull(ctx, indexes...)
	for i := 0; err == nil && i < len(files); i++ {
		err = files[i].ReceiveDigest(content.Next)
	}
	return err
}

// Indexes implements filetree.Sender.
func (s sent) Indexes(ctx context.Context, files []*filetree.Entry) (filetree.Parts, error) {
	indexes := make([]int, len(files))
	for i, file := range files {
		indexes[i] = file.Source - 1
	}
	content, err := s.task.Pull(ctx, indexes...)
	if err != nil {
		return nil, err
	}
	return content.Next, nil
}

// Content implements filetree.Sender.
func (s sent) Content(ctx context.Context, files []*filetree.Entry) (filetree.Parts, error) {
	only := map[int]sdk.Ranges{}
	for _, file := range files {
		if file.Missing != nil {
			only[file.Source] = file.Missing
		}
	}
	content, err := s.task.PullRanges(ctx, only, filetree.Sources(files)...)
	if err != nil {
		return nil, err
	}
	return content.Next, nil
}

func (s sent) open(ctx context.Context, files []*filetree.Entry) delivery {
	transfer := filetree.NewTransfer(s, files)
	s.task.AtEnd(transfer.Close)
	progress := &meter{ctx: ctx, task: s.task}
	for _, file := range files {
		progress.total += file.Size
	}
	return func(file *filetree.Entry, to io.Writer) error {
		progress.to = to
		return transfer.Receive(ctx, file, nil, progress)
	}
}

// meter reports the progress of a transfer that is long enough to be waited for, and ends it with the task.
type meter struct {
	ctx         context.Context
	task        *sdk.Task
	to          io.Writer
	done, total int64
}

func (m *meter) Write(data []byte) (int, error) {
	const worthShowing = 32 << 20
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.done += int64(len(data)); m.total >= worthShowing {
		m.task.Progress("transfer", m.done, m.total)
	}
	return m.to.Write(data)
}

// nearby is content on the host itself. It reads a file, writes it to copies, and returns its digest.
type nearby func(file *filetree.Entry, copies ...io.Writer) (*filetree.Digest, error)

// pageSize is what the kernel's own files claim as their size, if not zero, whatever they hold.
const pageSize = 4096

func readOrigin(file *filetree.Entry, copies ...io.Writer) (*filetree.Digest, error) {
	if file.Size <= pageSize {
		return filetree.SumFile(file.Origin, copies...)
	}
	return file.SumOrigin(copies...)
}

func (read nearby) digests(ctx context.Context, files []*filetree.Entry) (err error) {
	for _, file := range files {
		if file.Digest, err = read(file, &meter{ctx: ctx, to: io.Discard}); err != nil {
			return err
		}
	}
	return nil
}

func (read nearby) open(ctx context.Context, _ []*filetree.Entry) delivery {
	return func(file *filetree.Entry, to io.Writer) (err error) {
		file.Digest, err = read(file, &meter{ctx: ctx, to: to})
		return err
	}
}
