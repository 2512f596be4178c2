package projects

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/runner"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// There are more projects than a server fetches at once.
func TestReplicasTakeTurnsAndASyncSeesWhatWasPushedBeforeIt(t *testing.T) {
	db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), make([]byte, store.KeySize))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var configs []Config
	for i := range 2*syncsAtOnce + 3 {
		configs = append(configs, Config{Name: fmt.Sprint("p", i), Git: fmt.Sprint("/p", i), Poll: never})
	}
	var head atomic.Int64
	var fetching sync.Map
	commit := func(n int64) string { return fmt.Sprintf("%012d", n) }
	fetch := func(_ context.Context, f runner.Fetching) (*controllerv1.Synced, error) {
		if _, twice := fetching.LoadOrStore(f.Owner, nil); twice {
			t.Errorf("%s is fetched twice at once", f.Owner)
		}
		defer fetching.Delete(f.Owner)
		at := commit(head.Load())
		time.Sleep(time.Millisecond)
		return &controllerv1.Synced{Commit: at, Revision: &controllerv1.Revision{Commit: at, Declarations: []byte("jobs: {}")}}, nil
	}
	ctx, stop := context.WithCancel(t.Context())
	var following, syncing sync.WaitGroup
	defer following.Wait()
	defer stop()
	for range 2 {
		replica := &Projects{Store: db, Log: zap.NewNop(), Fetch: fetch, Lease: time.Minute}
		replica.Configure(configs)
		following.Go(func() { replica.Follow(ctx) })
		for _, config := range configs {
			syncing.Go(func() {
				for range 3 {
					pushed := commit(head.Add(1))
					project, err := replica.Sync(ctx, config.Name, false)
					if err != nil || project.Revision.GetCommit() < pushed {
						t.Errorf("after the push of %s: %v, %v", pushed, project, err)
					}
				}
			})
		}
	}
	syncing.Wait()
}
