package debian

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/plugins/packages/pgp"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
)

func TestVersionsAreOrderedAsByDpkg(t *testing.T) {
	testkit.NeedProgram(t, "dpkg")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	versions := make([]string, 120)
	for i := range versions {
		versions[i] = pick("", "", "", "0:", "1:") + pick("1", "01", "10", "9") + pick("", "~", ".", "a", "+", "Z") + pick("", "0", "~1", "2", "99999999999999999999") + pick("", "-1", "-0", "-1~b", "-a-1")
	}
	slices.SortFunc(versions, compareVersions)
	var script strings.Builder
	for i, version := range versions[1:] {
		relation := map[int]string{-1: "lt", 0: "eq"}[compareVersions(versions[i], version)]
		fmt.Fprintf(&script, "dpkg --compare-versions %[1]s || echo 'not %[1]s'\n", versions[i]+" "+relation+" "+version)
	}
	if out, err := exec.Command("sh", "-c", script.String()).CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestDatabase(t *testing.T) {
	dir := t.TempDir()
	entry := func(name, arch, state string) string {
		return fmt.Sprintf("Package: %s\nStatus: install ok %s\nArchitecture: %s\nDescription: x\n Package: other\n\n", name, state, arch)
	}
	if err := os.CopyFS(dir, fstest.MapFS{
		"status":       {Data: []byte(entry("a", "i386", "installed") + entry("b", "all", "installed") + entry("c", "amd64", "installed") + entry("dpkg", "amd64", "installed"))},
		"updates/0000": {Data: []byte(entry("c", "amd64", "half-configured"))},
	}); err != nil {
		t.Fatal(err)
	}
	db, err := readDatabaseIn(dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"a": false, "a:i386": true, "b": true, "b:amd64": true, "c": false, "dpkg:i386": false, "other": false} {
		if db.find(name).installed() != want {
			t.Errorf("%s: want installed=%v", name, want)
		}
	}
}

func TestPPAGetsOnlyItsOwnKey(t *testing.T) {
	const fingerprint = "3B25728FC117DB38195C4F7198E89D4902D82F33"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/~team/+archive/ppa":
			fmt.Fprintf(w, `{"signing_key_fingerprint": %q}`, fingerprint)
		case r.URL.Path == "/pks/lookup" && r.FormValue("search") == "0x"+fingerprint:
			http.ServeFile(w, r, "../pgp/testdata/keys.asc")
		}
	}))
	defer server.Close()
	archive, _ := parsePPA("ppa:team", "noble")
	archive.api, archive.keyserver = server.URL, strings.TrimPrefix(server.URL, "http://")
	keyring := filepath.Join(t.TempDir(), "new", "ppa.gpg")
	reply := sdktest.Run(t, sdk.DefineAction("trust", func(ctx context.Context, task *sdk.Task, _ struct{}) (sdk.Result, error) {
		return sdk.Result{}, archive.trust(ctx, task, true, keyring)
	}), sdktest.Call{Env: []string{"no_proxy=*"}})
	content, _ := os.ReadFile(keyring)
	if keys, err := pgp.Parse(content); err != nil || len(keys) != 1 || !keys[0].Has(fingerprint) {
		t.Errorf("the keyring has %d keys: %v, %s", len(keys), err, reply.Msg)
	}
}

func TestSourcesKeepTheirOtherLines(t *testing.T) {
	const text = "# Ours\r\n\r\ndeb\thttp://a  b c # why\r\n#deb http://a d e"
	f := &sourceFile{path: "f", after: text}
	for _, step := range [][2]string{
		{"deb http://a b c", text},
		{"deb http://x y z", text + "\ndeb http://x y z\n"},
		{"deb http://a d e", strings.Replace(text, "#deb", "deb", 1) + "\ndeb http://x y z\n"},
	} {
		if addSource([]*sourceFile{f}, step[0], "f"); f.after != step[1] {
			t.Errorf("adding %s gave %q", step[0], f.after)
		}
	}
	if got := sourceName("deb [a=b c=d] https://me:pw@host.example/x-y/ stable main"); got != "host_example_x_y" {
		t.Error(got)
	}
}
