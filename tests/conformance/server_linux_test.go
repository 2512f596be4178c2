package conformance

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/testkit"
)

var namesTheBundle = regexp.MustCompile(`outside the bundle|not in the job's bundle|left out of the job's bundle`)

// checkAsJob runs a case again through a server, in place of the local run in tmp, and expects the same recap and files.
// A case that holds a file "reads-outside-bundle" can't pass as a job, and must say why.
func checkAsJob(t *testing.T, dir, tmp string) {
	testkit.NeedIsolation(t)
	varies, _ := os.ReadFile(filepath.Join(dir, "varies"))
	local := describeFiles(t, tmp, strings.Fields(string(varies)))
	for _, name := range []string{"work", "base"} {
		must(t, os.Rename(filepath.Join(tmp, name), filepath.Join(t.TempDir(), name)))
	}
	got, output := runCase(t, dir, tmp, nil, inLab("--server"))
	if _, err := os.Stat(filepath.Join(dir, "reads-outside-bundle")); err == nil {
		if got.Exit == 0 || !namesTheBundle.MatchString(output) {
			t.Errorf("exit code %d, and no word of the bundle:\n%s", got.Exit, output)
		}
		return
	}
	checkOutcome(t, dir, got, output)
	if diff := cmp.Diff(local, describeFiles(t, tmp, strings.Fields(string(varies)))); diff != "" {
		t.Errorf("the files, -local +job:\n%s", diff)
	}
}

// backupSuffix is the process id and time in the name of a backup.
var backupSuffix = regexp.MustCompile(`\.\d+\.\d{4}-\d\d-\d\d@[\d:]+~`)

// describeContent passes over an archive's, which holds the times of its files.
func describeContent(t *testing.T, path string, info fs.FileInfo) string {
	const longestShown, longestRead = 4 << 10, 16 << 20
	if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path)
		return target
	}
	if slices.Contains([]string{".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip"}, filepath.Ext(path)) {
		return "an archive"
	}
	if info.Size() > longestRead {
		return fmt.Sprint(info.Size(), " bytes")
	}
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrPermission) {
		must(t, err)
	}
	if len(data) > longestShown {
		return fmt.Sprintf("SHA-256 %x", sha256.Sum256(data))
	}
	return string(data)
}

// describeFiles gives each path's type, mode and content. It leaves out what differs from any run to the next:
// git's own files, and the paths that match one of the patterns in the case's file "varies".
func describeFiles(t *testing.T, root string, varies []string) (lines []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := backupSuffix.ReplaceAllString(strings.TrimPrefix(path, root+"/"), "~")
		if err != nil || path == root { // A case may leave a folder that can't be read.
			return nil
		}
		if entry.Name() == "__pycache__" || strings.HasSuffix(name, ".git") || slices.ContainsFunc(varies, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, name)
			return matches
		}) {
			if entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		info, err := entry.Info()
		must(t, err)
		content := describeContent(t, path, info)
		lines = append(lines, fmt.Sprintf("%s %v %q", name, info.Mode(), content))
		return nil
	})
	slices.Sort(lines)
	return lines
}
