package store

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestAFollowerGetsAFilesStartAndHoldsItsJobUpOnlySoLong(t *testing.T) {
	const parts = 1000
	for pause, whole := range map[time.Duration]bool{0: true, patiencePerPart: true, 2 * patiencePerPart: false, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			var early Early
			var sent, got []byte
			done := make(chan error)
			go func() {
				done <- early.Follow(t.Context(), "job", func(part *controllerv1.DownloadResponse) error {
					time.Sleep(pause)
					got = append(got, part.GetData()...)
					return nil
				})
			}()
			synctest.Wait()
			early.Take("other").Write([]byte("not this job's"))
			start, feed, part := time.Now(), early.Take("job"), make([]byte, 10)
			feed.Begin(&controllerv1.File{})
			for i := range parts {
				part[0] = byte(i)
				sent = append(sent, part...)
				feed.Write(part)
			}
			feed.Close()
			held := time.Since(start)
			must(t, <-done)
			if !bytes.HasPrefix(sent, got) || (len(got) == len(sent)) != whole || held > firstPatience+parts*patiencePerPart {
				t.Errorf("with pauses of %s, %d of %d bytes came, and the job waited %s", pause, len(got), len(sent), held)
			}
		})
	}
}
