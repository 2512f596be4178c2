package home

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

func TestResolve(t *testing.T) {
	fleet := &Home{state: state{Hosts: []Host{{Name: "web1", Address: "192.0.2.1", Port: 7000}, {Name: "db.example", Address: "", Port: 7411}}}}
	lab := &Home{state: state{Lab: true, Hosts: []Host{{Name: "web1", Address: "127.0.0.1", Port: 7000}}}}
	fleet.reindex()
	lab.reindex()
	for _, c := range []struct {
		home   *Home
		target remote.Target
		want   string
	}{
		{fleet, remote.Target{Name: "web1"}, "192.0.2.1:7000 web1"},
		{fleet, remote.Target{Name: "new"}, "new:7411 new"},
		{fleet, remote.Target{Name: "web1", Address: "::1", Alias: "::1", Port: 9}, "[::1]:9 web1 ::1"},
		{fleet, remote.Target{Name: "db", Address: "db.example", Alias: "db.example"}, "db.example:7411 db db.example"},
		{fleet, remote.Target{Name: "rendered", Address: "web1"}, "192.0.2.1:7000 rendered"},
		{fleet, remote.Target{Name: "front", AgentName: "web1"}, "192.0.2.1:7000 web1"},
		{lab, remote.Target{Name: "web1", Address: "192.0.2.9", Alias: "192.0.2.9"}, "127.0.0.1:7000 web1 192.0.2.9"},
		{lab, remote.Target{Name: "web1", Port: 9}, "127.0.0.1:9 web1"},
		{lab, remote.Target{Name: "production", Address: "192.0.2.9"}, `this lab has no host "production"`},
	} {
		at, err := c.home.Resolve(c.target)
		got := at.Address + " " + strings.Join(at.Names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %q, want %q", c.target, got, c.want)
		}
	}
}

func TestAt(t *testing.T) {
	for address, want := range map[string]string{
		"": "old 7000", "a": "a 7000", "a:1": "a 1", ":1": "old 1", "::1": "::1 7000", "[::1]": "::1 7000", "[::1]:1": "::1 1",
		"a:0": "", "a:70000": "", "a:": "", "https://a": "", "a b": "", "a:b:c": "",
	} {
		got := ""
		if host, err := (Host{Address: "old", Port: 7000}).At(Location{Address: address}); err == nil {
			got = fmt.Sprint(host.Address, " ", host.Port)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}

func TestEnrolmentsAtOnceAreAllKept(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() {
			h, err := Open(dir)
			if err == nil {
				err = h.Remember(Host{Name: fmt.Sprint("h", i)})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if h, err := Open(dir); err != nil || len(h.Hosts()) != 20 {
		t.Errorf("got %v, %v", h.Hosts(), err)
	}
}
