package actions

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/delta"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/spec"
)

func fetchAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Fetch](t)
	if err != nil {
		return nil, err
	}
	if t.Check {
		return value.DictOf("changed", false, "skipped", true, "msg", "check mode not (yet) supported for this module"), nil
	}
	src, err := t.expandedOnHost(ctx, string(a.Src))
	if err != nil {
		return nil, err
	}
	dest, err := t.fetchDest(a, src)
	if err != nil {
		return nil, err
	}
	dest = t.collected(dest)
	have := ""
	old := filetree.NewSummer()
	if file, _, err := safefile.OpenRegular(dest); err == nil {
		if _, err := filetree.Copy(old, file); err == nil {
			have = old.Digest().Checksum()
		}
		file.Close()
	}
	t = t.with("_have", have)
	arriving := &download{dest: dest, summer: filetree.NewSummer()}
	defer arriving.discard()
	reply, err := t.fetch(ctx, arriving, old.Size)
	if err != nil || failed(reply) {
		return reply, err
	}
	if why, unreadable := reply.Get("unreadable"); unreadable {
		message := value.Str(why) + ", not transferring, ignored"
		return value.DictOf("changed", false, "failed", a.FailOnMissing, "file", src, "msg", message), nil
	}
	checksum := have
	if value.Truth(reply.Value("sent")) {
		if checksum = arriving.checksum(); checksum != reply.Value("checksum") {
			return nil, t.Errorf("src", "checksum mismatch: what arrived is not what the host read from %s", src)
		}
		if err := arriving.commit(); err != nil {
			return nil, t.Errorf("dest", "%w", err)
		}
	}
	result := value.DictOf("changed", checksum != have, "file", src, "dest", dest, "checksum", checksum, "md5sum", filetree.MD5(dest, t.Written.Register != ""))
	if checksum != have {
		result.Update(value.DictOf("remote_checksum", checksum, "remote_md5sum", nil))
	}
	return result, nil
}

// fetch asks for a delta if the old copy is large, and for the whole file if that leads nowhere.
func (t *Task) fetch(ctx context.Context, arriving *download, oldSize int64) (*value.Dict, error) {
	if oldSize > delta.MinSize {
		old := &filetree.Entry{Kind: filetree.File, Origin: arriving.dest, Size: oldSize}
		filetree.OfferDeltas([]*filetree.Entry{old})
		reply, err := t.fetchStep(ctx, spec.FetchDelta{Step: spec.MirrorList, Size: oldSize, Sample: old.Sample}, arriving)
		if err != nil || !reply.Has("sample") {
			return reply, err
		}
		sent, err := t.fetchDelta(ctx, arriving, reply)
		if err != nil {
			return nil, err
		}
		if sent {
			return value.DictOf("checksum", arriving.checksum(), "sent", true), nil
		}
		arriving.discard()
		t = t.with("_have", "") // The host has found that they differ.
	}
	return t.Host.Run(ctx, remote.Call{Module: "fetch", Data: arriving}, t.Args)
}

func (t *Task) fetchStep(ctx context.Context, step spec.FetchDelta, data io.Writer) (*value.Dict, error) {
	request, err := json.Marshal(step)
	if err != nil {
		return nil, err
	}
	call := remote.Call{Module: "fetch", Sources: []remote.Source{inMemory(request, true)}, Data: data}
	return t.Host.Run(ctx, call, t.Args)
}

// fetchDelta rebuilds the file that the host has sampled. It gives false if the old copy is not akin,
// or if either file changes meanwhile in any way but by growing.
func (t *Task) fetchDelta(ctx context.Context, arriving *download, sampled *value.Dict) (bool, error) {
	size, _ := strconv.ParseInt(value.Str(sampled.Value("size")), 10, 64)
	sample, _ := base64.StdEncoding.DecodeString(value.Str(sampled.Value("sample")))
	file := &filetree.Entry{Path: arriving.dest, Kind: filetree.File, Size: size, Sample: sample, Old: arriving.dest}
	if !file.OldIsAkin() {
		return false, nil
	}
	var unanswered error
	sender := &hostSender{run: func(ctx context.Context, step string, _ []*filetree.Entry, stream io.Writer) error {
		if step == spec.MirrorSend && file.Missing == nil { // The old copy has just been replaced.
			return filetree.ErrRebuilt
		}
		_, unanswered = t.fetchStep(ctx, spec.FetchDelta{Step: step, Size: size, Missing: file.Missing}, stream)
		return unanswered
	}}
	transfer := filetree.NewTransfer(sender, []*filetree.Entry{file})
	defer transfer.Close()
	err := transfer.Receive(ctx, file, nil, rebuilt{arriving})
	sender.close()
	switch {
	case err == nil:
		arriving.digest = file.Digest
		return true, nil
	case errors.Is(unanswered, io.ErrClosedPipe): // The failure was at this end, and a whole file reports it if it lasts.
		return false, nil
	default:
		return false, cmp.Or(unanswered, ctx.Err())
	}
}

func (s *Shared) collected(dest string) string {
	if s.Collect == nil {
		return dest
	}
	return s.Collect(dest)
}

// expandedOnHost returns src with a leading ~ replaced by the home directory on the host.
func (t *Task) expandedOnHost(ctx context.Context, src string) (string, error) {
	if !strings.HasPrefix(src, "~") {
		return src, nil
	}
	reply, err := t.Host.Run(ctx, remote.Call{Module: "stat"}, value.DictOf("path", src, "get_checksum", false, "get_mime", false))
	if err != nil {
		return "", err
	}
	if stat := reply.Dict("stat"); stat != nil && stat.Has("path") {
		return value.Str(stat.Value("path")), nil
	}
	return src, nil
}

// fetchDest says where a fetched file goes. The host may have chosen src, and even its own name, so neither can lead out of dest.
func (t *Task) fetchDest(a spec.Fetch, src string) (string, error) {
	if a.Dest == "" {
		return "", t.Errorf("dest", "dest is empty; is a variable in it?")
	}
	dest, err := t.localPath(a.Dest)
	if err != nil {
		return "", err
	}
	confined := path.Clean("/" + src)
	switch {
	case !a.Flat:
		return path.Join(dest, path.Clean("/"+t.Hostname), confined), nil
	case strings.HasSuffix(a.Dest, "/"):
		return path.Join(dest, path.Base(confined)), nil
	}
	if info, err := os.Stat(dest); err == nil && info.IsDir() {
		return "", t.Errorf("dest", "dest is an existing directory, use a trailing slash if you want to fetch src into that directory")
	}
	return path.Clean(dest), nil
}

// download is a file on its way in. It makes nothing on the controller before its first byte.
type download struct {
	dest   string
	staged *safefile.Staged
	// summer hashes a whole file as it arrives. One that was rebuilt comes with its digest.
	summer *filetree.Summer
	digest *filetree.Digest
}

// rebuilt writes to a download what has been hashed already.
type rebuilt struct{ *download }

func (r rebuilt) Write(data []byte) (int, error) { return r.store(data) }

func (d *download) Write(data []byte) (int, error) {
	_, _ = d.summer.Write(data)
	return d.store(data)
}

func (d *download) checksum() string { return cmp.Or(d.digest, d.summer.Digest()).Checksum() }

func (d *download) store(data []byte) (int, error) {
	if d.staged == nil {
		// The user's own link at dest is written through, as Ansible does.
		dest, err := safefile.RealPath(d.dest)
		if err == nil {
			err = os.MkdirAll(safefile.Dir(dest), 0o777)
		}
		if err == nil {
			d.staged, err = safefile.Stage(dest)
		}
		if err != nil {
			return 0, err
		}
	}
	return d.staged.Write(data)
}

func (d *download) commit() error {
	if _, err := d.Write(nil); err != nil {
		return err
	}
	old, _ := os.Stat(d.dest) // Nil for a new file.
	if old != nil && !old.Mode().IsRegular() {
		return &os.PathError{Op: "replace", Path: d.dest, Err: safefile.ErrNotRegular}
	}
	err := d.staged.SetMeta(old, func(meta safefile.Meta) safefile.Meta {
		if old == nil {
			meta.Perm = safefile.CreatedPerm(safefile.Dir(d.dest), safefile.Umask())
		}
		return meta
	})
	if err != nil {
		return err
	}
	return d.staged.Commit()
}

func (d *download) discard() {
	if d.staged != nil {
		d.staged.Close()
		d.staged = nil
	}
}
