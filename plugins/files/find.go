package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/internal/py/pyre"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

type finder struct {
	spec.Find
	task      *sdk.Task
	owners    *safefile.Owners
	now       time.Time
	age, size *int64
	perm      *uint32
	contains  *pyre.Regexp
	charset   charset.Charset

	// found holds each file's values already encoded, which takes a fraction of the memory.
	found    []spec.JSON
	examined int
	skipped  map[string]string
}

func planFind(ctx context.Context, t *sdk.Task, a spec.Find) (sdk.Plan, error) {
	f := &finder{Find: a, task: t, owners: fileops.Owners(t), now: time.Now(), skipped: map[string]string{}}
	if err := f.parse(); err != nil {
		return sdk.Plan{}, err
	}
	for _, path := range a.Paths {
		if err := f.searchTop(ctx, string(path)); err != nil {
			return sdk.Plan{}, err
		}
	}
	message := "All paths examined"
	if len(f.skipped) > 0 {
		message = "Not all paths examined, check warnings for details"
	} else if f.full() {
		message = "Limit of matches reached"
	}
	return sdk.Plan{Values: sdk.NewValues("files", f.found, "msg", message, "matched", len(f.found), "examined", f.examined, "skipped_paths", f.skipped)}, nil
}

func (f *finder) parse() (err error) {
	const day = 24 * 3600
	if f.age, err = parseAmount("age", f.Age, map[string]int64{"s": 1, "m": 60, "h": 3600, "d": day, "w": 7 * day}); err != nil {
		return err
	}
	if f.size, err = parseAmount("size", f.Size, map[string]int64{"b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}); err != nil {
		return err
	}
	if f.Limit != nil && *f.Limit <= 0 {
		return fmt.Errorf("limit cannot be %d (leave it out for no limit)", *f.Limit)
	}
	if f.Mode != nil {
		text, ok := f.Mode.(string)
		if !ok {
			return errors.New("argument 'mode' is not a string and conversion is not allowed; put it in quotes")
		}
		mode, err := safefile.ParseMode(text)
		if err != nil {
			return err
		}
		f.perm = new(mode.Apply(0, false))
	}
	if f.Contains != nil {
		if f.contains, err = pyre.Compile(*f.Contains, 0); err != nil {
			return fmt.Errorf("contains is not a valid regular expression: %w", err)
		}
	}
	if f.charset, err = charset.Find(f.Encoding); err != nil {
		return sdk.Decline(err.Error())
	}
	return nil
}

func parseAmount(name, text string, units map[string]int64) (*int64, error) {
	if text == "" {
		return nil, nil
	}
	digits, unit := text, int64(1)
	if size, ok := units[strings.ToLower(text[len(text)-1:])]; ok {
		digits, unit = text[:len(text)-1], size
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return nil, sdk.Fail("failed to process "+name, name, text)
	}
	return new(number * unit), nil
}

// within applies a bound that is a least amount, or if negative a greatest.
func within(bound *int64, amount float64) bool {
	return bound == nil || *bound >= 0 && amount >= float64(*bound) || *bound < 0 && amount <= float64(-*bound)
}

func (f *finder) full() bool { return f.Limit != nil && len(f.found) >= *f.Limit }

func (f *finder) skip(path string, why error) {
	f.skipped[path] = sdk.Message(why)
	f.task.Warn("%s was skipped: %s", path, f.skipped[path])
}

// searchTop searches one of the task's paths. As under Ansible, a file that is not in the encoding ends that search.
func (f *finder) searchTop(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		f.skip(path, fmt.Errorf("'%s' is not a directory", path))
		return nil
	}
	err = f.search(ctx, path, []fs.FileInfo{info})
	if undecodable, found := errors.AsType[*undecodableError](err); found {
		f.skip(path, undecodable)
		return nil
	}
	return err
}

type undecodableError struct{ path, encoding string }

func (e *undecodableError) Error() string {
	return fmt.Sprintf("%s is not in the encoding %s; encoding: latin-1 reads any file", e.path, e.encoding)
}

// readUnsorted lists a directory in the filesystem's own order, which is that of Ansible's results.
func readUnsorted(path string) ([]fs.DirEntry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// search takes a directory's files, then its directories, and then what those hold.
func (f *finder) search(ctx context.Context, dir string, ancestors []fs.FileInfo) error {
	if f.full() {
		return nil
	}
	children, err := readUnsorted(dir)
	if err != nil {
		f.skip(dir, err)
	}
	f.examined += len(children)
	if f.Depth > 0 && len(ancestors) > f.Depth {
		return nil // Ansible counts the level below the last too.
	}
	var files, dirs []string
	for _, child := range children {
		path := filetree.Join(dir, child.Name())
		if child.IsDir() || child.Type() == fs.ModeSymlink && fileops.IsDir(path) {
			dirs = append(dirs, path)
		} else {
			files = append(files, path)
		}
	}
	for _, path := range append(files, dirs...) {
		if err := errors.Join(ctx.Err(), f.consider(ctx, filepath.Clean(path))); err != nil || f.full() {
			return err
		}
	}
	if !f.Recurse {
		return nil
	}
	stat := os.Lstat
	if f.Follow {
		stat = os.Stat
	}
	for _, path := range dirs {
		info, err := stat(path)
		if err != nil || !info.IsDir() || slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
			continue
		}
		if err := f.search(ctx, path, append(ancestors, info)); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) matchesAny(patterns []string, name string) (bool, error) {
	for _, pattern := range patterns {
		if !f.UseRegex {
			if pyglob.Match(pattern, name) {
				return true, nil
			}
			continue
		}
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return false, fmt.Errorf("the pattern %q is not a valid regular expression: %w", pattern, err)
		}
		if match, err := re.Match(name); match != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}

func (f *finder) consider(ctx context.Context, path string) error {
	name := path[strings.LastIndexByte(path, '/')+1:]
	if name[0] == '.' && !f.Hidden {
		return nil
	}
	if named, err := f.matchesAny(f.Patterns, name); err != nil || !named && len(f.Patterns) > 0 {
		return err
	}
	if excluded, err := f.matchesAny(f.Excludes, name); excluded || err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		f.skip(path, err)
		return nil
	}
	if !f.fits(info) {
		return nil
	}
	if f.contains != nil && f.FileType == "file" {
		found, err := f.hasContent(path)
		switch {
		case errors.Is(err, pyre.ErrRunaway):
			return err
		case errors.Is(err, charset.ErrInvalid):
			return &undecodableError{path, cmp.Or(f.Encoding, "utf-8")}
		case err != nil:
			f.skip(path, err)
		}
		if !found {
			return nil
		}
	}
	status, values := safefile.Stat(info), statValues(path, info)
	values.Update(sdk.NewValues("gr_name", f.owners.GroupName(ctx, status.GID), "pw_name", f.owners.UserName(ctx, status.UID)))
	if f.GetChecksum && info.Mode().IsRegular() {
		sum, err := checksum(ctx, path, f.ChecksumAlgorithm)
		if err != nil {
			f.skip(path, err)
			return nil
		}
		values.Set("checksum", sum)
	}
	f.found = append(f.found, spec.AppendJSON(make([]byte, 0, 640), values))
	return nil
}

func (f *finder) fits(info fs.FileInfo) bool {
	status := safefile.Stat(info)
	stamp := map[string]time.Time{"atime": status.Accessed, "ctime": status.Changed, "mtime": status.Modified}[f.AgeStamp]
	kind := map[string]fs.FileMode{"directory": fs.ModeDir, "link": fs.ModeSymlink, "file": 0, "any": info.Mode().Type()}[f.FileType]
	perm := status.Mode & safefile.PermBits
	return info.Mode().Type() == kind && within(f.age, f.now.Sub(stamp).Seconds()) &&
		(!info.Mode().IsRegular() || within(f.size, float64(info.Size()))) &&
		(f.perm == nil || f.ExactMode && perm == *f.perm || !f.ExactMode && perm&*f.perm != 0)
}

func (f *finder) hasContent(path string) (bool, error) {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	pieces := bufio.NewScanner(f.charset.Reader(file))
	pieces.Buffer(nil, fileops.MaxRead)
	pieces.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		if end := slices.Index(data, '\n') + 1; end > 0 && !f.ReadWholeFile {
			return end, data[:end], nil
		} else if atEnd && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	match := f.contains.Match
	if f.ReadWholeFile {
		match = f.contains.Search
	}
	for pieces.Scan() && pieces.Err() == nil {
		if found, err := match(strings.ReplaceAll(pieces.Text(), "\r\n", "\n")); found != nil || err != nil {
			return found != nil, err
		}
	}
	return false, pieces.Err()
}
