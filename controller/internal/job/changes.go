package job

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	"github.com/drover-project/drover/internal/filetree"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// noteUnpacked remembers the fresh copy, so that its changes can be found without reading every file.
func (j *Job) noteUnpacked(files []*controllerv1.File) {
	j.unpacked = time.Now().UnixNano()
	if j.shared {
		return
	}
	j.folders = map[string]uint64{}
	for _, file := range files {
		folder := filepath.Dir(string(file.GetPath()))
		if _, noted := j.folders[folder]; !noted {
			j.folders[folder] = j.inodeOf(folder)
		}
	}
}

// isInPlace is false for a folder that has come here by a renaming, which leaves its files' times as they were.
func (j *Job) isInPlace(folder string) bool { return j.folders[folder] == j.inodeOf(folder) }

func (j *Job) inodeOf(name string) uint64 {
	info, err := os.Lstat(j.root + name)
	if err != nil {
		return 0
	}
	return filetree.StampOf(info).Inode
}

// findChanges lists what was removed, the deepest first, and then what is new or different, folders before what they hold.
func (j *Job) findChanges() ([]*controllerv1.File, error) {
	var names []string
	var faults []error
	untouched := map[string]bool{}
	_ = filepath.WalkDir(j.root, func(path string, entry fs.DirEntry, err error) error {
		name := path[len(j.root):]
		if err != nil {
			faults = append(faults, fmt.Errorf("look for what the job wrote: %w", err))
			return nil
		}
		if j.isUntouched(name) {
			untouched[name] = true
			if entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if name != "" {
			names = append(names, name)
		}
		if had := j.guard.files.Find(name); entry.IsDir() && had.GetLeftOut() != nil && !j.opened[had] {
			return filepath.SkipDir
		}
		return nil
	})
	now := make([]*controllerv1.File, len(names))
	failures := make([]error, len(names))
	_ = filetree.Spread(len(names), func(i int) error {
		now[i], failures[i] = j.describeChange(names[i])
		return nil
	})
	var changes []*controllerv1.File
	kept := make(map[string]bool, len(names))
	for i, name := range names {
		had := j.guard.files.Find(name)
		kept[name] = now[i] == nil || now[i].GetFolder() == had.GetFolder() || had.GetLeftOut() != nil
	}
	for name := range j.guard.files.Outside(untouched) {
		had := j.guard.files.Find(name)
		if kept[name] || j.opened[had] || name == "/" {
			continue
		}
		if had.GetLeftOut() != nil {
			faults = append(faults, j.guard.refuseLeftOut(had))
		} else {
			changes = append(changes, &controllerv1.File{Path: had.GetPath(), Kind: &controllerv1.File_Removed{Removed: true}})
		}
	}
	slices.SortFunc(changes, func(a, b *controllerv1.File) int { return bytes.Compare(b.GetPath(), a.GetPath()) })
	for _, file := range now {
		if file != nil {
			changes = append(changes, file)
		}
	}
	return changes, errors.Join(append(faults, failures...)...)
}

// isUntouched says whether an overlay shows that a path, with all below it, is as it was sent.
func (j *Job) isUntouched(name string) bool {
	if !j.shared {
		return false
	}
	if _, err := os.Lstat(filepath.Join(j.Dir, overlay.WrittenDir, name)); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	// It may have come here with a folder that was renamed.
	sent, sentErr := os.Lstat(filepath.Join(j.Dir, overlay.SentDir, name))
	now, nowErr := os.Lstat(j.root + name)
	if sentErr != nil || nowErr != nil {
		return false
	}
	a, b := filetree.StampOf(sent), filetree.StampOf(now)
	return uint32(a.Inode) == uint32(b.Inode) && a.Changed == b.Changed // The overlay puts its layer in an inode's high bits.
}

// describeChange gives nil for a path that is as the client has it, or that is of no use there.
func (j *Job) describeChange(name string) (*controllerv1.File, error) {
	path, had := j.root+name, j.guard.files.Find(name)
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if had.GetLeftOut() != nil && !j.opened[had] {
		if info.Mode().Perm() != 0 {
			return nil, j.guard.refuseLeftOut(had)
		}
		return nil, nil
	}
	hasOldTimes := had.GetModified() == info.ModTime().UnixNano() && filetree.StampOf(info).Changed <= j.unpacked
	if hasOldTimes && !j.shared && j.isInPlace(filepath.Dir(name)) {
		return nil, nil
	}
	collected := j.guard.isCollected(name)
	if !collected && j.isCache(name) {
		return nil, nil
	}
	file, err := describeEntry(path, name, info, had)
	if file == nil || file.GetFolder() && (had == nil && !collected && j.onlyLeadsOn(file) || had.GetLeftOut() != nil) {
		return nil, err
	}
	// Any work in a folder changes its time, which matters only where that mirrors a host's.
	mirrored := collected && file.GetFolder() && had.GetModified() != file.GetModified()
	if err != nil || !mirrored && bundle.Unchanged(had, file) {
		return nil, err
	}
	file.Collected = collected
	return file, nil
}

// describeEntry gives nil for what is no file, link or folder, such as the socket of a program that has ended.
// It leaves a large file unread if its size alone tells it from what the client had.
func describeEntry(path, name string, info fs.FileInfo, had *controllerv1.File) (*controllerv1.File, error) {
	file := &controllerv1.File{Path: []byte(name), Mode: uint32(info.Mode().Perm()), Modified: info.ModTime().UnixNano()}
	switch info.Mode().Type() {
	case 0:
		if size := info.Size(); size < bundle.Large || size == had.GetSize() || size == int64(len(had.GetContent())) {
			return bundle.Describe(path, name)
		}
		file.Size = info.Size()
		file.Kind = bundle.Unsummed()
		if err := unix.Access(path, unix.R_OK); err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		return file, nil
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		file.Kind = &controllerv1.File_Link{Link: []byte(target)}
		return file, err
	case fs.ModeDir:
		file.Kind = &controllerv1.File_Folder{Folder: true}
		return file, nil
	}
	return nil, nil
}

// findLeftovers lists what the job has left in its own /tmp and /var/tmp. A local run would have left it in the client's.
func (j *Job) findLeftovers() (files []*controllerv1.File, err error) {
	for _, seenAt := range slices.Sorted(maps.Keys(tempFolders)) {
		top := filepath.Join(j.Dir, tempFolders[seenAt])
		err = errors.Join(err, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
			switch mine := isMine(path); {
			case !mine && info != nil && info.IsDir():
				return filepath.SkipDir
			case !mine || path == top || err != nil:
				return err
			}
			file, err := describeEntry(path, seenAt+path[len(top):], info, nil)
			if file != nil && err == nil {
				files = append(files, file)
			}
			return err
		}))
	}
	return files, err
}

// onlyLeadsOn says whether a folder that the bundle does not list is there only for the sake of what is below it.
func (j *Job) onlyLeadsOn(folder *controllerv1.File) bool {
	name := string(folder.GetPath())
	if bundle.Within(string(j.GetSpec().GetDir()), name) || bundle.Within(j.guard.home, name) {
		return true
	}
	if above, _ := j.guard.nearest(name); above.GetFolder() {
		return false
	}
	entries, _ := os.ReadDir(j.root + name)
	return len(entries) > 0
}

// isCache picks out what Python, Ansible, git and other tools write for their own speed, and make again when it is missing.
func (j *Job) isCache(name string) bool {
	if strings.Contains(name+"/", "/__pycache__/") || strings.HasSuffix(name, "/.git/index") {
		return true
	}
	sent, _ := j.guard.nearest(name)
	return sent == nil && slices.ContainsFunc([]string{".ansible", ".ansible_async", ".cache"}, func(cache string) bool {
		return bundle.Within(name, filepath.Join(j.guard.home, cache))
	})
}
