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
