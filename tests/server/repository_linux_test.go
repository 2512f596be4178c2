package server

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// gitHost is a repository that is served on loopback.
type gitHost struct {
	proc.Dir
	url string
	// down makes it refuse every call, and token, if set, those that lack it.
	down  atomic.Bool
	token atomic.Pointer[string]
}

func newGitHost(t testing.TB, files ...string) *gitHost {
	t.Helper()
	git := testkit.NeedProgram(t, "git")
	g := &gitHost{Dir: proc.NewDir(t)}
	g.Run(0, "git init -q -b main")
	g.push(files...)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + g.Path, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch token := g.token.Load(); {
		case g.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case token != nil && password != *token:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL + "/.git"
	return g
}

// push commits files, and gives the commit as messages name it.
func (g *gitHost) push(files ...string) string {
	g.Write(files...)
	g.Run(0, "git add -A && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m change")
	return strings.TrimSpace(g.Run(0, "git rev-parse HEAD"))[:12]
}

// project is an entry for the list of projects. more has further keys, each after a comma.
func (g *gitHost) project(name, more string) string {
	return `  - {name: ` + name + `, git: "` + g.url + `", branch: main, hosts: ["h*"], users: ["*"]` + more + "}\n"
}
