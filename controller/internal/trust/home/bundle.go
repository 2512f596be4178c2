package home

import (
	"encoding/json"
	"encoding/pem"
	"fmt"

	"github.com/drover-project/drover/internal/identity"
)

const blockHosts = "DROVER KNOWN HOSTS"

// EncodeHosts gives hosts as a PEM block, to travel with a controller's credentials.
func EncodeHosts(hosts []Host) ([]byte, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(hosts)
	return pem.EncodeToMemory(&pem.Block{Type: blockHosts, Bytes: text}), err
}

// ParseHosts reads the hosts in a bundle, if it has any.
func ParseHosts(bundle []byte) ([]Host, error) {
	blocks, err := identity.Blocks(bundle)
	if err != nil {
		return nil, err
	}
	var hosts []Host
	for _, block := range blocks {
		if block.Type == blockHosts {
			if err := json.Unmarshal(block.Bytes, &hosts); err != nil {
				return nil, fmt.Errorf("bad %s: %w", blockHosts, err)
			}
		}
	}
	return hosts, nil
}
