package strategy

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/run/vars"
)

// move is a host's leaving of ansible_play_hosts, or its return.
type move struct {
	host string
	gone bool
}

// moves is a play's, in order. It only grows, so a copy of the slice is the state of one moment.
type moves []move

// present returns those of hosts that have not left.
func (m moves) present(hosts []string) []string {
	gone := map[string]bool{}
	for _, move := range m {
		gone[move.host] = move.gone
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return gone[host] })
}

// noteMove records that a host has left or come back. Tasks see it after the next publishHosts.
func (p *play) noteMove(host string, gone bool) {
	p.moves = append(p.moves, move{host, gone})
	p.hostsChanged = true
}

// publishStart gives ansible_play_hosts and its kin their values for the play's own keywords.
func (p *play) publishStart() {
	for _, name := range p.hosts {
		if p.record(name).out() {
			p.noteMove(name, true)
		}
	}
	p.vars.SetHosts(p.hosts)
	p.vars.SetPresent(p.presentHosts(), vars.NewHostList(func() []string { return p.hosts }))
}

// presentHosts is one list for as long as no host moves, however many batches read it.
func (p *play) presentHosts() *vars.HostList {
	if soFar := p.moves; p.present == nil || p.presentMoves != len(soFar) {
		p.present = vars.NewHostList(func() []string { return soFar.present(p.hosts) })
		p.presentMoves = len(soFar)
	}
	return p.present
}

// publishHosts brings them up to date.
func (b *batch) publishHosts() {
	b.hostsChanged = false
	inBatch := b.moves[b.firstMove:]
	b.vars.SetPresent(b.presentHosts(), vars.NewHostList(func() []string { return inBatch.present(b.names) }))
}

// readmitEnded lets the hosts that have only been ended count again after their batch.
func (b *batch) readmitEnded() {
	for _, h := range b.hosts {
		if h.gone() && !h.record.out() {
			b.noteMove(h.Name, false)
		}
	}
}
