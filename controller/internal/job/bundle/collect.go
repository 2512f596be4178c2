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

	"golang.org/x/sync/errgroup"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxSeen is the size of the largest file that Selection.See gets.
const maxSeen = 1 << 20

// Selection says what goes in a bundle.
type Selection struct {
	// Paths are files and folders. Those that don't exist are passed over.
	Paths []string
	// Private are files and folders to leave out, under whatever name they turn up.
	Private []string
	// See, if set, gets the content of each small file. It must be safe for concurrent use.
	See func(content []byte)
	// Warn, if set, hears of what had to be left out.
	Warn func(error)
}

type collector struct {
	Selection
	roots   []string
	private []fs.FileInfo
	listed  map[string]bool
	files   []*controllerv1.File
	size    atomic.Int64
}

// Collect lists and hashes a selection, without .git and what .droverignore names.
// A link to something in the selection stays a link. Any other is left out, unless it is one of Paths.
func Collect(s Selection) ([]*controllerv1.File, error) {
	c := collector{Selection: s, listed: map[string]bool{}}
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
		c.roots = append(c.roots, root)
	}
	slices.Sort(c.roots)
	for _, root := range c.roots {
		if c.listed[root] || c.behindLink(root) {
			continue
		}
		if info, err := os.Stat(root); err == nil {
			if err := c.add(root, info, nil); err != nil {
				return nil, err
			}
		}
	}
	return c.read()
}

// read describes the regular files, which so far have only their paths.
func (c *collector) read() ([]*controllerv1.File, error) {
	failures := make([]error, len(c.files))
	var readers errgroup.Group
	readers.SetLimit(workers())
	for start := 0; start < len(c.files); start += batchFiles {
		readers.Go(func() error {
			for i := start; i < min(start+batchFiles, len(c.files)); i++ {
				if name := string(c.files[i].GetPath()); c.files[i].GetKind() == nil {
					c.files[i], failures[i] = describe(name, name, c.admit, c.See)
				}
			}
			return nil
		})
	}
	_ = readers.Wait()
	for i, failure := range failures {
		if err := c.leaveOut(failure); err != nil && !errors.Is(err, errPrivate) {
			return nil, err
		} else if failure != nil {
			c.files[i] = nil
		}
	}
	return slices.DeleteFunc(c.files, func(file *controllerv1.File) bool { return file == nil }), nil
}

var errPrivate = errors.New("private")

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
	if !c.listed[name] {
		c.listed[name], c.files = true, append(c.files, &controllerv1.File{Path: []byte(name)})
	}
	if err := checkSize(len(c.files), 0); err != nil {
		return fmt.Errorf("at %s: %w", name, err)
	}
	return nil
}

// behindLink says whether a path is reached through a link that is listed, and so is there already.
func (c *collector) behindLink(name string) bool {
	return slices.ContainsFunc(c.files, func(f *controllerv1.File) bool { return f.GetLink() != nil && Within(name, string(f.GetPath())) })
}

// Within says whether name is dir or lies under it. Both are clean and absolute.
func Within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

func (c *collector) add(name string, info fs.FileInfo, rules []ignoreRule) (err error) {
	if c.listed[name] || c.isPrivate(info) {
		return nil
	}
	var file *controllerv1.File
	switch {
	case info.IsDir():
		file = &controllerv1.File{Path: []byte(name), Mode: uint32(info.Mode().Perm()), Kind: &controllerv1.File_Folder{Folder: true}}
	case info.Mode().IsRegular():
		return c.addRegular(name)
	case info.Mode()&fs.ModeSymlink != 0:
		file, err = c.link(name)
	}
	if file != nil && err == nil {
		c.listed[name], c.files = true, append(c.files, file)
	}
	if info.IsDir() {
		err = c.folder(name, rules)
	}
	return c.leaveOut(err)
}

// leaveOut turns the errors that a run may never meet into warnings.
func (c *collector) leaveOut(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, errOutward) {
		if c.Warn != nil {
			c.Warn(fmt.Errorf("left out of the bundle: %w", err))
		}
		return nil
	}
	return err
}

var errOutward = errors.New("links to what is not in it; add that with --bundle, or list the link in " + IgnoreFile)

func (c *collector) link(name string) (*controllerv1.File, error) {
	target, err := os.Readlink(name)
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(name), target)
	}
	if !slices.ContainsFunc(c.roots, func(root string) bool { return root != name && Within(filepath.Clean(target), root) }) {
		if slices.Contains(c.roots, name) {
			return nil, nil // Collect follows it.
		}
		return nil, fmt.Errorf("%s %w", name, errOutward)
	}
	target, err = filepath.Rel(filepath.Dir(name), target)
	return &controllerv1.File{Path: []byte(name), Kind: &controllerv1.File_Link{Link: []byte(target)}}, err
}

func (c *collector) folder(dir string, rules []ignoreRule) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == IgnoreFile }) {
		if rules, err = readIgnoreFile(dir, rules); err != nil {
			return fmt.Errorf("%v", err) //nolint:errorlint // An unreadable list must not pass for a file that can be left out.
		}
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if entry.Name() == ".git" || ignored(rules, name, entry.IsDir()) {
			continue
		}
		if entry.Type().IsRegular() {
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
