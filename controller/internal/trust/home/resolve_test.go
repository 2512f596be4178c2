package home

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

func TestWhichWayAHostIsReached(t *testing.T) {
	t.Setenv(ServerEnvVar, "")
	hosts := []Host{
		{Name: "gate", Address: "192.0.2.1"}, {Name: "inner", Via: "gate"}, {Name: "db", Via: "inner"},
		{Name: "web"}, {Name: "nat", Server: "drover.test"}, {Name: "a", Via: "b"}, {Name: "b", Via: "a"},
	}
	for i := range maxRelays + 1 {
		hosts = append(hosts, Host{Name: fmt.Sprint("n", i), Via: fmt.Sprint("n", i+1)})
	}
	h := InMemory(hosts, false, nil)
	named := func(name string) *remote.Target { return &remote.Target{Name: name} }
	for _, c := range []struct {
		target remote.Target
		want   string
	}{
		{remote.Target{Name: "db"}, "db inner gate"},
		{remote.Target{Name: "db", Direct: true}, "db"},
		{remote.Target{Name: "db", Via: named("nat")}, "db nat drover.test"},
		{remote.Target{Name: "db", Via: named("web"), SSHProxy: "J"}, "db inner gate"},
		{remote.Target{Name: "nat", Via: named("gate"), SSHProxy: "J"}, "nat drover.test"},
		{remote.Target{Name: "web", Via: named("192.0.2.1"), SSHProxy: "J"}, "web gate"},
		{remote.Target{Name: "gate", Via: named("192.0.2.1"), SSHProxy: "J"}, "gate"},
		{remote.Target{Name: "web", Via: named("stranger"), SSHProxy: "J"}, "web J"},
		{remote.Target{Name: "web", Via: &remote.Target{Name: "gate", Via: named("stranger"), SSHProxy: "J"}, SSHProxy: "J"}, "web J"},
		{remote.Target{Name: "web", Via: named("a")}, "the relays go in a circle: web via a via b via a"},
		{remote.Target{Name: "n1"}, "n1 n2 n3 n4 n5 n6 n7 n8 n9"},
		{remote.Target{Name: "n0"}, "the chain is over the limit of 8 relays"},
	} {
		at, err := h.Resolve(c.target)
		if err != nil {
			if !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%+v: got %v, want %s", c.target, err, c.want)
			}
			continue
		}
		var way []string
		for hop := &at; hop != nil; hop = hop.Via {
			way = append(way, hop.Names[0], hop.UnusedProxy)
			if hop.DialsOut != nil {
				way = append(way, hop.DialsOut.Server)
			}
		}
		if got := strings.Join(strings.Fields(strings.Join(way, " ")), " "); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.target, got, c.want)
		}
	}
}
