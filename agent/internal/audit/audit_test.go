package audit

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestRotationKeepsTheNewestRecords(t *testing.T) {
	log := &Log{Path: filepath.Join(t.TempDir(), "audit.jsonl"), MaxSize: 1}
	for i := range 10 {
		if err := log.Write(nil, Record{Event: "end", Task: strconv.Itoa(i), User: "a\n{\"forged\":1}"}); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := filepath.Glob(log.Path + ".*")
	if len(files) != oldFiles {
		t.Fatalf("got %v", files)
	}
	for i, file := range files {
		text, _ := os.ReadFile(file)
		if !strings.Contains(string(text), `"task":"`+strconv.Itoa(9-i)) || strings.Count(string(text), "\n") != 1 {
			t.Errorf("%s holds %q", file, text)
		}
	}
}

func TestRecordsThatDoNotFitGoToTheFallback(t *testing.T) {
	var journal strings.Builder
	dir := filepath.Join(t.TempDir(), "later")
	log := &Log{Path: filepath.Join(dir, "audit.jsonl"), MaxSize: DefaultMaxSize, Room: DefaultRoom, Fallback: &journal}
	if err := log.Write(nil, Record{Task: "first"}); err != nil || log.Trouble() == nil || !strings.Contains(journal.String(), `"task":"first"`) {
		t.Errorf("got %v, the trouble %v and the journal %q", err, log.Trouble(), journal.String())
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := log.Write(nil, Record{Task: "second"}); err != nil || log.Trouble() != nil {
		t.Errorf("got %v and the trouble %v", err, log.Trouble())
	}
	if text, _ := os.ReadFile(log.Path); !strings.HasSuffix(string(text), `"task":"second"}`+"\n") {
		t.Errorf("the log holds %q", text)
	}
}
