package runner

import (
	"context"
	"errors"
	"io"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// listFiles gives the spec its files, if it only names their list.
func (r *run) listFiles(spec *controllerv1.RunSpec) (err error) {
	r.files, err = r.Store.ListOf(r.held, r.claim.FilesOwner(), spec)
	if err != nil {
		return err
	}
	spec.Files = r.files.Files
	spec.FileList = nil
	return nil
}

// share gives the process the files as they are unpacked for all such jobs, unless it must unpack its own.
func (r *run) share(p *process, files []*controllerv1.File) error {
	p.tree = r.sharedFiles(files)
	if p.tree == nil {
		return nil
	}
	err := p.tree.Lend(p.folder.Name(), job.ClientDir, p.borrower, p.cmd.Process.Pid)
	if !errors.Is(err, overlay.ErrMount) {
		return err
	}
	r.noteUnshared(err)
	p.tree.Release()
	p.tree = nil
	return nil
}

// sharedFiles gives the files as they are unpacked for all such jobs of the caller, or nil if the job must unpack its own.
func (r *run) sharedFiles(files []*controllerv1.File) *overlay.Tree {
	if r.Landlock || len(files) == 0 {
		return nil
	}
	key := overlay.Key{Owner: r.claim.FilesOwner(), Files: r.files.Key()}
	tree, err := r.Trees.Take(key, files, func(dir string) error { return r.unpack(dir, files) })
	r.noteUnshared(err)
	return tree
}

func (r *run) noteUnshared(err error) {
	if err != nil {
		r.log.Info("the job unpacks its own files", zap.Error(err))
	}
}

func (r *run) unpack(dir string, files []*controllerv1.File) error {
	ctx, cancel := context.WithTimeout(context.Background(), r.Lease/3) // Nothing renews the lease yet.
	defer cancel()
	content, feed := io.Pipe()
	defer content.Close()
	go func() {
		feed.CloseWithError(r.Store.ReadFiles(ctx, r.claim.FilesOwner(), files, func(part []byte) error {
			_, err := feed.Write(part)
			return errors.Join(err, ctx.Err())
		}))
	}()
	return bundle.Unpack(dir, files, content)
}
