package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/account"
	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/wire"
)

// ServeGuestIfAsked serves one connection on stdin and stdout, and exits, if
// this process was started in a container or a chroot for that.
func ServeGuestIfAsked() {
	if len(os.Args) < 3 || os.Args[1] != wire.GuestMode {
		return
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), wire.GuestPrefix) {
		_ = os.Remove(os.Args[0]) // At once, so that neither a kill nor a commit of the container can keep it.
	}
	if err := serveGuest(os.Args[2], slices.Contains(os.Args[3:], wire.GuestLentProc)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveGuest(defaultUser string, lentProc bool) error {
	if err := checkArchitecture("/bin/sh"); err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if !proctree.Find(lentProc) {
		return errors.New("it has no /proc, and none was passed in")
	}
	in, out, err := takeStdio()
	if err != nil {
		return err
	}
	caches := filepath.Join(scratchDir(), "drover-cache-"+rand.Text())
	defer func() {
		used, _ := filepath.Glob(caches + "*")
		for _, cache := range used {
			_ = os.RemoveAll(cache)
		}
	}()
	local := NewLocal(dir)
	local.stateParent = scratchDir()
	local.adapt = func(s *Server) {
		s.pool.CacheByUser(caches)
		s.users.configured = defaultUser
		s.users.guest = true
	}
	return local.serveStdio(in, out)
}

// scratchDir prefers memory, which is no part of an image that is committed during the run.
func scratchDir() string {
	for _, dir := range []string{"/dev/shm", os.TempDir(), "/tmp"} {
		if info, err := os.Stat(dir); err == nil && info.Mode().Perm() == 0o777 {
			return dir
		}
	}
	return "/"
}

// takeStdio moves the connection off descriptors 0 and 1, which plugins of any user would inherit.
func takeStdio() (in, out *os.File, err error) {
	inFD, inErr := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 3)
	outFD, outErr := unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 3)
	empty, writer, pipeErr := os.Pipe()
	if err := cmp.Or(inErr, outErr, pipeErr); err != nil {
		return nil, nil, err
	}
	err = errors.Join(unix.Dup2(int(empty.Fd()), 0), unix.Dup2(2, 1), empty.Close(), writer.Close())
	return os.NewFile(uintptr(inFD), "stdin"), os.NewFile(uintptr(outFD), "stdout"), err
}

// checkArchitecture refuses a root whose programs are for another machine. The agent would run, but report the wrong facts.
func checkArchitecture(program string) error {
	file, err := os.Open(program)
	if err != nil {
		return nil // A root needs no shell.
	}
	defer file.Close()
	var header [20]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:4]) != "\x7fELF" {
		return nil
	}
	machines := map[uint16]string{3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
	arch := cmp.Or(machines[binary.LittleEndian.Uint16(header[18:])], "another architecture")
	if arch == runtime.GOARCH || map[string]string{"386": "amd64", "arm": "arm64"}[arch] == runtime.GOARCH {
		return nil
	}
	return fmt.Errorf("its programs are for %s, and the agent is for %s", arch, runtime.GOARCH)
}

// containerUser reads USER[:GROUP] as container runtimes do. A number needs no account.
func containerUser(name string) (account.User, error) {
	name, group, hasGroup := strings.Cut(name, ":")
	user, err := account.Lookup(name)
	if uid, numberErr := strconv.ParseUint(name, 10, 32); err != nil && numberErr == nil {
		user = account.User{Name: name, Home: "/", Shell: "/bin/sh", UID: uint32(uid)}
	} else if err != nil && name == "root" {
		user = account.User{Name: name, Home: "/", Shell: "/bin/sh"}
	} else if err != nil {
		return user, err
	}
	if !hasGroup {
		return user, nil
	}
	gid, found := account.GroupID(group)
	if number, err := strconv.ParseUint(group, 10, 32); err == nil {
		gid = uint32(number)
	} else if !found {
		return user, fmt.Errorf("the group %q does not exist on this host", group)
	}
	user.GID = gid
	return user, nil
}
