package files

import (
	"net"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
)

func TestCopyPullsOnlyWhatDiffers(t *testing.T) {
	dest := t.TempDir()
	var manifest filetree.Manifest
	sources := [][]byte{nil}
	for name, old := range map[string]string{"same": "new", "edited": "old", "longer": "longer"} {
		must(t, os.WriteFile(dest+"/"+name, []byte(old), 0o644))
	}
	for _, name := range []string{"same", "edited", "longer", "missing"} {
		manifest.Entries = append(manifest.Entries, &filetree.Entry{Path: name, Kind: filetree.File, Size: 3, Source: len(sources), Digest: filetree.SumBytes([]byte("new"))})
		sources = append(sources, []byte("new"))
	}
	sources[0] = manifest.Encode()
	for _, want := range [][]int{{0, 2, 3, 4}, {0}} {
		reply := sdktest.Run(t, sdk.DefineChecked("copy", runCopy), sdktest.Call{Args: sdk.NewValues("src", "tree/", "dest", dest), Sources: sources})
		if reply.Failed || !slices.Equal(reply.Pulled, want) {
			t.Errorf("pulled %v, want %v: %v", reply.Pulled, want, reply.Values)
		}
	}
}

func TestBackupsOfOneSecondAreAllKept(t *testing.T) {
	path := t.TempDir() + "/f"
	must(t, os.WriteFile(path, nil, 0o600))
	content := ""
	backups := map[string]string{}
	for _, line := range []string{"a", "b", "c"} {
		backups[run(t, "lineinfile", "path", path, "line", line, "backup", true).Values.Get("backup").(string)] = content
		content += line + "\n"
	}
	if len(backups) != 3 {
		t.Errorf("the backups are %q", backups)
	}
	for name, want := range backups {
		holds(t, name, want)
	}
}

func TestEditKeepsByteOrderMarkAndStrayBytes(t *testing.T) {
	path := t.TempDir() + "/f"
	must(t, os.WriteFile(path, []byte("\ufeffa=1\n\xff\n"), 0o600))
	run(t, "lineinfile", "path", path, "regexp", "^a=", "line", "a=2")
	holds(t, path, "\ufeffa=2\n\xff\n")
}

func TestFileFlags(t *testing.T) {
	path := t.TempDir() + "/f"
	must(t, os.WriteFile(path, nil, 0o600))
	_, _, err := safefile.Flags(path)
	testkit.Need(t, err == nil, "a filesystem with flags")
	for _, step := range []struct {
		attributes      string
		changed, nodump bool
	}{{"+d", true, true}, {"+d", false, true}, {"A", true, false}, {"=A", false, false}, {"-d", false, false}} {
		reply := run(t, "file", "path", path, "attributes", step.attributes)
		names := run(t, "stat", "path", path).Values.Get("stat").(sdk.Values).Get("attributes").([]any)
		if reply.Failed || reply.Changed != step.changed || slices.Contains(names, "nodump") != step.nodump {
			t.Errorf("%s gave %v and %v", step.attributes, reply.Values, names)
		}
	}
}

func TestWaitForPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("hello\nversion 7\n"))
			defer conn.Close()
		}
	}()
	expect := func(failed bool, args ...any) sdktest.Reply {
		t.Helper()
		timeout := map[bool]int{true: 0, false: 60}[failed]
		reply := run(t, "wait_for", append(args, "port", port, "timeout", timeout)...)
		if reply.Failed != failed {
			t.Errorf("%v gave %v", args, reply.Values)
		}
		return reply
	}
	if groups := expect(false, "search_regex", `^version (\d)`).Values.Get("match_groups"); !slices.Equal(groups.([]any), []any{"7"}) {
		t.Errorf("the groups are %v", groups)
	}
	expect(true, "state", "stopped")
	if runtime.GOOS == "linux" {
		held, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		defer held.Close()
		expect(true, "state", "drained")
		expect(false, "state", "drained", "exclude_hosts", []string{"127.0.0.1"})
	}
	listener.Close()
	expect(false, "state", "stopped")
	expect(true)
}

func TestIniFileThatReplacesALinkIsNoMoreOpen(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/real", []byte("password = x\n"), 0o600))
	must(t, os.Symlink("real", dir+"/link"))
	if reply := run(t, "ini_file", "path", dir+"/link", "option", "a", "value", "1"); reply.Values.Get("mode") != "0600" {
		t.Errorf("got %v", reply.Values)
	}
	holds(t, dir+"/link", "password = x\na = 1\n")
	holds(t, dir+"/real", "password = x\n")
}
