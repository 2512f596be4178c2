//go:build fleet

package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
	"github.com/drover-project/drover/tests/proc"
)

// order is a request to the test's cloud.
type order struct {
	Name     string
	UserData string `json:"user_data"`
	address  chan string
}

// serveCloud offers the release's tarball, passes on orders for machines, and writes cloud.yml.
func serveCloud(t *testing.T, n *bootroot.Network) <-chan order {
	orders := make(chan order)
	tarball := released(t, "*.tar.gz")
	routes := http.NewServeMux()
	routes.HandleFunc("GET /drover.tar.gz", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, tarball) })
	routes.HandleFunc("POST /machines", func(w http.ResponseWriter, r *http.Request) {
		o := order{address: make(chan string)}
		if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		orders <- o
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"address": %q}`, <-o.address)
	})
	listener := n.Listen()
	go func() { _ = http.Serve(listener, routes) }() // It ends with the listener.
	n.WriteFile("new-machine/cloud.yml", fmt.Sprintf("cloud_url: http://%s\ntarball_url: http://%[1]s/drover.tar.gz\ntarball_sha256: '%s'\n",
		listener.Addr(), n.Run("sha256sum <"+tarball+" | cut -c-64")))
	return orders
}

func TestNewMachines(t *testing.T) {
	t.Parallel()
	n := bootroot.NewNetwork(t)
	n.Run("drover init; cp -R " + filepath.Join(testkit.Root(t), "examples/new-machine") + " .")
	orders := serveCloud(t, n)
	create := func(name, flags string) *bootroot.Host {
		ended := make(chan string, 1)
		go func() {
			out, err := n.Try("cd new-machine; drover play site.yml -e @cloud.yml -e machine=" + name + flags)
			ended <- fmt.Sprint(out, "\nerror: ", err)
		}()
		var o order
		select {
		case o = <-orders:
		case out := <-ended:
			t.Fatal(out)
		}
		h := n.Boot(o.Name, bootroot.Options{Packages: []string{"curl"}})
		o.address <- h.Address
		h.WriteFile("/run/user-data", []byte(o.UserData), 0o700)
		h.Run("/run/user-data")
		matches(t, <-ended, name+` +: ok=\d+ +changed=[1-9]`, `^error: <nil>`)
		matches(t, h.Run("cat /etc/motd"), "^"+name+" runs Debian")
		return h
	}

	h := create("web1", "")
	matches(t, n.Run("drover run --enrolled web1 -m ping"), `pong`)
	t.Log("the key in the user data is of no more use")
	h.Run("sed -n '/^cat >enrolment.pem/,/^END/p' /run/user-data >/run/steal; cd /run; sh steal; systemctl stop drover-agent; rm -r /etc/drover/identity")
	h.Run("drover-agent enroll /run/enrolment.pem; systemctl start drover-agent")
	fails(t, `revoked`)(n.Try("drover run --enrolled web1 -m ping"))

	proc.Start(t, n.Command("drover", "serve")).Await("serving")
	create("web2", ` --server 127.0.0.1 -e join_server=`+bootroot.ControllerAddress+` -e "join_token=$(drover token web2)"`)
	matches(t, n.Run("drover run --enrolled web2 -m ping --server 127.0.0.1"), `pong`)
}
