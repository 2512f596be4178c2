package files

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, name string, args ...any) sdktest.Reply {
	t.Helper()
	modules := Modules()
	i := slices.IndexFunc(modules, func(m sdk.Module) bool { return m.Name == name })
	return sdktest.Run(t, modules[i], sdktest.Call{Args: sdk.NewValues(args...)})
}

// tarOf packs members given as "name=content", "name>symlink target" and "name&hard link target".
func tarOf(t *testing.T, members ...string) []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, member := range members {
		at := strings.IndexAny(member, "=>&")
		header, rest := &tar.Header{Name: member[:at], Mode: 0o644}, member[at+1:]
		header.Typeflag = map[byte]byte{'=': tar.TypeReg, '>': tar.TypeSymlink, '&': tar.TypeLink}[member[at]]
		if header.Typeflag != tar.TypeReg {
			header.Linkname, rest = rest, ""
		}
		header.Size = int64(len(rest))
		must(t, writer.WriteHeader(header))
		_, err := writer.Write([]byte(rest))
		must(t, err)
	}
	must(t, writer.Close())
	return packed.Bytes()
}

func unpack(t *testing.T, dest string, archive []byte, args ...any) sdktest.Reply {
	src := t.TempDir() + "/archive"
	must(t, os.WriteFile(src, archive, 0o600))
	return run(t, "unarchive", append(args, "src", src, "dest", dest, "remote_src", true)...)
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %.20q (%v), want %.20q", path, got, err, want)
	}
}

func TestUnarchiveWritesNothingOutsideDest(t *testing.T) {
	for name, archives := range map[string][][]string{
		"dots":             {{"../beside=new"}},
		"through own link": {{"up>..", "up/beside=new"}},
		"through old link": {{"up>.."}, {"up/beside=new"}},
		"hard link":        {{"same&../beside"}},
		"linked hard link": {{"up>..", "same&up/beside"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.Mkdir(dir+"/dest", 0o755))
			must(t, os.WriteFile(dir+"/beside", []byte("old"), 0o600))
			var reply sdktest.Reply
			for _, members := range archives {
				reply = unpack(t, dir+"/dest", tarOf(t, members...))
			}
			if _, err := os.Lstat(dir + "/dest/same"); !reply.Failed || err == nil {
				t.Errorf("it was not refused: %v", reply.Values)
			}
			holds(t, dir+"/beside", "old")
		})
	}
}

func TestUnarchiveMendsALateDifference(t *testing.T) {
	dest, long := t.TempDir(), strings.Repeat("0123456789", 100_000)
	for i, content := range []string{long + "a", long + "b", long + "b"} {
		if reply := unpack(t, dest, tarOf(t, "/dir/f="+content)); reply.Failed || reply.Changed != (i < 2) {
			t.Fatalf("run %d: %v", i, reply.Values)
		}
		holds(t, dest+"/dir/f", content)
	}
}

func TestTruncatedArchiveLeavesOldFiles(t *testing.T) {
	dest := t.TempDir()
	must(t, os.WriteFile(dest+"/f", []byte("old"), 0o644))
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(tarOf(t, "f=new", "g=new"))
	must(t, err)
	must(t, writer.Close())
	if reply := unpack(t, dest, packed.Bytes()[:packed.Len()-4]); !reply.Failed {
		t.Errorf("it was not refused: %v", reply.Values)
	}
	holds(t, dest+"/f", "old")
	if left, _ := os.ReadDir(dest); len(left) != 1 {
		t.Errorf("dest holds %v", left)
	}
}

func TestUnarchiveCompressions(t *testing.T) {
	for _, program := range []string{"bzip2", "xz", "zstd"} {
		t.Run(program, func(t *testing.T) {
			cmd := exec.Command(testkit.NeedProgram(t, program), "-c")
			cmd.Stdin = bytes.NewReader(tarOf(t, "top/f=content"))
			packed, err := cmd.Output()
			must(t, err)
			dest := t.TempDir()
			if reply := unpack(t, dest, packed, "extra_opts", []string{"--strip", "1"}); reply.Failed {
				t.Fatal(reply.Msg)
			}
			holds(t, dest+"/f", "content")
		})
	}
}

func TestUnarchiveRefusesAnUnknownOption(t *testing.T) {
	if reply := unpack(t, t.TempDir(), tarOf(t, "f="), "extra_opts", []string{"--to-command=cat"}); !strings.Contains(reply.Msg, "--to-command needs tar") {
		t.Errorf("got %v", reply.Values)
	}
}

func TestUnarchiveDownloadsAndVerifiesTLS(t *testing.T) {
	archive, dest := tarOf(t, "f=content"), t.TempDir()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	defer server.Close()
	args := []any{"src", server.URL + "/a.tar", "dest", dest, "remote_src", true}
	if reply := run(t, "unarchive", args...); !strings.Contains(reply.Msg, "certificate") {
		t.Errorf("an untrusted server gave %v", reply.Values)
	}
	if reply := run(t, "unarchive", append(args, "validate_certs", false)...); !reply.Changed {
		t.Errorf("got %v", reply.Values)
	}
	holds(t, dest+"/f", "content")
}
