package account

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSystemFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct{ got, want any }{
		{parsePasswd("# note\n\n+::::::\nbob:x:7:8:Bob, Jr:/home/bob:/bin/sh\r\n"), []User{{"bob", "/home/bob", "/bin/sh", 7, 8, "Bob, Jr"}}},
		{parseMemberships("a:x:1:\nb:x:2:bob, eve\nc:x:3:bob"), map[string][]uint32{"bob": {2, 3}, "eve": {2}}},
		{parseGroupIDs("a:x:1:\nnonsense\nb:x:2:bob\r\n"), map[string]uint32{"a": 1, "b": 2}},
		{parseShadow("a:*:100:0:99999:7:::\nb:!:100:0:10:7:5:200:\r\nc:!:0:0:10:7:5::"), map[string]expiry{"a": {-1, -1}, "b": {200, 116}, "c": {-1, -1}}},
		{namesDirectory("passwd: sss\ngroup: files [SUCCESS=merge] systemd # ldap"), false},
		{namesDirectory("group:\tfiles sss"), true},
	} {
		if diff := cmp.Diff(c.want, c.got, cmp.AllowUnexported(expiry{})); diff != "" {
			t.Error(diff)
		}
	}
}

func TestQuickEditsAreSeen(t *testing.T) {
	file := watched[string]{path: t.TempDir() + "/file", parse: func(text string) string { return text }}
	for _, want := range []string{"a", "b", "c"} {
		if err := os.WriteFile(file.path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := file.get(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
