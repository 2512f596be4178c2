package actions

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/spec"
)

// relay mirrors from one host to another. What differs waits in a file on the controller in between.
func (m *mirroring) relay(ctx context.Context) (*value.Dict, error) {
	manifest, err := m.manifestFrom(ctx, m.sender, spec.MirrorList)
	if err != nil {
		return nil, err
	}
	files, akin, err := m.askReceiver(ctx, manifest)
	if err != nil {
		return nil, err
	}
	spool, err := newSpool(manifest, files)
	if err != nil {
		return nil, err
	}
	defer spool.file.Close()
	if len(akin) > 0 {
		if err := m.findMissing(ctx, spool, akin); err != nil {
			return nil, err
		}
	}
	if len(files) > 0 {
		if err := spool.takeContent(ctx, m, files); err != nil {
			return nil, err
		}
	}
	return m.step(ctx, m.receiver, spec.MirrorReceive, nil, spool.sources...)
}

// askReceiver returns the files that the receiver needs, and those of them that it can rebuild. Only these keep a Sample.
func (m *mirroring) askReceiver(ctx context.Context, manifest *filetree.Manifest) (files, akin []*filetree.Entry, _ error) {
	var answer bounded
	if _, err := m.step(ctx, m.receiver, spec.MirrorPlan, &answer, inMemory(manifest.Encode(), true)); err != nil {
		return nil, nil, err
	}
	named := map[string]bool{}
	for name := range strings.SplitSeq(answer.data.String(), "\x00") {
		named[name] = true
	}
	for _, e := range manifest.Entries {
		wanted := e.Kind == filetree.File && named[e.Path]
		if wanted {
			files = append(files, e)
		}
		if wanted && named[spec.AkinMark+e.Path] && delta.Suits(e.Size) && e.Sample != nil {
			akin = append(akin, e)
		} else {
			e.Sample = nil
		}
	}
	return files, akin, nil
}

// findMissing passes the sender's indexes to the receiver, which says what it lacks of each file.
func (m *mirroring) findMissing(ctx context.Context, spool *spool, akin []*filetree.Entry) error {
	if err := spool.takeIndexes(ctx, m, akin); err != nil {
		return err
	}
	var answer bounded
	if _, err := m.step(ctx, m.receiver, spec.MirrorMatch, &answer, spool.sources...); err != nil {
		return err
	}
	var bySource map[int]wire.Ranges
	if err := json.Unmarshal(answer.data.Bytes(), &bySource); err != nil {
		return err
	}
	for _, e := range akin {
		e.Missing = bySource[e.Source]
		if !e.Missing.Fit(e.Size) {
			return errors.New("the host asked for content that the task does not offer")
		}
	}
	return nil
}

// spool has a place for each source in a file with no name. What the receiver has no need of stays a hole.
type spool struct {
	file    *os.File
	sources []remote.Source
	offsets []int64 // Of each source, and of the end.
}

func newSpool(manifest *filetree.Manifest, files []*filetree.Entry) (*spool, error) {
	file, err := os.CreateTemp("", "drover-relay-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s := &spool{file: file, sources: make([]remote.Source, 1), offsets: make([]int64, 2)}
	for _, e := range manifest.Entries {
		e.Source = -1
	}
	for _, e := range files {
		if e.Sample != nil {
			s.add(delta.IndexSize(e.Size))
		}
		e.Source = len(s.sources)
		s.add(e.Size)
		if e.Digest == nil {
			s.add(filetree.DigestSize)
		}
	}
	s.sources[0] = inMemory(manifest.Encode(), true)
	return s, nil
}

func (s *spool) add(size int64) {
	from := s.offsets[len(s.sources)]
	s.offsets = append(s.offsets, from+size)
	s.sources = append(s.sources, remote.Source{Size: size, Open: func() (io.ReadSeekCloser, error) {
		return unclosed{io.NewSectionReader(s.file, from, size)}, nil
	}})
}

func (s *spool) takeIndexes(ctx context.Context, m *mirroring, files []*filetree.Entry) error {
	var places wire.Ranges
	for _, e := range files {
		places = append(places, s.place(e.Source-1))
	}
	return m.fetchFiles(ctx, spec.MirrorIndex, files, &scatter{s.file, places})
}

func (s *spool) takeContent(ctx context.Context, m *mirroring, files []*filetree.Entry) error {
	var places wire.Ranges
	for _, e := range files {
		if e.Missing == nil {
			places = append(places, s.place(e.Source))
		}
		for _, missing := range e.Missing {
			places = append(places, wire.Range{Offset: s.offsets[e.Source] + missing.Offset, Size: missing.Size})
		}
		if e.Digest == nil {
			places = append(places, s.place(e.Source+1))
		}
	}
	return m.fetchFiles(ctx, spec.MirrorSend, files, &scatter{s.file, places})
}

func (s *spool) place(source int) wire.Range {
	return wire.Range{Offset: s.offsets[source], Size: s.sources[source].Size}
}

// scatter writes a stream to places in a file, one after another.
type scatter struct {
	file   io.WriterAt
	places wire.Ranges
}

func (s *scatter) Write(data []byte) (int, error) {
	for left := data; len(left) > 0; {
		if len(s.places) == 0 {
			return 0, errors.New("the host sent more than was asked for")
		}
		place := &s.places[0]
		n, err := s.file.WriteAt(left[:min(int64(len(left)), place.Size)], place.Offset)
		if err != nil {
			return 0, err
		}
		left = left[n:]
		place.Offset += int64(n)
		place.Size -= int64(n)
		if place.Size == 0 {
			s.places = s.places[1:]
		}
	}
	return len(data), nil
}
