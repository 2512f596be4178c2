package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/spec"
)

// decodeArgs reads the task's arguments with the schema that the module will.
func decodeArgs[A any](t *Task) (args A, _ error) {
	encoded, err := value.ToJSON(t.Args)
	if err != nil {
		return args, diag.At(t.Pos, err)
	}
	values, err := spec.ParseValues(encoded)
	if err == nil {
		err = (&spec.Decoding{Module: t.Name}).Decode(values, &args)
	}
	if err != nil {
		return args, diag.At(t.Pos, err)
	}
	return args, nil
}

// send runs the action's own module with content on offer.
func (t *Task) send(ctx context.Context, sources []remote.Source) (*value.Dict, error) {
	return t.Host.Run(ctx, remote.Call{Module: t.Name, Sources: sources}, t.Args)
}

// find locates the file that an argument names. A final slash, which means a directory's content, is kept.
func (t *Task) find(argument, subdir, name string) (string, error) {
	if name == "" {
		return "", t.Errorf(argument, "%s is empty; is a variable in it?", argument)
	}
	path, err := t.locate(subdir, name)
	if err != nil {
		failure := t.Errorf(argument, "%w", err)
		if _, mayBeRemote := t.Action.Traits().Param("remote_src"); mayBeRemote {
			return "", failure.WithHint("if the file is on the host, set remote_src: true")
		}
		return "", failure
	}
	if filetree.RootName(name) == "." {
		path = filetree.Join(path, "")
	}
	return path, nil
}

// locate is source.Find. Before the task's turn, it finds only a small file.
func (t *Task) locate(subdir, name string) (string, error) {
	if t.Vars != nil && t.Vars.IsEarly() && !source.AtHand(t.SearchPath, subdir, name, maxInline) {
		return "", t.Vars.NeedTurn()
	}
	return source.Find(t.SearchPath, subdir, name)
}

// localPath places a path on the controller: a relative one starts at the playbook's directory.
func (t *Task) localPath(path string) (string, error) {
	if path = source.ExpandUser(path); filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := t.Vars.Eval("playbook_dir", t.Pos)
	return filetree.Join(value.Str(dir), path), err
}

func failed(result *value.Dict) bool { return value.Truth(result.Value("failed")) }

// forCopy tells the module whether its whole result is needed.
func (t *Task) forCopy() *Task {
	if t.Written.Register == "" {
		return t
	}
	return t.with("_registered", true)
}

func copyAction(ctx context.Context, t *Task) (*value.Dict, error) {
	t = t.forCopy()
	content := t.Args.Value("content")
	if content != nil {
		t = t.with("content", "") // It travels as a source; the module needs to know only that there was some.
	}
	a, err := decodeArgs[spec.Copy](t)
	switch {
	case err != nil:
		return nil, err
	case a.Src == "" && content == nil:
		return nil, t.Errorf("src", "src (or content) is required")
	case a.Src != "" && content != nil:
		return nil, t.Errorf("content", "src and content are mutually exclusive")
	case content != nil:
		data, err := contentBytes(content)
		if err != nil {
			return nil, t.Errorf("content", "%w", err)
		}
		return t.without("remote_src").send(ctx, OfferBytes("content", 0o600, data))
	case a.RemoteSrc:
		return t.send(ctx, nil)
	}
	path, err := t.find("src", "files", string(a.Src))
	if err != nil {
		return nil, err
	}
	if path == os.DevNull { // The usual way to empty a file.
		return t.send(ctx, OfferBytes(filepath.Base(path), 0o666, []byte{}))
	}
	links, root := filetree.FollowLinks, path
	if info, err := os.Stat(path); err == nil && info.IsDir() && a.LocalFollow != nil && !*a.LocalFollow {
		links, root = filetree.KeepLinks, path+"/"
	}
	manifest, err := filetree.Scan(root, filetree.RootName(path), filetree.ScanOptions{Links: links})
	if err != nil {
		return nil, t.Errorf("src", "%w", err)
	}
	sources, err := t.offer(manifest, offering{decrypt: a.Decrypt, hashSmall: true, hashAhead: a.Force, deltas: a.Force})
	if err != nil {
		return nil, t.Errorf("src", "%w", err)
	}
	return t.with("src", path).send(ctx, sources)
}

func contentBytes(content value.Value) ([]byte, error) {
	_, isMapping := content.(value.Mapping)
	if _, isList := value.Sequence(content); isList || isMapping {
		return value.JSON{ASCII: true}.Append(nil, content)
	}
	return []byte(value.Str(content)), nil
}

// offerFile offers the one file that an argument names. Its content is source 1.
func (t *Task) offerFile(argument, name string, decrypt bool) (path string, sources []remote.Source, err error) {
	if path, err = t.find(argument, "files", name); err != nil {
		return "", nil, err
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a file", path)
	}
	if err == nil {
		manifest := &filetree.Manifest{Entries: []*filetree.Entry{filetree.NewEntry(path, filepath.Base(path), info)}}
		sources, err = t.offer(manifest, offering{decrypt: decrypt, hashSmall: true})
	}
	if err != nil {
		return "", nil, t.Errorf(argument, "%w", err)
	}
	return path, sources, nil
}

func scriptAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Script](t)
	if err != nil {
		return nil, err
	}
	argument := spec.FreeFormArg
	if !t.Args.Has(argument) {
		argument = "cmd"
	}
	words, err := shlex.Split(a.Cmd)
	if err != nil || len(words) == 0 {
		return nil, t.Errorf(argument, "%w", cmp.Or(err, errors.New("no script is named")))
	}
	_, sources, err := t.offerFile(argument, words[0], a.Decrypt)
	if err != nil {
		return nil, err
	}
	return t.send(ctx, sources[1:2])
}

func unarchiveAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Unarchive](t)
	if err != nil {
		return nil, err
	}
	if a.OnHost() {
		return t.send(ctx, nil)
	}
	path, sources, missing := t.offerFile("src", string(a.Src), a.Decrypt)
	if missing == nil {
		return t.with("src", path).send(ctx, sources)
	}
	if a.Creates != "" { // An archive that has been unpacked need no longer be there.
		if result, err := t.send(ctx, nil); err != nil || !failed(result) {
			return result, err
		}
	}
	return nil, missing
}

func assembleAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Assemble](t)
	if err != nil {
		return nil, err
	}
	if a.RemoteSrc {
		return t.send(ctx, nil)
	}
	dir, err := t.find("src", "files", string(a.Src))
	if err != nil {
		return nil, err
	}
	fragments := filetree.Fragments{Dir: dir, Regexp: a.Regexp, Delimiter: a.Delimiter, IgnoreHidden: a.IgnoreHidden}
	paths, err := fragments.List()
	if err != nil {
		return nil, t.Errorf("src", "%w", err)
	}
	read := os.ReadFile
	if a.Decrypt {
		read = t.Files.Bytes
	}
	var whole strings.Builder
	err = fragments.Join(&whole, paths, func(to io.Writer, path string) error {
		data, err := read(path)
		if err == nil {
			_, err = to.Write(data)
		}
		return err
	})
	if err != nil {
		return nil, t.Errorf("src", "%w", err)
	}
	return t.send(ctx, OfferBytes("content", 0o644, []byte(whole.String())))
}
