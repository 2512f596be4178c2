package filetree

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// Attributes are a file's extended attributes by name, among which Linux keeps its ACLs.
type Attributes map[string]string

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

// An ACL is a version and then entries, each of a 16-bit tag, 16 bits of permissions and a 32-bit id.
const (
	aclHeaderSize = 4
	aclEntrySize  = 8

	tagOwner = 0x01
	tagUser  = 0x02
	tagGroup = 0x08
	tagMask  = 0x10
	tagOther = 0x20
)

func isACL(name string) bool { return name == accessACL || name == defaultACL }

func (a Attributes) names() []string {
	if len(a) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(a))
}

// differ reports whether the ACLs, or else the other attributes, are not those of b.
func (a Attributes) differ(b Attributes, acls bool) bool {
	return slices.ContainsFunc(append(a.names(), b.names()...), func(name string) bool {
		ours, inA := a[name]
		theirs, inB := b[name]
		return isACL(name) == acls && (inA != inB || ours != theirs)
	})
}

// forReceiver returns the attributes with other ids in their ACLs, and with the mode that chmod would put there.
func (a Attributes) forReceiver(perm uint32, user, group func(id int) int) Attributes {
	changed := maps.Clone(a)
	for name, value := range a {
		if !isACL(name) {
			continue
		}
		acl := []byte(value)
		for at := aclHeaderSize; at+aclEntrySize <= len(acl); at += aclEntrySize {
			tag, id := binary.LittleEndian.Uint16(acl[at:]), int(binary.LittleEndian.Uint32(acl[at+4:]))
			shift, inMode := map[uint16]int{tagOwner: 6, tagMask: 3, tagOther: 0}[tag]
			switch {
			case tag == tagUser:
				binary.LittleEndian.PutUint32(acl[at+4:], uint32(user(id)))
			case tag == tagGroup:
				binary.LittleEndian.PutUint32(acl[at+4:], uint32(group(id)))
			case inMode && name == accessACL:
				binary.LittleEndian.PutUint16(acl[at+2:], uint16(perm>>shift&7))
			}
		}
		changed[name] = string(acl)
	}
	return changed
}

// keeps reports whether an attribute is mirrored. As for rsync, only root has more than those of users.
func (o *Options) keeps(name string) bool {
	if strings.HasPrefix(name, "system.") {
		return o.ACLs && isACL(name)
	}
	return o.Attributes && (strings.HasPrefix(name, "user.") || os.Geteuid() == 0)
}

// attributesOf reads those that are mirrored of path itself.
func (o *Options) attributesOf(path string) (Attributes, error) {
	if !o.ACLs && !o.Attributes {
		return nil, nil //nolint:nilnil // None is asked for.
	}
	names, err := safefile.AttributeNames(path)
	if err != nil {
		return nil, &fs.PathError{Op: "list the extended attributes of", Path: path, Err: err}
	}
	found := Attributes{}
	for _, name := range names {
		if !o.keeps(name) {
			continue
		}
		value, err := safefile.Attribute(path, name)
		if err != nil {
			return nil, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
		found[name] = string(value)
	}
	return found, nil
}

func (o *Options) readAttributes(m *Manifest) (err error) {
	if !o.ACLs && !o.Attributes {
		return nil
	}
	for _, e := range m.Entries {
		origin := e.Origin
		if e.Kind != Link { // It may have been reached through one.
			if origin, err = safefile.RealPath(origin); err != nil {
				return err
			}
		}
		if e.Attributes, err = o.attributesOf(origin); err != nil {
			return err
		}
	}
	return nil
}

// planAttributes works out those that the step's file is to have here, and how they differ from what it has.
func (p *planner) planAttributes(s *step) error {
	s.attributes = s.Attributes.forReceiver(s.Perm, p.aclUsers, p.aclGroups)
	maps.DeleteFunc(s.attributes, func(name, _ string) bool { return !p.options.keeps(name) })
	if s.old == nil {
		return nil
	}
	old, err := p.options.attributesOf(s.dest)
	if s.attributes[safefile.LabelAttribute] == "" {
		delete(old, safefile.LabelAttribute) // It can't be removed.
	}
	s.otherACLs = s.attributes.differ(old, true)
	s.otherAttributes = s.attributes.differ(old, false)
	return err
}

// setAttributes gives path those of the step and no others. It comes after the owner and mode, which clear some.
func (m *Mirror) setAttributes(s *step, path string) error {
	now, err := m.options.attributesOf(path)
	if err != nil || maps.Equal(now, s.attributes) {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	meta := safefile.MetaOf(info)
	writable := meta
	writable.Perm |= 0o200 // Not even its owner may set the attributes of a read-only file.
	if err := safefile.SetMeta(path, writable); err != nil {
		return err
	}
	err = errors.Join(replaceAttributes(path, now, s.attributes, false), safefile.SetMeta(path, meta))
	if err != nil {
		return err
	}
	return replaceAttributes(path, now, s.attributes, true)
}

// replaceAttributes sets the ACLs, or else the other attributes.
func replaceAttributes(path string, now, wanted Attributes, acls bool) error {
	names := append(now.names(), wanted.names()...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		var err error
		old, had := now[name]
		switch value, stays := wanted[name]; {
		case isACL(name) != acls:
		case !stays && name != safefile.LabelAttribute: // SELinux lets no file be without its label.
			err = unix.Lremovexattr(path, name)
		case stays && (!had || old != value):
			err = unix.Lsetxattr(path, name, []byte(value), 0)
		}
		if err != nil {
			return &fs.PathError{Op: "set " + name + " of", Path: path, Err: err}
		}
	}
	return nil
}
