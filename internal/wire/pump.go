package wire

import (
	"errors"
	"io"
)

// Pump hands send each piece that it reads, until the end. send must not keep the bytes.
func Pump(from io.Reader, send func(data []byte) error) error {
	const pipeSize = 64 << 10
	buffer := make([]byte, pipeSize)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if err := send(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
