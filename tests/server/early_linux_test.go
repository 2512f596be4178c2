package server

import (
	"bytes"
	"crypto/sha256"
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

// takeEarly runs a command whose job waits in hold, by when its client is in place to get files early.
func (r *rig) takeEarly(line string, meanwhile string, code int) string {
	r.T.Helper()
	r.Run(0, "rm -f go")
	client := r.Start(line)
	client.Await(`^\[h\d\] holding`)
	r.Run(0, meanwhile+" && touch go")
	return client.Exits(code)
}

func TestAFileThatCameEarlyHasItsSHA256WhereverThatIsNeeded(t *testing.T) {
	t.Parallel()
	const copyLarge = `    - {command: "cp kept made", delegate_to: localhost}` + "\n"
	r := newRig(t, "", "site.yml", head+hold+copyLarge, ".gitignore", "go\n")
	const line = play + "site.yml -l h1 --stream --request-key "
	r.Run(0, "head -c 1048576 /dev/urandom > kept")
	r.takeEarly(line+"first", "cp kept made", 0) // The client has made the same file, which is no conflict.

	ctx, c := testkit.Context(t), r.dial(r.admin())
	listed, err := c.API.ListJobs(ctx, &controllerv1.ListJobsRequest{})
	proc.Must(t, err)
	id := listed.GetJobs()[0].GetId()
	var stated []byte
	download := func() error {
		return c.Download(ctx, id, func(file *controllerv1.File, _ io.Reader) error {
			stated = file.GetSha256()
			return nil
		})
	}
	proc.Must(t, download())
	if want := sha256.Sum256([]byte(r.Read("kept"))); !bytes.Equal(stated, want[:]) {
		t.Errorf("Download gave the sum %x, not %x", stated, want)
	}

	r.Run(0, "rm go && "+line+"first")
	proc.Match(t, r.Run(1, "head -c 1048576 /dev/urandom > made && "+line+"first"), `that request key made the job`)
	r.Run(0, "rm made")
	proc.Match(t, r.takeEarly(line+"second", "head -c 1048576 /dev/urandom > made", 1), `made would replace a file`)

	stored := "$(find " + r.home + " -path '*/fetched-v1/" + id + "/*')"
	for _, damage := range []string{"printf damage | dd bs=1 seek=500000 conv=notrunc of=", "truncate -s 1000 ", "truncate -s 0 ", "rm "} {
		r.Run(0, damage+stored)
		if err := download(); status.Code(err) != codes.DataLoss {
			t.Errorf("after %q, the download gave %v", damage, err)
		}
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
