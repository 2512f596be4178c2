package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// maxSSHAgentMessage is OpenSSH's own limit.
const maxSSHAgentMessage = 256 << 10

// ReadSSHAgentMessage reads one message of the SSH agent protocol, and drops its length.
func ReadSSHAgentMessage(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxSSHAgentMessage {
		return nil, fmt.Errorf("an SSH agent's message can't have %d bytes", size)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(from, message)
	return message, err
}

// WriteSSHAgentMessage writes a message after its length.
func WriteSSHAgentMessage(to io.Writer, message []byte) error {
	_, err := to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}
