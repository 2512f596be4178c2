package selinux

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLabel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file_contexts")
	for ending, text := range map[string]string{
		"": "# A comment.\n\n/.*  default\n/etc/motd\\.txt -- exact\n/etc/.*  etc\n/etc/sites?(/.*)?  site\n" +
			"/tmp/.*  <<none>>\n/usr/lib/.*  lib\n/srv/[^/]+ -d folder\n",
		".homedirs":  "/home/[^/]+/\\.ssh(/.*)?  keys\n",
		".local":     "/etc/own(/.*)?  own\n",
		".subs":      "/export/home /home\n/libraries /lib64\n",
		".subs_dist": "/lib64 /usr/lib\n",
	} {
		if err := os.WriteFile(path+ending, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	policy, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"/etc/motd.txt": "exact", "/etc/motd_txt": "etc", "/etc/site/a": "site", "/etc/own/a": "own", "/tmp/a": "",
		"/srv/a": "default", "/export/home/ann/.ssh/id": "keys", "/export/homes/ann/.ssh/id": "default", "/libraries/a": "lib",
	} {
		if got, err := policy.Label(file, File); err != nil || got != want {
			t.Errorf("%s: got %q (%v), want %q", file, got, err, want)
		}
	}
	if got, _ := policy.Label("/srv/a", Dir); got != "folder" {
		t.Errorf("a directory got %q", got)
	}
}
