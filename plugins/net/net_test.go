package net

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
)

func TestACutDownloadLeavesTheOldFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "part")
	}))
	defer server.Close()
	dest := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(dest, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	address := strings.Replace(server.URL, "//", "//me:hidden@", 1)
	for _, module := range Modules() {
		reply := sdktest.Run(t, module, sdktest.Call{Args: sdk.NewValues("url", address, "dest", dest, "use_proxy", false)})
		content, _ := os.ReadFile(dest)
		left, _ := os.ReadDir(filepath.Dir(dest))
		if !reply.Failed || string(content) != "old" || len(left) != 1 || strings.Contains(fmt.Sprint(reply.Values), "hidden") {
			t.Errorf("%s left %q among %v, and returned %v", module.Name, content, left, reply.Values)
		}
	}
}

func TestHeadersDoNotSpeakForTheTask(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range []string{"Changed", "Failed", "Status", "Ansible-Facts", "X-Own"} {
			w.Header().Set(name, "true")
		}
	}))
	defer server.Close()
	got := sdktest.Run(t, Modules()[1], sdktest.Call{Args: sdk.NewValues("url", server.URL, "use_proxy", false)}).Values
	if got.Get("changed") != false || got.Has("failed") || got.Has("ansible_facts") || got.Get("status") != 200 || got.Get("x_own") != "true" {
		t.Error(got)
	}
}

func TestListedDigest(t *testing.T) {
	for list, want := range map[string]string{
		"aa\n":                             "aa",
		"\ufeffaa  f\r\nbb  g\r\n":         "aa",
		"bb *ff\naa *./f":                  "aa",
		"SHA256 (g) = bb\nSHA256 (f) = aa": "aa",
		"bb  x/f\naa  f":                   "aa",
		"aa  x/f":                          "aa",
		"aa  x/f\nbb  y/f":                 "",
		"":                                 "",
	} {
		if got := listedDigest(list, "f"); got != want {
			t.Errorf("%q gave %q", list, got)
		}
	}
}
