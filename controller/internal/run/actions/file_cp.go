package actions

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/spec"
)

// CopyEnd is the source or the destination of a Copy.
type CopyEnd struct {
	Path string
	// Target is nil for this machine.
	Target *remote.Target
	User   string
}

// Copy is drover cp. It mirrors as synchronize does, but keeps what has arrived of a large file for the next Run.
type Copy struct {
	Fleet    remote.Fleet
	From, To CopyEnd
	Warn     func(text string)

	// Total is how many bytes the latest Run needs, if that is known. Kept of them were there already, and Moved have followed.
	Total, Kept, Moved atomic.Int64
	// Reached says that a host has answered.
	Reached atomic.Bool
}

// Run makes one try. A failure to reach a host is a *remote.Error.
func (c *Copy) Run(ctx context.Context) error {
	m := &mirroring{
		Task: &Task{Args: value.NewDict(0), Shared: &Shared{}, Host: copyHost{copy: c}},
		src:  c.From.Path, dest: c.To.Path, sender: c.host(c.From), receiver: c.host(c.To),
		// Content is compared only where sizes agree, so that a new file is not read twice.
		options: &filetree.Options{Copying: true, Recursive: true, CopyLinks: true, SizeOnly: true},
	}
	c.Kept.Store(0)
	switch {
	case m.sender == nil:
		return c.push(ctx, m)
	case m.receiver == nil:
		return c.pull(ctx, m)
	}
	m.options.Checksum = true
	_, err := m.relay(ctx)
	return err
}

// survey calls look, and again to compare by content if any file seems to be there.
func (c *Copy) survey(m *mirroring, look func() (filetree.Survey, error)) error {
	survey, err := look()
	if err == nil && survey.Alike {
		m.options.Checksum = true
		survey, err = look()
	}
	m.options.Parts = survey.Parts
	c.Total.Store(survey.Wanted)
	c.Kept.Store(survey.Kept)
	c.Moved.Store(0)
	return err
}

func (c *Copy) push(ctx context.Context, m *mirroring) error {
	manifest, err := m.options.List(ctx, m.src, c.Warn)
	if err != nil {
		return err
	}
	var sources []remote.Source
	err = c.survey(m, func() (survey filetree.Survey, err error) {
		sources, err = m.buildOffer(manifest, m.offering())
		if err != nil {
			return survey, err
		}
		var answer bounded
		if _, err := m.step(ctx, m.receiver, spec.MirrorSurvey, &answer, sources[0]); err != nil {
			return survey, err
		}
		return survey, json.Unmarshal(answer.data.Bytes(), &survey)
	})
	if err != nil {
		return err
	}
	m.options.MarkParts(manifest.Entries)
	for _, e := range manifest.Entries {
		if e.Kind == filetree.File {
			sources[e.Source] = c.counted(sources[e.Source], e.Skip)
		}
	}
	_, err = m.step(ctx, m.receiver, spec.MirrorReceive, nil, sources...)
	return err
}

func (c *Copy) pull(ctx context.Context, m *mirroring) error {
	var mirror *filetree.Mirror
	err := c.survey(m, func() (filetree.Survey, error) {
		manifest, err := m.manifestFrom(ctx, m.sender, spec.MirrorList)
		if err == nil {
			mirror, err = filetree.PlanMirror(ctx, manifest, m.dest, m.options)
		}
		if err != nil {
			return filetree.Survey{}, err
		}
		return mirror.Survey(), nil
	})
	if err != nil {
		return err
	}
	return m.applyHere(ctx, mirror)
}

// counted is a source without its first bytes, whose reading shows as progress.
func (c *Copy) counted(source remote.Source, skip int64) remote.Source {
	return remote.Source{Size: source.Size - skip, Open: func() (io.ReadSeekCloser, error) {
		file, err := source.Open()
		if err != nil {
			return nil, err
		}
		if _, err := file.Seek(skip, io.SeekStart); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return countedReader{file, &c.Moved}, nil // The fleet seeks only from where a source stands.
	}}
}

type countedReader struct {
	io.ReadSeekCloser
	count *atomic.Int64
}

func (r countedReader) Read(into []byte) (int, error) {
	n, err := r.ReadSeekCloser.Read(into)
	r.count.Add(int64(n))
	return n, err
}

type countedWriter struct {
	io.Writer
	count *atomic.Int64
}

func (w countedWriter) Write(data []byte) (int, error) {
	w.count.Add(int64(len(data)))
	return w.Writer.Write(data)
}

// copyHost is as much of a Host as a mirroring uses.
type copyHost struct {
	Host
	copy *Copy
	end  CopyEnd
}

func (c *Copy) host(end CopyEnd) Host {
	if end.Target == nil {
		return nil
	}
	return copyHost{copy: c, end: end}
}

func (h copyHost) Warn(text string) { h.copy.Warn(text) }

func (h copyHost) Run(ctx context.Context, call remote.Call, args *value.Dict) (_ *value.Dict, err error) {
	call.Copy = true
	call.User = h.end.User
	if call.Data != nil {
		call.Data = countedWriter{call.Data, &h.copy.Moved}
	}
	if call.Args, err = value.ToJSON(args); err != nil {
		return nil, err
	}
	reply, err := h.copy.Fleet.Run(ctx, *h.end.Target, &call)
	if err != nil {
		return nil, err
	}
	h.copy.Reached.Store(true)
	parsed, err := value.FromJSON(reply.Result)
	result, ok := parsed.(*value.Dict)
	if err != nil || !ok {
		return nil, errors.New("the host's answer can't be read")
	}
	if failed(result) {
		return nil, &remote.Error{Host: h.end.Target.Name, Class: remote.Failed, Err: errors.New(value.Str(result.Value("msg")))}
	}
	return result, nil
}
