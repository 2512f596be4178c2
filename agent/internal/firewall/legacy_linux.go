package firewall

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Socket options and layouts of linux/netfilter_ipv4/ip_tables.h, and its twin for IPv6, on 64-bit machines.
const (
	getInfo    = 64
	getEntries = 65
	setReplace = 64

	hooks        = 5
	entriesStart = 40 // In struct ipt_get_entries.
	counterSize  = 16
	// A chain's policy is an entry with a standard target, whose verdict follows the target's header.
	targetHeader  = 32
	verdictAccept = 0xfffffffe
)

// legacyFamily is iptables-legacy for one version of IP.
type legacyFamily struct {
	names         string
	domain, level int
	// nextOffset is where an entry says how long it is, and entrySize where its counters end.
	nextOffset, entrySize int
}

var legacyFamilies = [...]legacyFamily{
	{"/proc/thread-self/net/ip_tables_names", unix.AF_INET, unix.SOL_IP, 90, 112},
	{"/proc/thread-self/net/ip6_tables_names", unix.AF_INET6, unix.SOL_IPV6, 142, 168},
}

// legacyInfo is struct ipt_getinfo.
type legacyInfo struct {
	Name             [32]byte
	ValidHooks       uint32
	Starts, Policies [hooks]uint32
	Count, Size      uint32
}

// legacyReplace is struct ipt_replace.
type legacyReplace struct {
	Name                    [32]byte
	ValidHooks, Count, Size uint32
	Starts, Policies        [hooks]uint32
	OldCount                uint32
	OldCounters             uint64
}

// legacyTable is a table as the kernel gives and takes it, with its counters at zero.
type legacyTable struct {
	legacyFamily
	info    legacyInfo
	entries []byte
}

// readLegacy lists the tables that are in use. Asking for any other would bring it into use.
func (k *kernel) readLegacy() (tables []legacyTable, err error) {
	for i, family := range legacyFamilies {
		if k.legacyNames[i] == nil {
			k.legacyNames[i], err = os.Open(family.names)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		var names [256]byte // There are five tables.
		size, err := k.legacyNames[i].ReadAt(names[:], 0)
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
		for name := range strings.FieldsSeq(string(names[:size])) {
			table := legacyTable{legacyFamily: family}
			copy(table.info.Name[:], name)
			if err := table.read(); err != nil {
				return nil, err
			}
			tables = append(tables, table)
		}
	}
	return tables, nil
}

func (f legacyFamily) get(option int, buffer []byte) error {
	fd, err := unix.Socket(f.domain, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	size := uint32(len(buffer))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(f.level), uintptr(option),
		uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&size)), 0)
	switch errno {
	case 0:
		return nil
	case unix.EAGAIN:
		return errInterrupted
	}
	return errno
}

func (t *legacyTable) read() error {
	buffer, _ := binary.Append(nil, binary.NativeEndian, t.info) // Its size is fixed.
	if err := t.get(getInfo, buffer); err != nil {
		return err
	}
	_, _ = binary.Decode(buffer, binary.NativeEndian, &t.info)
	buffer = make([]byte, entriesStart+t.info.Size)
	copy(buffer, t.info.Name[:])
	binary.NativeEndian.PutUint32(buffer[len(t.info.Name):], t.info.Size)
	if err := t.get(getEntries, buffer); err != nil {
		return err
	}
	t.entries = buffer[entriesStart:]
	for at := 0; at < len(t.entries); at += len(t.entry(at)) {
		clear(t.entries[at+t.entrySize-counterSize : at+t.entrySize])
	}
	return nil
}

func (t *legacyTable) entry(at int) []byte {
	return t.entries[at : at+int(binary.NativeEndian.Uint16(t.entries[at+t.nextOffset:]))]
}

// emptied is the table as it was before its first use: no rules, and policies that accept.
func (t *legacyTable) emptied() legacyTable {
	empty := legacyTable{legacyFamily: t.legacyFamily, info: t.info}
	empty.info.Count = 1
	for hook := range hooks {
		if t.info.ValidHooks&(1<<hook) == 0 {
			continue
		}
		at := len(empty.entries)
		empty.info.Starts[hook] = uint32(at)
		empty.info.Policies[hook] = uint32(at)
		empty.info.Count++
		empty.entries = append(empty.entries, t.entry(int(t.info.Policies[hook]))...)
		binary.NativeEndian.PutUint32(empty.entries[at+t.entrySize+targetHeader:], verdictAccept)
	}
	var end []byte // The last entry marks the table's end.
	for at := 0; at < len(t.entries); at += len(end) {
		end = t.entry(at)
	}
	empty.entries = append(empty.entries, end...)
	empty.info.Size = uint32(len(empty.entries))
	return empty
}

// replace puts another table in the place of t, which is running.
func (t *legacyTable) replace(with legacyTable) error {
	fd, err := unix.Socket(t.domain, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	counters := make([]byte, t.info.Count*counterSize) // The kernel insists on handing back the old ones.
	var pinner runtime.Pinner
	pinner.Pin(&counters[0])
	defer pinner.Unpin()
	request, _ := binary.Append(nil, binary.NativeEndian, legacyReplace{
		Name: with.info.Name, ValidHooks: with.info.ValidHooks, Count: with.info.Count, Size: with.info.Size,
		Starts: with.info.Starts, Policies: with.info.Policies,
		OldCount: t.info.Count, OldCounters: uint64(uintptr(unsafe.Pointer(&counters[0]))),
	})
	return unix.SetsockoptString(fd, t.level, setReplace, string(append(request, with.entries...)))
}

func restoreLegacy(saved, running []legacyTable) (err error) {
	for _, table := range running {
		wanted := table.emptied()
		for _, old := range saved {
			if old.domain == table.domain && old.info.Name == table.info.Name {
				wanted = old
			}
		}
		if bytes.Equal(wanted.entries, table.entries) {
			continue
		}
		if problem := table.replace(wanted); problem != nil {
			err = errors.Join(err, fmt.Errorf("the legacy table %s: %w", unix.ByteSliceToString(table.info.Name[:]), problem))
		}
	}
	return err
}
