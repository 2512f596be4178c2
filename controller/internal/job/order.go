package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A job's process may be started before there is a job. It then has a socket at each of these descriptors,
// over which an order brings its Sandbox, and the files that take their places.
const (
	// folderDescriptor has the lock that keeps the job's folder from being swept.
	folderDescriptor = 4
	// journalDescriptor is that of the journal's file, if the server has lent one.
	journalDescriptor = 6
)

// Inherited gives the files to start a job's process with.
func Inherited(link, tunnel, orders *os.File) []*os.File {
	return []*os.File{link, orders, tunnel, orders}
}

// Order gives a process its sandbox and its folder, and its journal's file unless that is nil. It closes orders.
func Order(orders *os.File, box Sandbox, folder, journal *os.File) error {
	defer orders.Close()
	descriptors := []int{int(folder.Fd())}
	if journal != nil {
		box.Journal = true
		descriptors = append(descriptors, int(journal.Fd()))
	}
	if err := unix.Sendmsg(int(orders.Fd()), []byte{0}, unix.UnixRights(descriptors...), nil, 0); err != nil {
		return fmt.Errorf("reach the job's process: %w", err)
	}
	return json.NewEncoder(orders).Encode(box)
}

// AwaitOrder gives io.EOF if the server has no job for this process after all.
func AwaitOrder() (box Sandbox, err error) {
	go warmUp()
	descriptors, err := receiveDescriptors()
	if err != nil {
		return box, err
	}
	copied, err := unix.Dup(folderDescriptor) // Closing one of the places would let another file take it.
	if err != nil {
		return box, err
	}
	orders := os.NewFile(uintptr(copied), "orders")
	defer orders.Close()
	if err := json.NewDecoder(orders).Decode(&box); err != nil {
		return box, fmt.Errorf("read the job's order: %w", err)
	}
	places := []int{folderDescriptor, journalDescriptor}
	for i, descriptor := range descriptors {
		if err := errors.Join(unix.Dup2(descriptor, places[i]), unix.Close(descriptor)); err != nil {
			return box, err
		}
	}
	syscall.CloseOnExec(journalDescriptor)
	return box, os.Setenv(IDVariable, box.ID)
}

func receiveDescriptors() ([]int, error) {
	const mostDescriptors, descriptorSize = 2, 4
	control := make([]byte, unix.CmsgSpace(mostDescriptors*descriptorSize))
	for {
		n, size, _, _, err := unix.Recvmsg(folderDescriptor, make([]byte, 1), control, 0)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, fmt.Errorf("only a server may start a job's process: %w", err)
		case n == 0:
			return nil, io.EOF
		}
		messages, err := unix.ParseSocketControlMessage(control[:size])
		if err != nil || len(messages) == 0 {
			return nil, errors.Join(errors.New("the job's order came without its folder"), err)
		}
		return unix.ParseUnixRights(&messages[0])
	}
}
