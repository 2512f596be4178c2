package vars

import (
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// HostList is a variable that is made when it is first read. Thousands of hosts may
// leave a play one by one, and few tasks ask who is left.
type HostList struct{ get func() value.Value }

// NewHostList takes a function that may be called at any later time, and must give what holds now.
func NewHostList(names func() []string) *HostList {
	return &HostList{sync.OnceValue(func() value.Value { return value.Freeze(value.ListOf(names())) })}
}

// SetHosts says which hosts the play has matched. Until SetPresent, all count as present.
func (p *Play) SetHosts(all []string) {
	p.allHosts = NewHostList(func() []string { return all })
	p.SetPresent(p.allHosts, p.allHosts)
}

// SetPresent says which hosts haven't failed, in the play and in its current batch.
func (p *Play) SetPresent(inPlay, inBatch *HostList) {
	p.hosts.Store(value.Freeze(value.DictOf(
		"ansible_play_hosts_all", p.allHosts, "ansible_play_hosts", inPlay,
		"ansible_play_batch", inBatch, "play_hosts", inBatch,
	)))
}
