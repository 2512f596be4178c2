package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/drover-project/drover/controller/internal/project/withheld"
)

// View is a way to look at the user's files. The zero View stops a job that comes to something that it was not sent.
type View struct {
	// Early is for what is read before its turn, which may never come. It stops no job, and only fails.
	Early bool
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool { return View{}.IsDir(path) }

// IsFile reports whether path leads to anything but a folder.
func IsFile(path string) bool { return View{}.IsFile(path) }

// IsDir reports whether path leads to a folder.
func (v View) IsDir(path string) bool {
	info, err := v.stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path leads to anything but a folder.
func (v View) IsFile(path string) bool {
	info, err := v.stat(path)
	return err == nil && !info.IsDir()
}

// Refusal is for a path that could not be read. It is not nil if that has stopped a job.
func (v View) Refusal(path string) error {
	if v.Early {
		return nil
	}
	return withheld.Read(path)
}

func (v View) stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, cmp.Or(v.Refusal(path), err)
	}
	return info, err
}

// locate gives the place from which a file that the user has named is read.
func (v View) locate(path string) (string, error) {
	if !v.Early {
		return withheld.Locate(path)
	}
	if !withheld.InCopy(path) {
		return "", fmt.Errorf("%s is not among the job's own files", path)
	}
	return path, nil
}
