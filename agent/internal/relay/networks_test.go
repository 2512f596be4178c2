package relay

import (
	"net/netip"
	"strings"
	"testing"
)

func TestWhatANetworkAllows(t *testing.T) {
	for entry, addresses := range map[string]string{
		"10.0.0.0/8":           "10.1.2.3:7411 10.1.2.3:9000 [::ffff:10.1.2.3]:7411 !10.1.2.3:22 !11.0.0.1:7411",
		"10.0.0.5":             "10.0.0.5:7411 !10.0.0.6:7411",
		"10.0.0.0/8:7500":      "10.1.2.3:7500 !10.1.2.3:7411",
		"10.0.0.0/8:7500-7502": "10.1.2.3:7500 10.1.2.3:7502 !10.1.2.3:7503",
		"fd00::/8":             "[fd00::1]:7411 ![fe00::1]:7411 !10.0.0.1:7411",
		"fd00::/8:22":          "[fd00::1]:22 ![fd00::1]:7411",
		"[fd00::1]:22":         "[fd00::1]:22 ![fd00::2]:22",
		"0.0.0.0/0":            "192.0.2.1:7411 !0.0.0.0:7411",
	} {
		networks, err := ParseNetworks([]string{entry}, 9000)
		if err != nil {
			t.Fatal(err)
		}
		for address := range strings.FieldsSeq(addresses) {
			address, forbidden := strings.CutPrefix(address, "!")
			if networks.Allows(netip.MustParseAddrPort(address)) == forbidden {
				t.Errorf("%s: %s is allowed: %v", entry, address, forbidden)
			}
		}
	}
	for _, bad := range []string{"", "*", "web1", "10.0.0.0/33", "10.0.0.0/8:", "10.0.0.0/8:0", "10.0.0.0/8:9-8", "10.0.0.1:70000", "fd00::1:1-2"} {
		if _, err := ParseNetworks([]string{bad}, 9000); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
