package lookups

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyini"
)

// What each lookup gives is checked against recorded answers, in tests/conformance.

type scope struct{ *value.Dict }

func (s scope) Var(name string) (Value, bool) { return s.Get(name) }
func (s scope) Names() []string               { return nil }

// project is a playbook's folder, with the lookups of one run.
type project struct {
	t   testing.TB
	dir string
	env *jinja.Env
}

func newProject(t testing.TB, dir string) project {
	set := New(Deps{Files: source.NewLoader(source.Options{}), Config: config.Default()})
	return project{t, dir, jinja.NewEnv(set.Plugins())}
}

func (p project) renderer(ctx context.Context, pairs ...Value) *jinja.Renderer {
	return p.env.Renderer(ctx, scope{value.DictOf(append(pairs, "playbook_dir", p.dir)...)})
}

// eval returns the result as text, or the error's.
func (p project) eval(expr string, pairs ...Value) string {
	v, err := p.renderer(p.t.Context(), pairs...).Eval(expr, diag.Pos{})
	if err != nil {
		return "error: " + err.Error()
	}
	return value.Str(v)
}

func (p project) write(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		p.t.Fatal(err)
	}
}

// expect checks that each expression's result or error holds the text beside it.
func (p project) expect(cases map[string]string, pairs ...Value) {
	p.t.Helper()
	for expr, want := range cases {
		got := p.eval(expr, pairs...)
		if part, fails := strings.CutPrefix(want, "error: "); got != want && (!fails || !strings.Contains(got, part)) {
			p.t.Errorf("%s\n got %s\nwant %s", expr, got, want)
		}
	}
}

func TestResultsAreNeverRendered(t *testing.T) {
	const text = "{{ 7*7 }}"
	t.Setenv("DROVER_TEST_TEXT", text)
	p := newProject(t, t.TempDir())
	p.write("text", text)
	p.write("a.ini", "[global]\nk="+text)
	p.write("a.csv", "k\t"+text)
	p.write("a.j2", "{{ text }}")
	cases := map[string]string{}
	for _, call := range []string{
		"'file', 'text'", "'pipe', 'cat text'", "'lines', 'cat text'", "'env', 'DROVER_TEST_TEXT'", "'vars', 'text'", "'items', [text]",
		"'ini', 'k file=a.ini'", "'ini', 'none file=a.ini default=' ~ text", "'csvfile', 'k file=a.csv'", "'password', 'text'",
		"'template', 'a.j2'", "'template', 'a.j2', template_vars={'text': text}",
	} {
		cases["lookup("+call+")"] = text
	}
	p.expect(cases, "text", text)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	p := newProject(t, t.TempDir())
	p.write("a.ini", "\ufeff[global]\r\n\r\n k = v \r\n")
	p.write("a.csv", "\ufeffk,v\r\n\r\n")
	p.write("bad.ini", "[global]\nk\n")
	p.write("latin.csv", "k\t\xe9")
	p.expect(map[string]string{
		"lookup('ini', 'k file=a.ini')":                          "v",
		"lookup('csvfile', 'k file=a.csv delimiter=,')":          "v",
		"lookup('csvfile', 'k file=latin.csv encoding=latin-1')": "é",
		"lookup('ini', 'k file=bad.ini')":                        "error: bad.ini:2",
		"lookup('csvfile', 'k,v file=a.csv')":                    "error: line 1 has no column 1",
	})
}

func TestFirstFoundInALoop(t *testing.T) {
	p := newProject(t, t.TempDir())
	missing := value.Authored("{{ never_set }}.yml", diag.Pos{})
	for action, folder := range map[string]string{"ansible.builtin.include_vars": "vars", "template": "templates", "copy": "files"} {
		p.write(folder+"/a.yml", "")
		r := p.renderer(t.Context())
		terms, _ := value.Sequence(r.Lazily(r.Scope(), value.NewList(missing, value.DictOf("files", value.NewList(missing, "a.yml")))))
		got, err := r.Lookup("first_found", terms, LoopOptions("first_found", action), diag.Pos{})
		if want := filepath.Join(p.dir, folder, "a.yml"); err != nil || len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %v, %v; want %s", action, got, err, want)
		}
	}
}

func TestAllHostsAndRunsGetTheSamePassword(t *testing.T) {
	dir := t.TempDir()
	runs := []project{newProject(t, dir), newProject(t, dir)}
	got := make([]string, 40)
	var hosts sync.WaitGroup
	for i := range got {
		hosts.Go(func() {
			got[i] = runs[i%2].eval("lookup('password', 'new/db length=9') ~ ' ' ~ lookup('password', 'new/db encrypt=md5_crypt')")
		})
	}
	hosts.Wait()
	password, hash, _ := strings.Cut(got[0], " $1$")
	salt, _, _ := strings.Cut(hash, "$")
	if len(slices.Compact(got)) != 1 || len(password) != 9 {
		t.Fatalf("got %q", got)
	}
	path := filepath.Join(dir, "new/db")
	if stored, err := os.ReadFile(path); string(stored) != password+" salt="+salt+"\n" {
		t.Errorf("the file holds %q, %v", stored, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestAFailedCommandSaysWhy(t *testing.T) {
	newProject(t, t.TempDir()).expect(map[string]string{
		"lookup('pipe', 'echo no $((6*7)) >&2; exit 3')": "error: exit status 3: no 42",
		"lookup('pipe', 'cat')":                          "",
	})
}

// The command's children hold a FIFO open, so its end shows that all of them are gone.
func TestCommandsLeaveNoProcessBehind(t *testing.T) {
	for command, cancelled := range map[string]bool{
		"sleep 600 >/dev/null 2>&1 &":               false,
		"trap '' TERM; sleep 600 & sleep 600; wait": true,
	} {
		p := newProject(t, t.TempDir())
		fifo := filepath.Join(p.dir, "fifo")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() {
			_, err := p.renderer(ctx, "command", "exec 3>fifo; "+command).Eval("lookup('pipe', command)", diag.Pos{})
			result <- err
		}()
		held, err := os.Open(fifo)
		if err != nil {
			t.Fatal(err)
		}
		if cancelled {
			cancel()
		}
		giveUp := time.AfterFunc(time.Minute, func() { held.Close() })
		if _, err := io.ReadAll(held); err != nil {
			t.Fatalf("%s: a process is left: %v", command, err)
		}
		if err := <-result; errors.Is(err, context.Canceled) != cancelled {
			t.Errorf("%s: got %v", command, err)
		}
		giveUp.Stop()
		held.Close()
		cancel()
	}
}

func TestURL(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/lines", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "a\r\nb%s\n", r.Header.Get("X-Key")) })
	routes.Handle("/moved", http.RedirectHandler("/lines", http.StatusFound))
	routes.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	routes.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); password == "pw" {
			fmt.Fprint(w, name)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	plain, secure := httptest.NewServer(routes), httptest.NewTLSServer(routes)
	defer plain.Close()
	defer secure.Close()
	p := newProject(t, t.TempDir())
	p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	p.write("netrc", "machine other login x password y\nmachine 127.0.0.1\n login filed\n password pw\n")
	t.Setenv("NETRC", filepath.Join(p.dir, "netrc"))
	p.expect(map[string]string{
		"query('url', http ~ '/lines')":                                                      "['a', 'b']",
		"lookup('url', http ~ '/lines', split_lines=false)":                                  "a\r\nb\n",
		"lookup('url', http ~ '/moved', headers={'X-Key': 1})":                               "a,b1",
		"lookup('url', http ~ '/moved', headers={'X-Key': 1}, unredirected_headers='x-key')": "a,b",
		"lookup('url', http ~ '/moved', follow_redirects='none')":                            "error: HTTP 302",
		"lookup('url', http ~ '/none')":                                                      "error: HTTP 404",
		"lookup('url', http ~ '/silent', timeout=0.05)":                                      "error: sent nothing for 50ms",
		"lookup('url', http ~ '/private', username='me', password='pw')":                     "me",
		"lookup('url', http ~ '/private')":                                                   "filed",
		"lookup('url', http ~ '/private', use_netrc=false)":                                  "error: HTTP 401",
		"lookup('url', http | replace('//', '//me:wrong@') ~ '/private')":                    "error: //me:xxxxx@",
		"lookup('url', https ~ '/lines')":                                                    "error: certificate",
		"lookup('url', https ~ '/lines', validate_certs=false)":                              "a,b",
		"lookup('url', https ~ '/lines', ca_path=playbook_dir ~ '/ca.pem')":                  "a,b",
	}, "http", plain.URL, "https", secure.URL)
}

func FuzzINI(f *testing.F) {
	f.Add("[DEFAULT]\na=%(b)s%%\n[s]\nb: 1\n  %(a)s\n# c\nflag\n")
	f.Fuzz(func(_ *testing.T, text string) {
		file := iniFile{pyini.Options{AllowNoValue: true, FirstSection: "first"}}
		section, _ := file.section(text, "a.ini", "s")
		for _, v := range section.All() {
			_, _ = file.interpolate(value.Str(v), section)
		}
	})
}
