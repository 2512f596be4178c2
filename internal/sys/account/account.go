// Package account looks users up as a login would, without cgo: in the files
// first, then through getent and id for those that a directory service holds.
// Every answer is current; a file is parsed again only when it has changed.
package account

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// directoryTimeout bounds a question to a directory service.
const directoryTimeout = 30 * time.Second

// User is an account on this machine.
type User struct {
	Name, Home, Shell string
	UID, GID          uint32
	Comment           string
}

var (
	passwdFile      = watched[[]User]{path: "/etc/passwd", parse: parsePasswd}
	groupFile       = watched[map[string][]uint32]{path: "/etc/group", parse: parseMemberships}
	directoryGroups = watched[bool]{path: "/etc/nsswitch.conf", parse: namesDirectory}
	groupIDs        = watched[map[string]uint32]{path: "/etc/group", parse: parseGroupIDs}
)

// Lookup finds a user by name or, failing that, by number.
func Lookup(name string) (User, error) {
	users := passwdFile.get()
	i := slices.IndexFunc(users, func(u User) bool { return u.Name == name })
	if uid, err := strconv.ParseUint(name, 10, 32); i < 0 && err == nil {
		i = slices.IndexFunc(users, func(u User) bool { return u.UID == uint32(uid) })
	}
	if i >= 0 {
		return users[i], nil
	}
	if found := parsePasswd(ask("getent", "passwd", "--", name)); len(found) > 0 {
		return found[0], nil
	}
	return User{}, fmt.Errorf("the user %q does not exist on this host", name)
}

// Current returns this process's user, who may have no account, as in a container.
func Current() User {
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	number := strconv.Itoa(int(uid))
	if runtime.GOOS == "darwin" {
		if found, err := user.Current(); err == nil {
			return User{Name: found.Username, Home: found.HomeDir, Shell: "/bin/sh", UID: uid, GID: gid}
		}
	}
	if found, err := Lookup(number); err == nil {
		return found
	}
	return User{Name: number, Home: "/", Shell: "/bin/sh", UID: uid, GID: gid}
}

// Groups lists the user's groups in order, the primary one included.
func (u User) Groups() []uint32 {
	groups := append([]uint32{u.GID}, groupFile.get()[u.Name]...)
	if directoryGroups.get() || hasUserDB() {
		for field := range strings.FieldsSeq(ask("id", "-G", "--", u.Name)) {
			if gid, err := strconv.ParseUint(field, 10, 32); err == nil {
				groups = append(groups, uint32(gid))
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// GroupID finds a group by its name.
func GroupID(name string) (gid uint32, found bool) {
	if gid, found = groupIDs.get()[name]; !found {
		gid, found = parseGroupIDs(ask("getent", "group", "--", name))[name]
	}
	return gid, found
}

// hasUserDB reports whether systemd may know of memberships. Most hosts have none, and are spared asking.
func hasUserDB() bool {
	places := []string{
		"/etc/userdb", "/run/userdb", "/run/host/userdb", "/usr/local/lib/userdb", "/usr/lib/userdb", "/run/systemd/userdb/io.systemd.Home",
	}
	return slices.ContainsFunc(places, func(path string) bool { return syscall.Access(path, syscall.F_OK) == nil })
}

// ask returns a program's output. No program, like no answer, means no such entry.
func ask(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), directoryTimeout)
	defer cancel()
	out, _ := exec.CommandContext(ctx, program, args...).Output()
	return string(out)
}

func parsePasswd(text string) []User {
	var users []User
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 7 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		uid, uidErr := strconv.ParseUint(fields[2], 10, 32)
		gid, gidErr := strconv.ParseUint(fields[3], 10, 32)
		if uidErr == nil && gidErr == nil {
			users = append(users, User{
				Name: fields[0], UID: uint32(uid), GID: uint32(gid), Home: fields[5], Shell: fields[6], Comment: fields[4],
			})
		}
	}
	return users
}

func parseMemberships(text string) map[string][]uint32 {
	memberships := map[string][]uint32{}
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 4 || fields[3] == "" || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if gid, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
			for member := range strings.SplitSeq(fields[3], ",") {
				member = strings.TrimSpace(member)
				memberships[member] = append(memberships[member], uint32(gid))
			}
		}
	}
	return memberships
}

// namesDirectory reports whether nsswitch.conf takes groups from anywhere but this machine's files.
func namesDirectory(text string) bool {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		database, sources, _ := strings.Cut(strings.TrimSpace(line), ":")
		if database != "group" && database != "initgroups" {
			continue
		}
		for source := range strings.FieldsSeq(sources) {
			if !slices.Contains([]string{"files", "compat", "systemd"}, source) && !strings.ContainsAny(source, "[=]") {
				return true
			}
		}
	}
	return false
}

func parseGroupIDs(text string) map[string]uint32 {
	ids := map[string]uint32{}
	for line := range strings.Lines(text) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			if gid, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
				ids[fields[0]] = uint32(gid)
			}
		}
	}
	return ids
}

// watched is a file that is parsed when it changes. A missing one reads as empty.
type watched[T any] struct {
	path  string
	parse func(text string) T

	mu    sync.Mutex
	info  os.FileInfo
	value T
}

func (w *watched[T]) get() T {
	info, err := os.Stat(w.path)
	if err != nil {
		return w.parse("")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.info != nil && os.SameFile(w.info, info) && w.info.ModTime().Equal(info.ModTime()) && w.info.Size() == info.Size() {
		return w.value
	}
	text, err := os.ReadFile(w.path)
	w.value, w.info = w.parse(string(text)), info
	// A file written within a tick of the clock could change again and look the same.
	if err != nil || time.Since(info.ModTime()).Abs() < time.Second {
		w.info = nil
	}
	return w.value
}
