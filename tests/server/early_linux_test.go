package server

import (
	"bytes"
	"io"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

const fetchLarge = `    - fetch: {src: "{{ dir }}/../large", dest: "{{ dest | default('got') }}", flat: true}` + "\n"

func TestALargeFileThatComesEarlyIsPlacedLikeAnyOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+fetchLarge)
	const line, describe = play + "site.yml -l h1 -e dest=", ` >/dev/null 2>&1 && find new -printf '%p %y %m %s\n' | sort`
	r.Run(0, "head -c 3000000 /dev/urandom > ../large && cp -a . ../local")
	want := r.Run(0, "cd ../local && "+line+"new/folder/got --server="+describe)
	if got := r.Run(0, line+"new/folder/got"+describe); got != want {
		t.Errorf("the job left\n%s\nand the local run\n%s", got, want)
	}
	r.Run(0, "cmp new/folder/got ../large")
	proc.Match(t, r.Run(1, line+".hidden"), `--receive \S+/.hidden`)
	r.Run(0, "test ! -e .hidden && cmp drover-fetched$PWD/.hidden ../large")
}

func TestOnlyWhatMatchesAJobsFileIsHeldBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+fetchLarge)
	r.Run(0, "head -c 3000000 /dev/urandom > ../large")
	ctx, c, id := testkit.Context(t), r.dial(r.admin()), r.detach("site.yml -l h1")
	r.Run(0, "drover jobs watch "+id)
	var stored *controllerv1.File
	download := func(held ...*controllerv1.File) (size int64) {
		save := func(file *controllerv1.File, content io.Reader) (err error) {
			stored = file
			if content != nil {
				size, err = io.Copy(io.Discard, content)
			}
			return err
		}
		proc.Must(t, c.DownloadRest(ctx, id, held, save))
		return size
	}
	whole := download()
	other := proto.CloneOf(stored)
	other.Crc32C = new(stored.GetCrc32C() + 1)
	if same, differing := download(stored), download(other); whole != 3000000 || same != 0 || differing != whole {
		t.Errorf("of %d bytes, %d came for a file that is held, and %d for one that differs", whole, same, differing)
	}
}

func TestOnlyAJobsOwnCallerGetsItsFilesEarly(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", head+hold+fetchLarge)
	r.Run(0, "head -c 1000000 /dev/urandom > ../large")
	ctx, own, id := testkit.Context(t), r.dial(r.admin()), r.detach("site.yml -l h1 --stream")
	r.holding(id)
	var got bytes.Buffer
	save := func(_ *controllerv1.File, content io.Reader) error {
		_, err := got.ReadFrom(content)
		return err
	}
	if err := r.dial(credentialsOf(r.as("admin", "other"))).DownloadEarly(ctx, id, save); status.Code(err) != codes.PermissionDenied {
		t.Errorf("another caller got %v", err)
	}
	ended := make(chan error)
	for range 2 {
		go func() { ended <- own.DownloadEarly(ctx, id, save) }()
	}
	proc.Must(t, <-ended) // A job has one follower, so the other is now in place.
	r.Write("go", "")
	proc.Must(t, <-ended)
	if got.String() != r.Read("../large") {
		t.Errorf("%d other bytes came", got.Len())
	}
}
