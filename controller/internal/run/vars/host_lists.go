package vars

import (
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// hostList is a variable that is made when it is first read. Thousands of hosts may
// leave a play one by one, and few tasks ask who is left.
type hostList struct{ get func() value.Value }

func newHostList(names func() []string) *hostList {
	return &hostList{sync.OnceValue(func() value.Value { return value.Freeze(value.ListOf(names())) })}
}

// SetHosts says which hosts the play has matched. Until SetPresent, all count as present.
func (p *Play) SetHosts(all []string) {
	names := func() []string { return all }
	p.allHosts = newHostList(names)
	p.SetPresent(names, names)
}

// SetPresent says which hosts haven't failed, in the play and in its current batch.
// The functions may be called at any later time, and must give what holds now.
func (p *Play) SetPresent(inPlay, inBatch func() []string) {
	batch := newHostList(inBatch)
	p.hosts.Store(value.Freeze(value.DictOf(
		"ansible_play_hosts_all", p.allHosts, "ansible_play_hosts", newHostList(inPlay),
		"ansible_play_batch", batch, "play_hosts", batch,
	)))
}
