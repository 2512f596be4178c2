package filetree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// Apply carries out the plan. It asks sender for the files that it needs,
// and deletes only after all of them have arrived.
func (m *Mirror) Apply(ctx context.Context, sender Sender) error {
	if len(m.Report) == 0 {
		return nil
	}
	if err := m.prepare(); err != nil {
		return err
	}
	err := m.receive(ctx, sender)
	if errors.Is(err, ErrRebuilt) && len(m.options.Parts) == 0 { // A part may be what is wrong, and is gone now.
		RefuseDeltas(m.Wanted())
		err = m.receive(ctx, sender)
	}
	if err != nil {
		return err
	}
	for _, s := range m.steps {
		if s.linkTo != "" {
			if err := safefile.Link(s.linkTo, s.dest); err != nil {
				return err
			}
		}
	}
	for _, path := range m.extra {
		if err := m.remove(path); err != nil && !safefile.Missing(err) {
			return err
		}
	}
	// Directories come last and deepest first: filling one changes its time, and may need more than its final mode.
	for _, s := range slices.Backward(m.steps) {
		if s.Kind == Dir || s.meta && (s.Kind != File || !s.content || s.inPlace) {
			if err := m.settle(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare makes the directories and links.
func (m *Mirror) prepare() error {
	if m.makeDir != "" {
		mkdir := os.Mkdir
		if m.options.MakePath {
			mkdir = os.MkdirAll
		}
		if err := mkdir(m.makeDir, 0o777); err != nil {
			return err
		}
	}
	for _, s := range m.steps {
		if err := m.clearPlace(s); err != nil {
			return err
		}
		var err error
		switch {
		case s.Kind == Link && s.content:
			err = safefile.Symlink(s.Target, s.dest)
		case s.Kind == Special && s.content:
			err = s.makeSpecial()
		case s.Kind != Dir:
		case s.old == nil && s.Path != ".":
			err = os.Mkdir(s.dest, 0o700)
		case s.old != nil && s.old.Mode()&0o200 == 0 && safefile.MetaOf(s.old).UID == os.Geteuid():
			err = os.Chmod(s.dest, s.old.Mode()|0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearPlace removes what is in the step's way, and backs up what it will replace.
func (m *Mirror) clearPlace(s *step) error {
	if s.content && !s.clear {
		return m.backUp(s.dest, s.inPlace)
	}
	if !s.clear {
		return nil
	}
	for _, path := range append(s.inTheWay, s.dest) {
		if err := m.remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) needsContent() bool { return s.Kind == File && s.content && s.linkTo == "" }

// Wanted lists the files whose content Apply needs.
func (m *Mirror) Wanted() []*Entry {
	var files []*Entry
	for _, s := range m.steps {
		if s.needsContent() {
			files = append(files, s.Entry)
		}
	}
	return files
}

func (m *Mirror) receive(ctx context.Context, sender Sender) error {
	files := m.Wanted()
	if len(files) == 0 {
		return nil
	}
	m.options.MarkParts(files)
	if m.options.BytesPerSecond > 0 {
		sender = paced(sender, m.options.BytesPerSecond)
	}
	transfer := NewTransfer(sender, files)
	defer transfer.Close()
	var batch safefile.Batch
	defer batch.Close()
	for _, s := range m.steps {
		if !s.needsContent() {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.inPlace {
			if err := s.overwrite(ctx, transfer); err != nil {
				return err
			}
			continue
		}
		staged, err := m.stage(ctx, s)
		if err != nil {
			return err
		}
		if err := m.fill(ctx, staged, s, transfer); err != nil {
			abandon(staged, err)
			return err
		}
		if err := batch.Add(staged); err != nil {
			return err
		}
	}
	return batch.Commit()
}

func (m *Mirror) fill(ctx context.Context, staged *safefile.Staged, s *step, transfer *Transfer) error {
	var to io.Writer = staged
	if m.options.Sparse {
		to = staged.Sparse()
	} else if err := staged.Reserve(s.Size); err != nil {
		return err
	}
	if err := transfer.Receive(ctx, s.Entry, staged.Reader(), to); err != nil {
		return err
	}
	if m.keepsTime(s) {
		if err := staged.SetModified(s.modified()); err != nil {
			return err
		}
	}
	err := staged.SetMeta(s.old, func(meta safefile.Meta) safefile.Meta { return m.wanted(s, meta) })
	if err != nil || !m.options.ACLs && !m.options.Attributes {
		return err
	}
	path, err := staged.Expose()
	if err != nil {
		return err
	}
	return m.setAttributes(s, path)
}

// overwrite puts the content into the file that is there, which its other names and its mounts then have too.
func (s *step) overwrite(ctx context.Context, transfer *Transfer) error {
	file, err := os.OpenFile(s.dest, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, s.old) {
		return errors.Join(err, fmt.Errorf("%s was replaced while it was being synchronized; run the task again", s.dest))
	}
	if err := transfer.Receive(ctx, s.Entry, io.NewSectionReader(file, 0, 0), file); err != nil {
		return err
	}
	return errors.Join(file.Truncate(s.Size), file.Sync())
}

func (m *Mirror) settle(s *step) error {
	info, err := os.Lstat(s.dest)
	if err != nil {
		return err
	}
	now := safefile.MetaOf(info)
	want := now
	if s.old != nil {
		want.Perm = safefile.MetaOf(s.old).Perm
	}
	if want = m.wanted(s, want); want != now {
		if err := safefile.SetMeta(s.dest, want); err != nil {
			return err
		}
	}
	if err := m.setAttributes(s, s.dest); err != nil {
		return err
	}
	if m.keepsTime(s) && !info.ModTime().Equal(s.modified()) {
		return safefile.SetTimes(s.dest, time.Time{}, s.modified())
	}
	return nil
}
