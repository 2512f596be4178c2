// Package systemd tells systemd how a service is doing.
package systemd

import (
	"net"
	"os"
)

// Notify speaks the sd_notify protocol, if systemd is listening.
func Notify(state string) {
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		if conn, err := net.Dial("unixgram", socket); err == nil {
			_, _ = conn.Write([]byte(state))
			_ = conn.Close()
		}
	}
}
