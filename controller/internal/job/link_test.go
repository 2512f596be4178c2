package job

import (
	"bytes"
	"net"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestDataArrivesInOrderWhicheverWayItIsSentAndTaken(t *testing.T) {
	sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 125, 126, 127, 128, 20_000, bundle.Large, readBuffer - 4, readBuffer + 1}), 1, 5)
	rapid.Check(t, func(t *rapid.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		from, to := NewLink(theirs), NewLink(ours)
		defer from.Finish()
		defer to.Finish()
		for i, size := range sizes.Draw(t, "sizes") {
			part := bytes.Repeat([]byte{byte(i)}, size)
			way := rapid.IntRange(0, 2).Draw(t, "way")
			go func() {
				switch way {
				case 0:
					_ = from.SendData(part)
				case 1:
					_ = from.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
				default:
					_ = from.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_File{File: &controllerv1.File{Path: part}}})
				}
			}()
			var m controllerv1.FromJob
			got := to.ReceiveData()
			if got == nil {
				if err := to.Receive(&m); err != nil {
					t.Fatal(err)
				}
				got = m.GetData()
			}
			if way == 2 {
				got = m.GetFile().GetPath()
			}
			if !bytes.Equal(got, part) {
				t.Fatalf("%d bytes were sent, and %d others came", size, len(got))
			}
		}
	})
}
