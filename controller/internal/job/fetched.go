package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// mostNamed is how many files a warning names.
const mostNamed = 3

// Collect gives the place for a file or folder that the client is to get at dest.
func (j *Job) Collect(dest string) string {
	dest = j.Path(dest)
	if abs, err := filepath.Abs(dest); err == nil && bundle.Within(abs, j.root) {
		j.fetched.Store(abs[len(j.root):], nil)
	}
	return dest
}

// Keep has the client get a file that a lookup is about to make. It refuses a place
// that the bundle doesn't cover, where the client may have the true file already.
func (j *Job) Keep(path string) error {
	if !slices.ContainsFunc(j.GetSpec().GetFiles(), func(f *controllerv1.File) bool {
		return bundle.Within(filepath.Clean(path), j.Path(string(f.GetPath())))
	}) {
		return &diag.Error{Err: errors.New("a job can't keep a file at " + path), Hint: outsideHint}
	}
	j.Collect(path)
	return nil
}

// sendFetched leaves out what is as the bundle had it, and what a later task has removed.
func (j *Job) sendFetched() (err error) {
	known := map[string]*controllerv1.File{}
	for _, file := range j.GetSpec().GetFiles() {
		known[string(file.GetPath())] = file
	}
	j.fetched.Range(func(dest, _ any) bool {
		err = filepath.WalkDir(j.root+dest.(string), func(at string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			name := at[len(j.root):]
			file, err := describeFetched(at, name, entry)
			if file == nil || err != nil {
				return err
			}
			had := known[name]
			if known[name] = file; had != nil && had.GetFolder() == file.GetFolder() &&
				slices.Equal(had.GetSha256(), file.GetSha256()) && slices.Equal(had.GetLink(), file.GetLink()) {
				return nil
			}
			return j.sendFile(at, file)
		})
		return err == nil
	})
	j.warnOfTheRest(known)
	j.warnOfDeletions()
	return err
}

// describeFetched gives nil for a folder that holds something, which comes with that.
func describeFetched(at, name string, entry fs.DirEntry) (*controllerv1.File, error) {
	switch entry.Type() {
	case 0:
		return bundle.Describe(at, name)
	case fs.ModeSymlink:
		target, err := os.Readlink(at)
		return &controllerv1.File{Path: []byte(name), Mode: 0o777, Kind: &controllerv1.File_Link{Link: []byte(target)}}, err
	case fs.ModeDir:
		if children, err := os.ReadDir(at); err == nil && len(children) == 0 {
			return &controllerv1.File{Path: []byte(name), Mode: 0o755, Kind: &controllerv1.File_Folder{Folder: true}}, nil
		}
	}
	return nil, nil
}

func (j *Job) sendFile(at string, file *controllerv1.File) error {
	if err := j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_File{File: file}}); err != nil || file.GetSha256() == nil {
		return err
	}
	return bundle.Send(at, file.GetSize(), func(part []byte) error {
		return j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
	})
}

// warnOfTheRest names files that a local run would have left on the client, and that go with the job's folder.
func (j *Job) warnOfTheRest(known map[string]*controllerv1.File) {
	var (
		names   []string
		mu      sync.Mutex
		walkers errgroup.Group
		walk    func(dir string)
	)
	walkers.SetLimit(runtime.GOMAXPROCS(0) - 1)
	walk = func(dir string) {
		entries, _ := os.ReadDir(j.root + dir)
		for _, entry := range entries {
			name := dir + "/" + entry.Name()
			if entry.IsDir() && entry.Name()[0] != '.' && entry.Name() != "__pycache__" {
				if !walkers.TryGo(func() error { walk(name); return nil }) {
					walk(name)
				}
			} else if entry.Type().IsRegular() && written(entry, known[name]) {
				mu.Lock()
				names = append(names, name)
				mu.Unlock()
			}
		}
	}
	walk("")
	_ = walkers.Wait()
	slices.Sort(names)
	j.warnOf("the job wrote %s in its own copy of the project, which is not kept; only what fetch collects comes back", names)
}

func written(entry fs.DirEntry, had *controllerv1.File) bool {
	if had == nil || had.GetModified() == 0 {
		return had == nil
	}
	info, err := entry.Info()
	return err == nil && had.GetModified() != info.ModTime().UnixNano()
}

// warnOfDeletions names the files that a pulling synchronize would have deleted on the client.
func (j *Job) warnOfDeletions() {
	var names []string
	for _, file := range j.GetSpec().GetFiles() {
		name := string(file.GetPath())
		for dir := filepath.Dir(name); dir != "/" && len(names) <= mostNamed; dir = filepath.Dir(dir) {
			if _, collected := j.fetched.Load(dir); collected {
				if _, err := os.Lstat(j.root + name); err != nil {
					names = append(names, name)
				}
				break
			}
		}
	}
	j.warnOf("the job deleted %s in its own copy of the project; a job deletes nothing on the client", names)
}

func (j *Job) warnOf(format string, names []string) {
	if len(names) == 0 {
		return
	} else if len(names) > mostNamed {
		names = append(names[:mostNamed], "and more")
	}
	text := strings.ToValidUTF8(fmt.Sprintf(format, strings.Join(names, ", ")), "?")
	j.Emit(&eventsv1.Event{Time: timestamppb.Now(), Kind: &eventsv1.Event_Notice{Notice: &eventsv1.Notice{Level: eventsv1.Level_LEVEL_WARNING, Text: text}}})
}
