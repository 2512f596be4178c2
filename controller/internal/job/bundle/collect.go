package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/filetree"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxSeen is the size of the largest file that Selection.See gets.
const maxSeen = 1 << 20

// mostBeside is the size of the largest folder whose other entries are listed as left out.
// A job knows nothing of a larger one, and so takes no file in it for missing.
const mostBeside = 1000

// The reasons for leaving a path out.
const (
	WhyPrivate    = "it holds credentials or is the run's own log"
	whyGit        = "it is git's own"
	whyIgnored    = IgnoreFile + " lists it"
	whyOutward    = "it is a link out of the project"
	whyUnreadable = "it can't be read"
	whySpecial    = "it is neither a file nor a folder"
	whyBeside     = "only part of its folder is sent"
)

// Selection says what goes in a bundle.
type Selection struct {
	// Paths are files and folders. Those that don't exist are passed over.
	Paths []string
	// Partial are folders of which only Paths are sent, and the rest is listed as left out.
	Partial []string
	// Private are files and folders to leave out, under whatever name they turn up.
	Private []string
	// See, if set, gets the content of each small file, and says whether it must see that content again the next time.
	// It must be safe for concurrent use.
	See func(content []byte) bool
	// Sums, if set, is the file that keeps the files' hashes until the next time, in a folder of only such files.
	// What Recall needs is kept beside it.
	Sums string
}

type collector struct {
	Selection
	roots   []string
	private []fs.FileInfo
	listed  map[string]*controllerv1.File
	files   []*controllerv1.File
	passed  []passedOver
	size    atomic.Int64
	sums    *sums
	witness *witness
}

// passedOver is left out, unless it turns out to be one of the roots or to hold one.
type passedOver struct{ name, why string }

func newCollector(s Selection) (*collector, error) {
	c := &collector{Selection: s, listed: map[string]*controllerv1.File{}}
	if cwd, err := os.Getwd(); err == nil && s.Sums != "" {
		c.witness = &witness{cwd: cwd + "/", settled: time.Now().Add(-settleTime).UnixNano(), trusted: map[uint64]bool{}}
	}
	for _, name := range s.Private {
		if info, err := os.Stat(name); err == nil {
			c.private = append(c.private, info)
		}
	}
	for _, name := range s.Paths {
		root, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(root); err == nil {
			c.roots = append(c.roots, root)
		}
	}
	slices.Sort(c.roots)
	return c, nil
}

// Collect lists and hashes a selection, in the order of its paths. It lists as left out .git, what .droverignore names,
// and each link that leads out of the selection and is not one of Paths.
func Collect(s Selection) ([]*controllerv1.File, error) {
	c, err := newCollector(s)
	if err != nil {
		return nil, err
	}
	c.sums = loadSums(s.Sums)
	for _, root := range c.roots {
		if info, err := c.witness.stat(lookStamp, root); err == nil && !c.behindLink(root) {
			if err := c.add(root, info, nil); err != nil {
				return nil, err
			}
		}
	}
	for _, dir := range s.Partial {
		c.addPartly(dir, whyBeside)
	}
	for len(c.passed) > 0 { // It grows on the way.
		next := c.passed[0]
		c.passed = c.passed[1:]
		c.leaveOut(next)
	}
	if err := checkSize(len(c.files), 0); err != nil {
		return nil, err
	}
	if err := filetree.Spread(len(c.files), c.read); err != nil {
		return nil, err
	}
	slices.SortFunc(c.files, byPath)
	c.sums.save()
	c.keepList()
	return c.files, nil
}

func (c *collector) list(file *controllerv1.File) {
	c.listed[string(file.GetPath())] = file
	c.files = append(c.files, file)
}

func folderAt(name string, info fs.FileInfo) *controllerv1.File {
	return &controllerv1.File{
		Path: []byte(name), Mode: uint32(info.Mode().Perm()), Modified: info.ModTime().UnixNano(), Kind: &controllerv1.File_Folder{Folder: true},
	}
}

func leftOutAt(name, why string, folder bool) *controllerv1.File {
	return &controllerv1.File{Path: []byte(name), Kind: &controllerv1.File_LeftOut{LeftOut: &controllerv1.LeftOut{Why: why, Folder: folder}}}
}

func (c *collector) leaveOut(p passedOver) {
	if c.listed[p.name] != nil {
		return
	}
	if slices.ContainsFunc(c.roots, func(root string) bool { return root != p.name && Within(root, p.name) }) {
		c.addPartly(p.name, p.why)
		return
	}
	info, err := c.witness.stat(lookKind, p.name)
	c.list(leftOutAt(p.name, p.why, err == nil && info.IsDir()))
}

// HiddenInHome says whether a path is a hidden entry of the home folder. A bundle does not list those as left out,
// since tools keep their caches there, and so a job knows nothing of them.
func HiddenInHome(name, home string) bool {
	return filepath.Dir(name) == home && strings.HasPrefix(filepath.Base(name), ".")
}

func (c *collector) addPartly(dir, why string) {
	info, err := c.witness.stat(lookStamp, dir)
	if err != nil || c.listed[dir] != nil || c.behindLink(dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > mostBeside && why == whyBeside {
		return
	}
	c.list(folderAt(dir, info))
	home, _ := os.UserHomeDir()
	for _, entry := range entries {
		if name := filepath.Join(dir, entry.Name()); !HiddenInHome(name, filepath.Clean(home)) {
			c.passed = append(c.passed, passedOver{name, why})
		}
	}
}

var errPrivate = errors.New("private")

// read describes a regular file, which so far has only its path.
func (c *collector) read(i int) (err error) {
	if c.files[i].GetKind() != nil {
		return nil
	}
	name := string(c.files[i].GetPath())
	c.files[i], err = c.describe(name)
	switch {
	case errors.Is(err, errPrivate):
		c.files[i] = leftOutAt(name, WhyPrivate, false)
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist):
		c.files[i] = leftOutAt(name, whyUnreadable, false)
		c.witness.doubt()
	default:
		return err
	}
	return nil
}

func (c *collector) describe(name string) (*controllerv1.File, error) {
	sum, info := c.sums.find(name)
	if sum != nil {
		c.sums.keep(info, sum)
		c.witness.note(lookStamp, name, info)
		return regularAt(name, info, sum), c.admit(info)
	}
	matters := false
	admit := func(opened fs.FileInfo) error {
		info = opened
		return c.admit(opened)
	}
	file, err := describe(name, name, admit, func(content []byte) { matters = c.See != nil && c.See(content) })
	switch {
	case err != nil:
	case matters:
		c.witness.note(lookContent, name, info)
	default:
		c.sums.keep(info, file.GetSha256())
		c.witness.note(lookStamp, name, info)
	}
	return file, err
}

func (c *collector) isPrivate(info fs.FileInfo) bool {
	return slices.ContainsFunc(c.private, func(p fs.FileInfo) bool { return os.SameFile(p, info) })
}

func (c *collector) admit(info fs.FileInfo) error {
	if c.isPrivate(info) {
		return errPrivate
	} else if err := checkSize(0, c.size.Add(info.Size())); err != nil {
		return fmt.Errorf("at %s: %w", info.Name(), err)
	}
	return nil
}

// addRegular leaves all else to read.
func (c *collector) addRegular(name string) error {
	if c.listed[name] == nil {
		c.list(&controllerv1.File{Path: []byte(name)})
	}
	if err := checkSize(len(c.files), 0); err != nil {
		return fmt.Errorf("at %s: %w", name, err)
	}
	return nil
}

// behindLink says whether a path is reached through a link that is listed, and so is there already.
func (c *collector) behindLink(name string) bool {
	for ; name != "/"; name = filepath.Dir(name) {
		if c.listed[name].GetLink() != nil {
			return true
		}
	}
	return false
}

// Within says whether name is dir or lies under it. Both are clean and absolute.
func Within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

func (c *collector) add(name string, info fs.FileInfo, rules []ignoreRule) error {
	switch {
	case c.listed[name] != nil:
	case c.isPrivate(info):
		c.passed = append(c.passed, passedOver{name, WhyPrivate})
	case info.IsDir():
		return c.addFolder(name, info, rules)
	case info.Mode().IsRegular():
		return c.addRegular(name)
	case info.Mode()&fs.ModeSymlink != 0:
		return c.addLink(name, info)
	default:
		c.passed = append(c.passed, passedOver{name, whySpecial})
	}
	return nil
}

func (c *collector) addLink(name string, info fs.FileInfo) error {
	c.witness.note(lookLink, name, info)
	target, err := os.Readlink(name)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(name), target)
	}
	if !slices.ContainsFunc(c.roots, func(root string) bool { return root != name && Within(filepath.Clean(target), root) }) {
		c.passed = append(c.passed, passedOver{name, whyOutward})
		return nil
	}
	target, err = filepath.Rel(filepath.Dir(name), target)
	c.list(&controllerv1.File{Path: []byte(name), Modified: info.ModTime().UnixNano(), Kind: &controllerv1.File_Link{Link: []byte(target)}})
	return err
}

func (c *collector) addFolder(dir string, info fs.FileInfo, rules []ignoreRule) error {
	c.witness.note(lookStamp, dir, info)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		c.passed = append(c.passed, passedOver{dir, whyUnreadable})
		return nil
	} else if err != nil {
		return err
	}
	c.list(folderAt(dir, info))
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == IgnoreFile }) {
		_, _ = c.witness.stat(lookStamp, filepath.Join(dir, IgnoreFile)) // It may list itself.
		if rules, err = readIgnoreFile(dir, rules); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if entry.Name() == ".git" {
			c.passed = append(c.passed, passedOver{name, whyGit})
		} else if ignored(rules, name, entry.IsDir()) {
			c.passed = append(c.passed, passedOver{name, whyIgnored})
		} else if entry.Type().IsRegular() {
			err = c.addRegular(name)
		} else if info, gone := entry.Info(); gone == nil {
			err = c.add(name, info, rules)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
