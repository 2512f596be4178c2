package report

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// logFile keeps the text for log_path, with the time and the process on each line, as Ansible does.
type logFile struct {
	*text
	file *os.File
	err  error
}

func newLog(opts Options) (*logFile, error) {
	file, err := os.OpenFile(opts.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	opts.Color, opts.Width, opts.CI, opts.Asking = false, 0, CI{}, nil
	l := &logFile{file: file}
	l.text = newText(l, opts)
	return l, nil
}

func (l *logFile) Print(text []byte) {
	stamp := fmt.Sprintf("%s p=%d | ", time.Now().Format("2006-01-02 15:04:05,000"), os.Getpid())
	var lines []byte
	for line := range bytes.Lines(text) {
		lines = append(append(lines, stamp...), line...)
	}
	if l.err == nil {
		_, l.err = l.file.Write(lines)
	}
}

func (l *logFile) PrintErr(text []byte) { l.Print(text) }

func (l *logFile) close() error { return errors.Join(l.text.close(), l.err, l.file.Close()) }
