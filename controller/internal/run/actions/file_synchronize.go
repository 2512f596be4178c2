package actions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/spec"
)

// maxManifest bounds the list of files that a host may send.
const maxManifest = 256 << 20

// partialTransfer is the exit status of rsync for a file that it can't read or write.
const partialTransfer = 23

// mirroring is one run of synchronize. A nil Host is the controller itself.
type mirroring struct {
	*Task
	src, dest        string
	sender, receiver Host
	options          *filetree.Options
}

func synchronizeAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Synchronize](t)
	if err != nil {
		return nil, err
	}
	m := &mirroring{Task: t, src: string(a.Src), dest: string(a.Dest), receiver: t.Host}
	if m.options, err = t.mirrorOptions(a); err != nil {
		return nil, err
	}
	// The task's own host is one end. The other is the controller, or else the host that the task is delegated to.
	if t.Own != nil {
		if m.receiver = t.Own; !t.Host.Local() {
			m.sender = t.Host
		}
	}
	if err := m.launch(ctx, m.receiver, a.RsyncPath); err != nil {
		return nil, err
	}
	if a.Mode == "pull" {
		m.sender, m.receiver = m.receiver, m.sender
	}
	var result *value.Dict
	switch {
	case m.sender == nil:
		result, err = m.push(ctx)
	case m.receiver == nil:
		result, err = m.pull(ctx)
	default:
		result, err = m.relay(ctx)
	}
	if refusal, ok := errors.AsType[*stepFailed](err); ok {
		result, err = refusal.result, nil
		result.Set("rc", partialTransfer)
	}
	if result != nil {
		result.Set("cmd", shlex.Join(slices.Concat([]string{"rsync"}, m.options.Words(), []string{m.src, m.dest})))
	}
	return result, err
}

// launch does on the task's own host what rsync_path asks for. As under Ansible, that replaces become.
func (t *Task) launch(ctx context.Context, host Host, rsyncPath string) error {
	launch, err := filetree.ParseLaunch(rsyncPath)
	if err != nil {
		return t.Errorf("rsync_path", "%w", err)
	}
	if rsyncPath == "" || host.Local() { // rsync uses it only for another machine.
		return nil
	}
	if launch.Before != "" {
		if err := host.Become(ctx, ""); err != nil {
			return err
		}
		result, err := host.Step(ctx, remote.Call{Module: "shell"}, value.DictOf("cmd", launch.Before))
		if err != nil {
			return err
		}
		if failed(result) {
			return t.Errorf("rsync_path", "%s failed: %s", launch.Before, value.Str(result.Value("stderr")))
		}
	}
	return host.Become(ctx, launch.User)
}

func (t *Task) mirrorOptions(a spec.Synchronize) (*filetree.Options, error) {
	for argument, text := range map[string]spec.Path{"src": a.Src, "dest": a.Dest} {
		if first, _, _ := strings.Cut(string(text), "/"); strings.Contains(first, ":") || text == "" {
			return nil, t.Errorf(argument, "%s must be a plain path, not %q: synchronize reaches only inventory hosts, over Drover's own connection", argument, text)
		}
	}
	archived := func(flag *bool) bool { return flag == nil && a.Archive || flag != nil && *flag }
	o := &filetree.Options{
		Recursive: archived(a.Recursive), Links: archived(a.Links), Perms: archived(a.Perms), Times: archived(a.Times),
		Owner: archived(a.Owner), Group: archived(a.Group),
		Devices: a.Archive, Specials: a.Archive,
		Dirs: a.Dirs, CopyLinks: a.CopyLinks, Checksum: a.Checksum, Existing: a.ExistingOnly, Delete: a.Delete, DryRun: t.Check,
	}
	o.AskedRecursive = o.Recursive && !a.Archive
	var err error
	if o.ListDir, err = t.localPath("."); err != nil {
		return nil, err
	}
	for _, dir := range a.LinkDest {
		dir, err := t.localPath(dir)
		if err != nil {
			return nil, err
		}
		dir = path.Clean(dir)
		if strings.HasPrefix(path.Dir(path.Clean(string(a.Dest)))+"/", dir+"/") {
			return nil, t.Errorf("link_dest", "dest is inside the link_dest %s, which would then link to itself", dir)
		}
		o.LinkDest = append(o.LinkDest, dir)
		o.HardLinks = true
	}
	words, err := shlex.Split(strings.Join(a.RsyncOpts, " "))
	if err == nil {
		err = o.Parse(words)
	}
	if err != nil {
		return nil, t.Errorf("rsync_opts", "%w", err)
	}
	if o.DryRun = o.DryRun || t.Check; o.Delete && !o.Recursive && !o.Dirs {
		return nil, t.Errorf("delete", "delete needs recursive or dirs")
	}
	return o, nil
}

// stepFailed carries the result of a step that failed on its host.
type stepFailed struct{ result *value.Dict }

func (e *stepFailed) Error() string { return value.Str(e.result.Value("msg")) }

func (m *mirroring) step(ctx context.Context, host Host, step string, data io.Writer, sources ...remote.Source) (*value.Dict, error) {
	needed := *m.options
	if step != spec.MirrorList {
		needed.Names = nil
	}
	options, err := json.Marshal(&needed)
	if err != nil {
		return nil, err
	}
	args := value.DictOf("src", m.src, "dest", m.dest, "_step", step, "_options", string(options))
	if needed.NeedsNewAgent() {
		args.Set("_needs_upgraded_agent", true)
	}
	result, err := host.Run(ctx, remote.Call{Module: "synchronize", Sources: sources, Data: data}, args)
	if err == nil && failed(result) {
		return nil, &stepFailed{result}
	}
	return result, err
}

func (m *mirroring) push(ctx context.Context) (*value.Dict, error) {
	src, err := m.find("src", "files", m.src)
	if err != nil { // As when rsync fails, failed_when has the last word.
		return value.DictOf("rc", partialTransfer), err
	}
	if dir, found := strings.CutSuffix(path.Clean(src), path.Clean(m.src)); found && m.options.Relative {
		src = dir + m.src // It may say with /./ where its name starts.
	}
	manifest, err := m.options.List(ctx, src, m.Host.Warn)
	if err != nil {
		return nil, m.Errorf("src", "%w", err)
	}
	sources, err := m.offer(manifest, m.offering())
	if err != nil {
		return nil, m.Errorf("src", "%w", err)
	}
	return m.step(ctx, m.receiver, spec.MirrorReceive, nil, sources...)
}

func (m *mirroring) offering() offering {
	return offering{hashAll: m.options.Checksum, deltas: !m.options.WholeFile}
}

// bounded collects what a host sends, up to a limit.
type bounded struct{ data bytes.Buffer }

func (b *bounded) Write(data []byte) (int, error) {
	if b.data.Len()+len(data) > maxManifest {
		return 0, errors.New("the host's list of files is over the limit of 256 MiB; synchronize the tree in parts")
	}
	return b.data.Write(data)
}

// manifestFrom runs a step that answers with a manifest.
func (m *mirroring) manifestFrom(ctx context.Context, host Host, step string, sources ...remote.Source) (*filetree.Manifest, error) {
	m.options.Deltas = !m.options.WholeFile
	var answer bounded
	result, err := m.step(ctx, host, step, &answer, sources...)
	if err != nil {
		return nil, err
	}
	m.passOnWarnings(result)
	manifest, err := filetree.Decode(answer.data.Bytes())
	if err != nil {
		return nil, err
	}
	asked := m.asked(manifest)
	for _, e := range manifest.Entries {
		if !asked(e.Path) {
			return nil, m.Errorf("src", "the host listed %q, which is not in %s", e.Path, m.src)
		}
	}
	return manifest, nil
}

// asked tells the paths that a host was asked for. It may answer for no other.
func (m *mirroring) asked(manifest *filetree.Manifest) func(path string) bool {
	if m.options.Relative {
		return m.options.Asked(m.src)
	}
	root := filetree.RootName(m.src)
	if expands := strings.Contains(root, "$") || root == m.src && root[0] == '~'; expands && len(manifest.Entries) > 0 && manifest.Entries[0].Path != "." {
		root = manifest.Entries[0].Path // Only the host knows which one name that is.
	}
	return func(path string) bool {
		first, _, _ := strings.Cut(path, "/")
		return root == "." || first == root
	}
}

// fetchFiles has the sender write the parts of files to stream, in the step MirrorSend or MirrorIndex.
func (m *mirroring) fetchFiles(ctx context.Context, step string, files []*filetree.Entry, stream io.Writer) error {
	m.options.Missing = map[int]wire.Ranges{}
	defer clear(m.options.Missing)
	for i, e := range files {
		if e.Missing != nil {
			m.options.Missing[i] = e.Missing
		}
	}
	_, err := m.step(ctx, m.sender, step, stream, inMemory((&filetree.Manifest{Entries: files}).Encode(), true))
	return err
}

func (m *mirroring) pull(ctx context.Context) (*value.Dict, error) {
	dest, err := m.localPath(m.dest)
	if err != nil {
		return nil, err
	}
	if m.options.Delete {
		if err := withheld.Folder(dest); err != nil {
			return nil, err
		}
	}
	dest = m.collected(dest)
	manifest, err := m.manifestFrom(ctx, m.sender, spec.MirrorList)
	if err != nil {
		return nil, err
	}
	// Hosts that pull into one place take turns, so that none writes through a link that another has just made.
	turn, _ := Once(m.Shared, pullKey(path.Clean(dest)), func() (*semaphore.Weighted, error) { return semaphore.NewWeighted(1), nil })
	if err := turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer turn.Release(1)
	mirror, err := filetree.PlanMirror(ctx, manifest, dest, m.options)
	if err != nil {
		return nil, m.Errorf("dest", "%w", err)
	}
	if !m.options.DryRun {
		err = m.applyHere(ctx, mirror)
	}
	if err != nil {
		return nil, err
	}
	report, err := value.FromJSON(spec.AppendJSON(nil, spec.MirrorResult(mirror.Report, m.Diff)))
	result, _ := report.(*value.Dict)
	return result, err
}

// applyHere carries out a plan on the controller, with content from the sender.
func (m *mirroring) applyHere(ctx context.Context, mirror *filetree.Mirror) error {
	sender := &hostSender{run: m.fetchFiles}
	defer sender.close()
	return mirror.Apply(ctx, sender)
}

type pullKey string
