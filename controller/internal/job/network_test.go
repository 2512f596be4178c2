package job

import (
	"net/netip"
	"testing"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestOnlyLocalAddressesNeedAGrant(t *testing.T) {
	agents := []*controllerv1.Host{{Address: "127.0.0.2", Port: 9000}}
	policy, err := newNetworkPolicy([]string{"127.0.0.1:8200", "169.254.8.0/24", "fe80::8"}, agents, nil)
	if err != nil {
		t.Fatal(err)
	}
	for to, want := range map[string]bool{
		"192.0.2.1:80": true, "[2001:db8::1]:80": true, "127.0.0.53:53": true, "127.0.0.2:9000": true,
		"127.0.0.1:8200": true, "[::ffff:127.0.0.1]:8200": true, "169.254.8.9:80": true, "[fe80::8]:80": true,

		"127.0.0.1:8201": false, "127.0.0.1:9000": false, "127.9.9.9:80": false, "0.0.0.0:8200": false, "[::]:80": false,
		"[::1]:8200": false, "169.254.7.7:80": false, "[::ffff:169.254.7.7]:80": false, "[fe80::9]:80": false,
	} {
		if policy.allows(netip.MustParseAddrPort(to)) != want {
			t.Errorf("%s should be allowed: %t", to, want)
		}
	}
}
