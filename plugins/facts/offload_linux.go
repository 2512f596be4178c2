package facts

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/plugins/sdk"
)

// offloadGroups are ethtool's older names for the kernel's features. One that covers a single feature replaces its name.
var offloadGroups = [][2]string{
	{"rx_checksumming", "rx_checksum"}, {"tx_checksumming", "tx_checksum_*"}, {"scatter_gather", "tx_scatter_gather*"},
	{"tcp_segmentation_offload", "tx_tcp*_segmentation"}, {"udp_fragmentation_offload", "tx_udp_fragmentation"},
	{"generic_segmentation_offload", "tx_generic_segmentation"}, {"generic_receive_offload", "rx_gro"},
	{"large_receive_offload", "rx_lro"}, {"rx_vlan_offload", "rx_vlan_hw_parse"}, {"tx_vlan_offload", "tx_vlan_hw_insert"},
	{"ntuple_filters", "rx_ntuple_filter"}, {"receive_hashing", "rx_hashing"},
}

const (
	// The kernel describes 32 features in a block of four words: available, requested, active and never changed.
	featureBlocks = 8
	blockSize     = 16
	nameSize      = 32
	featureNames  = 4 // ETH_SS_FEATURES
)

// offloads asks the kernel what ethtool would print, which spares two programs for each interface.
type offloads struct {
	socket int
	// names are those of the features, which all interfaces share, and groups the members of each of offloadGroups.
	names  []string
	groups [][]int
}

// addOffloads gives the links the facts that Ansible has only where ethtool is installed.
func (h *host) addOffloads(links []*link) {
	if _, err := h.task.LookPath("ethtool"); err != nil || len(links) == 0 {
		return
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(socket)
	o := &offloads{socket: socket}
	o.readNames(links[0].name)
	for _, l := range links {
		if blocks, err := o.ask(l.name, featureBlocks*blockSize, unix.ETHTOOL_GFEATURES, featureBlocks); err == nil {
			l.facts.Set("features", o.features(blocks[8:]))
		}
		clock, err := unix.IoctlGetEthtoolTsInfo(socket, l.name)
		if err != nil {
			continue
		}
		// Ansible finds neither list in what ethtool has printed since version 5.8.
		l.facts.Update(sdk.NewValues("timestamping", []string{}, "hw_timestamp_filters", []string{}))
		if clock.Phc_index >= 0 {
			l.facts.Set("phc_index", int(clock.Phc_index))
		}
	}
}

// ask sends the words of an ethtool command, and returns them with the room that follows, as the kernel left both.
func (o *offloads) ask(name string, room int, words ...uint32) ([]byte, error) {
	message, _ := binary.Append(nil, binary.NativeEndian, words)
	message = append(message, make([]byte, room)...)
	request := struct {
		name [unix.IFNAMSIZ]byte
		data *byte
		_    [16]byte
	}{data: &message[0]}
	copy(request.name[:], name)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(o.socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request)))
	if errno != 0 {
		return nil, errno
	}
	return message, nil
}

func (o *offloads) readNames(anyLink string) {
	o.groups = make([][]int, len(offloadGroups))
	reply, err := o.ask(anyLink, featureBlocks*32*nameSize, unix.ETHTOOL_GSTRINGS, featureNames, 0)
	if err != nil {
		return
	}
	for padded := range slices.Chunk(reply[12:][:word(reply[8:])*nameSize], nameSize) {
		name := strings.ReplaceAll(unix.ByteSliceToString(padded), "-", "_")
		for i, group := range offloadGroups {
			if matches, _ := path.Match(group[1], name); matches {
				o.groups[i] = append(o.groups[i], len(o.names))
			}
		}
		o.names = append(o.names, name)
	}
}

func (o *offloads) features(blocks []byte) sdk.Values {
	const available, requested, active, neverChanged = 0, 1, 2, 3
	has := func(feature, field int) bool { return word(blocks[feature/32*blockSize+4*field:])>>(feature%32)&1 == 1 }
	onOff := map[bool]string{true: "on", false: "off"}
	names := slices.Clone(o.names)
	var features sdk.Values
	for i, members := range o.groups {
		if len(members) == 1 {
			names[members[0]] = offloadGroups[i][0]
		} else if len(members) > 1 {
			features.Set(offloadGroups[i][0], onOff[slices.ContainsFunc(members, func(f int) bool { return has(f, active) })])
		}
	}
	for f, name := range names {
		state := onOff[has(f, active)]
		if !has(f, available) || has(f, neverChanged) {
			state += " [fixed]"
		} else if has(f, requested) != has(f, active) {
			state += fmt.Sprintf(" [requested %s]", onOff[has(f, requested)])
		}
		if name != "" {
			features.Set(name, state)
		}
	}
	return features
}
