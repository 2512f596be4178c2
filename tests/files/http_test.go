//go:build linux

package files

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestDownloadsAreNamedAsUnderAnsible(t *testing.T) {
	l := startLab(t)
	offers := map[string]string{
		"/1": "attachment; filename=two words.bin", "/2": "attachment; FileName=tool(1).bin; size=4", "/3": `filename="bare;.bin"`,
		"/4": `attachment; filename*=UTF-8''other.bin; filename="../plain.bin"`, "/5": `attachment; filename=".."`,
	}
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", offers[r.URL.Path])
		fmt.Fprint(w, "data")
	})
	l.write("got/.keep", "")
	l.write("saved/.keep", "")
	l.expect("changed=2 unreachable=0 failed=0", []string{
		`{get_url: {url: "` + address + `/{{ item }}", dest: "{{ d }}/got", use_proxy: false}, loop: [1, 2, 3, 4, 5, a%2Bb.tgz, c/]}`,
		`{uri: {url: "` + address + `/{{ item }}", dest: "{{ d }}/saved", use_proxy: false}, loop: [1, a%2Bb.tgz, c/, ..%2Fd]}`,
	})
	l.lists("got", ".keep", "5", "a%2Bb.tgz", "bare;.bin", "index.html", "plain.bin", "tool(1).bin", "two words.bin")
	l.lists("saved", ".keep", "a+b.tgz", "c", "d", "two words.bin")
}

func TestCookiesStayAsTheServerWroteThem(t *testing.T) {
	l := startLab(t)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			w.Header()["Set-Cookie"] = []string{`quoted="a b"; Path=/`, `json={"a":1}; Path=/`, "gone=1; Path=/", "gone=; Path=/; Max-Age=0"}
			http.Redirect(w, r, "/home", http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	})
	l.write("want", `quoted="a b"; json={"a":1}`)
	l.expect("ok=2 "+unchanged, []string{
		`{uri: {url: "` + address + `/login", return_content: true, use_proxy: false}, register: r}`,
		`assert: {that: ["r.content == r.cookies_string == lookup('file', 'want')", "r.cookies | list == ['quoted', 'json']"]}`,
	})
}
