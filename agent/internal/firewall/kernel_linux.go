package firewall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// kernel is the rules of this network namespace, in nftables and in iptables-legacy.
type kernel struct {
	nft *netlink // Nil if the kernel has no nftables.
	// legacyNames holds each family's list of tables open, once the kernel has one.
	legacyNames [len(legacyFamilies)]*os.File
}

// OpenKernel gives the running rules. It fails if this process may not read them.
func OpenKernel() (Rules, error) {
	k := &kernel{}
	k.nft, _ = openNetlink(4096)
	_, err := k.generation()
	if err != nil {
		k.nft.close()
		k.nft = nil
	}
	if errors.Is(err, unix.EPERM) {
		return nil, err
	}
	return k, nil
}

// generation counts the changes to nftables.
func (k *kernel) generation() (uint32, error) {
	if k.nft == nil {
		return 0, nil
	}
	answer, err := k.nft.ask(message{kind: unix.NFT_MSG_GETGEN}.appendTo(nil, 0))
	if err != nil || len(answer) == 0 {
		return 0, err
	}
	return answer[0].number(unix.NFTA_GEN_ID), nil
}

func (k *kernel) Mark() (uint64, error) {
	generation, err := k.generation()
	if err != nil {
		return 0, err
	}
	legacy, err := k.readLegacy()
	mark := uint64(generation)
	for _, table := range legacy {
		mark += xxhash.Sum64(table.entries)
	}
	return mark, err
}

// ruleset is all the rules at one time.
type ruleset struct {
	*kernel
	tables nftTables
	legacy []legacyTable
}

func (k *kernel) Save() (Saved, error) {
	saved, err := k.read()
	if err != nil {
		return nil, err
	}
	return saved, nil
}

// read tries again if the rules change under it.
func (k *kernel) read() (r *ruleset, err error) {
	for range 5 {
		r, err = k.readOnce()
		if !errors.Is(err, errInterrupted) && !errors.Is(err, unix.ENOENT) {
			break
		}
	}
	return r, err
}

func (k *kernel) readOnce() (r *ruleset, err error) {
	r = &ruleset{kernel: k}
	r.legacy, err = k.readLegacy()
	if err != nil || k.nft == nil {
		return r, err
	}
	n, err := openNetlink(dumpBuffer)
	if err != nil {
		return nil, err
	}
	defer n.close()
	before, _ := k.generation()
	r.tables, err = readNftables(n)
	if after, _ := k.generation(); after != before {
		return nil, errInterrupted
	}
	return r, err
}

var firewalldTable = tableName{unix.NFPROTO_INET, "firewalld"}

func (r *ruleset) Restore(way Way) (note string, err error) {
	running, err := r.read()
	// firewalld may own its table, and would later delete rules by numbers that no longer fit.
	if err == nil && running.tables[firewalldTable] != nil && !running.tables[firewalldTable].equal(r.tables[firewalldTable]) {
		note = stopFirewalld()
		running, err = r.read()
	}
	if err != nil {
		return note, err
	}
	err = restoreLegacy(r.legacy, running.legacy)
	if r.nft == nil {
		return note, err
	}
	n, openErr := openNetlink(dumpBuffer)
	if openErr != nil {
		return note, errors.Join(err, openErr)
	}
	defer n.close()
	return note, errors.Join(err, r.tables.restore(n, running.tables, way))
}
func stopFirewalld() (note string) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := exec.CommandContext(ctx, "systemctl", "stop", "firewalld").Run(); err != nil {
		return fmt.Sprintf("firewalld could not be stopped (%v), so reload it once the port is allowed", err)
	}
	return "firewalld was stopped for this; start it again once the port is allowed"
}
