package safefile

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// CreatedPerm returns the permissions of a file that a program creates in dir.
// Where dir has a default ACL, that takes the place of the umask.
func CreatedPerm(dir string, umask uint32) uint32 {
	// An ACL is a version and then entries, each of a 16-bit tag, 16 bits of permissions and a 32-bit id.
	const headerSize, entrySize = 4, 8
	const owner, group, mask, other = 0x01, 0x04, 0x10, 0x20
	acl, err := Attribute(dir+"/.", "system.posix_acl_default")
	if err != nil || len(acl) <= headerSize {
		return 0o666 &^ umask
	}
	perms := map[uint16]uint32{}
	for entry := acl[headerSize:]; len(entry) >= entrySize; entry = entry[entrySize:] {
		perms[binary.LittleEndian.Uint16(entry)] = uint32(binary.LittleEndian.Uint16(entry[2:]))
	}
	if masked, ok := perms[mask]; ok {
		perms[group] = masked
	}
	return (perms[owner]<<6 | perms[group]<<3 | perms[other]) & 0o666
}

// AsMovedFrom makes the file like one that was written in dir and then moved. Within one filesystem,
// such a file gets nothing from the default ACL of its new directory.
func (s *Staged) AsMovedFrom(dir string) error {
	if size, _ := unix.Fgetxattr(s.fd, aclAttribute, nil); size <= 0 {
		return nil
	}
	to, err := os.Stat(Dir(s.dest))
	if err != nil {
		return err
	}
	if from, err := os.Stat(dir); err == nil && Stat(from).Device != Stat(to).Device {
		return nil
	}
	return pathError("remove the ACL of", s.dest, unix.Fremovexattr(s.fd, aclAttribute))
}
