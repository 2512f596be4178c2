package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A job's uid gets an account in its own view, since git, ssh and Python fail without one.
const accountName = "drover-job"

func accountFiles() []string { return []string{"/etc/passwd", "/etc/group"} }

func (s Sandbox) copyOf(file string) string { return filepath.Join(s.Dir, filepath.Base(file)) }

// accounts holds the copies of accountFiles open, since only root may write to them, and the job's home is known only later.
type accounts []*os.File

func (s Sandbox) copyAccounts() (copies accounts, err error) {
	for _, file := range accountFiles() {
		text, _ := os.ReadFile(file) // An image may have none, and then has no place to show the copy.
		copied, err := os.OpenFile(s.copyOf(file), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
		if err == nil {
			_, err = copied.WriteString(strings.TrimSuffix(string(text), "\n") + "\n")
		}
		if copies = append(copies, copied); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// add names this process's uid, and closes the copies.
func (a accounts) add(home string) (err error) {
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	lines := []string{fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh\n", accountName, os.Getuid(), home), fmt.Sprintf("%s:x:%d:\n", accountName, os.Getuid())}
	for i, copied := range a {
		_, failed := copied.WriteString(lines[i])
		err = errors.Join(err, failed, copied.Close())
	}
	return err
}
