package job

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/sys/proctree"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestAFileThatHasShrunkBreaksTheLink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	ours, theirs, err := proctree.SocketPair()
	if err := errors.Join(err, os.WriteFile(path, []byte("short"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer ours.Close()
	defer theirs.Close()
	link := NewLink(theirs)
	if err := link.SendFile(path, 100); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("sending it gave %v", err)
	}
	<-link.broken
}

func TestDataArrivesInOrderWhicheverWayItIsSentAndTaken(t *testing.T) {
	sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 125, 126, 127, 128, 20_000, bundle.Large, readBuffer - 4, readBuffer + 1}), 1, 5)
	path := filepath.Join(t.TempDir(), "file")
	rapid.Check(t, func(t *rapid.T) {
		ours, theirs, err := proctree.SocketPair()
		if err != nil {
			t.Fatal(err)
		}
		defer ours.Close()
		defer theirs.Close()
		from, to := NewLink(theirs), NewLink(ours)
		defer from.Finish()
		defer to.Finish()
		for i, size := range sizes.Draw(t, "sizes") {
			part := bytes.Repeat([]byte{byte(i)}, size)
			way := rapid.IntRange(0, 2).Draw(t, "way")
			go func() {
				switch way {
				case 0:
					_ = os.WriteFile(path, part, 0o600)
					_ = from.SendFile(path, int64(size))
				case 1:
					_ = from.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
				default:
					_ = from.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_File{File: &controllerv1.File{Path: part}}})
				}
			}()
			var got []byte
			for len(got) < size {
				var m controllerv1.FromJob
				data := to.ReceiveData()
				if data == nil {
					if err := to.Receive(&m); err != nil {
						t.Fatal(err)
					}
					data = append(m.GetData(), m.GetFile().GetPath()...)
				}
				got = append(got, data...)
			}
			if !bytes.Equal(got, part) {
				t.Fatalf("%d bytes were sent, and %d others came", size, len(got))
			}
		}
	})
}
