package store

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// loadReleased makes a database as release 0.1.0 left it. blob says how the dialect writes the bytes in $1.
func loadReleased(t *testing.T, db *sql.DB, dialect goose.Dialect, blob string) {
	defer db.Close()
	provider, err := goose.NewProvider(dialect, db, os.DirFS("migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 3)
	must(t, err)
	rows, err := os.ReadFile("testdata/history-0003.sql")
	must(t, err)
	_, err = db.ExecContext(t.Context(), regexp.MustCompile(`, X'(\w*)'`).ReplaceAllString(string(rows), ", "+blob))
	must(t, err)
}

func TestTheReleasedHistoryOpensWhole(t *testing.T) {
	t.Parallel()
	key := make([]byte, KeySize)
	t.Run("sqlite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "drover.db")
		db, err := openSQLite(path, "")
		must(t, err)
		loadReleased(t, db, goose.DialectSQLite3, "X'$1'")
		must(t, CheckSQLite(t.Context(), path))
		s, err := OpenSQLite(t.Context(), path, key)
		must(t, err)
		checkReleased(t, s)
	})
	t.Run("postgres", func(t *testing.T) {
		url := testkit.NewPostgres(t).URL
		db, err := sql.Open("pgx", url)
		must(t, err)
		loadReleased(t, db, goose.DialectPostgres, `'\x$1'`)
		s, err := OpenPostgres(t.Context(), Postgres{URL: url}, key)
		must(t, err)
		checkReleased(t, s)
	})
}

func TestAJobThatTheReleasedServerQueuedAsksToBeSubmittedAgain(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		released := &controllerv1.RunSpec{}
		must(t, proto.Unmarshal([]byte("\x0a\x04play\x0a\x08site.yml\x12\x01/"), released)) // Its command line, and its folder.
		job, err := s.CreateJob(t.Context(), Job{Job: &controllerv1.Job{}, Owner: "me"}, "key", released, false)
		must(t, err)
		if _, _, err := s.Claim(t.Context(), job.GetId(), "runner", time.Minute); err == nil {
			t.Error("the job was claimed")
		}
		job, err = s.Job(t.Context(), job.GetId())
		if err != nil || job.GetState() != Failed || !strings.Contains(job.GetCause(), "submit it again") {
			t.Errorf("got %v, %v", job, err)
		}
	})
}

func checkReleased(t *testing.T, s *Store) {
	defer s.Close()
	ctx := t.Context()
	jobs, err := s.Jobs(ctx, Scope{All: true}, nil, 10)
	must(t, err)
	var got strings.Builder
	for _, job := range jobs {
		batches, err := s.Events(ctx, job.GetId(), 0)
		must(t, err)
		fmt.Fprintf(&got, "%s: exit %d, %d events;", job.GetTitle(), job.GetExitCode(), batches[len(batches)-1].Next)
		results, err := s.Results(ctx, job.GetId())
		must(t, err)
		for _, r := range results {
			fmt.Fprintf(&got, " %s %s %d", r.GetHost(), strings.TrimPrefix(r.GetOutcome().String(), "HOST_OUTCOME_"), r.GetCounts().GetOk())
		}
		blobs, err := s.Blobs(ctx, job.GetId())
		must(t, err)
		files, err := s.Fetched(ctx, job.GetId())
		must(t, err)
		for _, file := range files {
			must(t, s.ReadBlob(ctx, blobs[string(file.GetSha256())], func(part []byte) error {
				_, err := fmt.Fprintf(&got, " %q", part)
				return err
			}))
		}
		got.WriteString("\n")
	}
	const want = `h3 -m ping: exit 0, 5 events; h3 OK 1
site.yml: exit 2, 20 events; h1 CHANGED 2 h2 FAILED 1 h3 NOT_REACHED 0 "fetched text\n"
`
	if got.String() != want {
		t.Errorf("the history reads:\n%s", got.String())
	}
	if reached, err := s.Jobs(ctx, Scope{All: true}, &controllerv1.ListJobsRequest{Host: "h3"}, 10); err != nil || len(reached) != 1 {
		t.Errorf("the jobs that reached h3: %v, %v", reached, err)
	}
	if hosts, err := s.Hosts(ctx); err != nil || len(hosts) != 3 {
		t.Errorf("the hosts: %v, %v", hosts, err)
	}
	launched := &controllerv1.SavedJobRun{Name: "shop/restart", Project: "shop", Inputs: map[string]string{"reason": "why"}}
	_, err = s.CreateJob(ctx, Job{Job: &controllerv1.Job{SavedJob: launched}, Owner: "me"}, "key", &controllerv1.RunSpec{}, false)
	must(t, err)
	saved, err := s.Jobs(ctx, Scope{SavedJobs: []string{"*/*"}}, nil, 10)
	if err != nil || len(saved) != 1 || !proto.Equal(saved[0].GetSavedJob(), launched) || jobs[0].GetSavedJob() != nil {
		t.Errorf("the saved jobs beside it: %v, %v", saved, err)
	}
}
