package job

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// makeCopy unpacks the spec's files from content, unless they are shared, and gives the job its guard.
func (j *Job) makeCopy(content io.Reader) (err error) {
	var list []byte
	if j.shared {
		list, err = mapFile(filepath.Join(j.Dir, overlay.ListFile))
	} else if err = bundle.Unpack(j.root, j.GetSpec().GetFiles(), content); err == nil {
		list, err = bundle.Encode(j.GetSpec().GetFiles())
	}
	if err != nil {
		return fmt.Errorf("unpack the bundle: %w", err)
	}
	j.noteUnpacked(j.GetSpec().GetFiles())
	j.opened = map[*controllerv1.File]bool{}
	j.guard = newGuard(j.Dir, j.GetSpec(), bundle.NewIndex(list))
	return nil
}

// mapFile gives the content of a file that nothing changes, for as long as the process lasts.
func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}
