package sshargs

import (
	"fmt"
	"testing"
)

func TestProxyOf(t *testing.T) {
	for arguments, want := range map[string]string{
		`-C -o ControlMaster=auto`:                                       "{ []}",
		`-o ProxyJump=me@gate:2222`:                                      "{ProxyJump gate [gate]}",
		`-oproxyjump=a,ssh://me@[fd00::1]:22`:                            "{ProxyJump a,fd00::1 [a fd00::1]}",
		`-A -o "ProxyJump gate"`:                                         "{ProxyJump gate [gate]}",
		`-qJgate -J other`:                                               "{ProxyJump gate [gate]}",
		`-o ProxyJump=none -J gate`:                                      "{ []}",
		`-i ./Jkey -o User=proxy`:                                        "{ []}",
		`-o ProxyCommand="ssh -W %h:%p -q -p 2222 me@gate"`:              "{ProxyCommand ssh gate [gate]}",
		`-o 'ProxyCommand=/usr/bin/ssh -J outer gate nc %h %p'`:          "{ProxyCommand ssh gate [outer gate]}",
		`-o ProxyCommand="sshpass -p hunter2 ssh -o A=b gate -W %h:%p"`:  "{ProxyCommand ssh gate [gate]}",
		`-o ProxyCommand="corkscrew proxy.example.com 80 %h %p hunter2"`: "{ProxyCommand corkscrew []}",
		`-o ProxyCommand="TOKEN=hunter2 tunnel %h"`:                      "{ProxyCommand []}",
	} {
		if got := fmt.Sprint(ProxyOf(arguments)); got != want {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
}
