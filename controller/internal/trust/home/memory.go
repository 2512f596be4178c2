package home

import "github.com/drover-project/drover/internal/identity"

// InMemory makes a home that has no folder, for a server's job. It can only be read.
func InMemory(hosts []Host, lab bool, self *identity.Store) *Home {
	h := &Home{state: state{Version: formatVersion, Lab: lab, Hosts: hosts}}
	h.identity = func() (*identity.Store, error) { return self, nil }
	h.reindex()
	return h
}

// As gives the home's hosts under other credentials.
func (h *Home) As(self *identity.Store) *Home { return InMemory(h.state.Hosts, h.IsLab(), self) }
