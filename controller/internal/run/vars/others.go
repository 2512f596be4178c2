package vars

import (
	"cmp"
	"sync"
)

// OfHost gives another host's variables, as hostvars has them.
func (s *Scope) OfHost(name string) (*Scope, error) {
	return s.store.HostScope(s.store.Host(name), s.dir)
}

// addressBook has the inventory's hosts by their names and their ansible_host, as of one version of it.
type addressBook struct {
	mu      sync.Mutex
	version int
	names   map[string]string
}

// HostAt names the inventory's host that has that name, or else that ansible_host written out.
// If there is none, or several, it gives the address back.
func (s *Scope) HostAt(address string) string {
	inventory, book := s.store.Inventory, &s.store.addresses
	book.mu.Lock()
	defer book.mu.Unlock()
	if version := inventory.Version(); book.names == nil || book.version != version {
		book.version = version
		book.names = s.hostsByAddress()
	}
	return cmp.Or(book.names[address], address)
}

func (s *Scope) hostsByAddress() map[string]string {
	names := map[string]string{}
	for _, host := range s.store.Inventory.Hosts() {
		scope, err := s.OfHost(host.Name)
		if err != nil {
			continue // The host's own tasks report it.
		}
		address, _ := scope.Literal("ansible_host")
		if _, shared := names[address]; shared {
			names[address] = ""
		} else {
			names[address] = host.Name
		}
	}
	for _, host := range s.store.Inventory.Hosts() {
		names[host.Name] = host.Name
	}
	return names
}
