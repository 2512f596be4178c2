package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"time"
)

// logFile keeps the text for log_path, with the time, the process, the user and a level on each line, as Ansible does.
type logFile struct {
	*text
	file *os.File
	user string
	err  error
}

func newLog(opts Options) (*logFile, error) {
	file, err := os.OpenFile(opts.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	opts.Color, opts.Width, opts.CI, opts.Asking = false, 0, CI{}, nil
	l := &logFile{file: file, user: strconv.Itoa(os.Getuid())}
	if account, err := user.Current(); err == nil {
		l.user = account.Username
	}
	l.text = newText(l, opts)
	l.tracing = max(opts.Verbosity, opts.LogVerbosity)
	return l, nil
}

// logLevels has the level of the lines that start so. Any other is INFO.
var logLevels = map[string]string{"[WARNING]": "WARNING", "[ERROR]": "ERROR", "fatal": "ERROR", "failed": "ERROR"}

func (l *logFile) Print(text []byte) {
	now := time.Now().Format("2006-01-02 15:04:05,000")
	var lines []byte
	for line := range bytes.Lines(text) {
		start, _, _ := bytes.Cut(line, []byte(":"))
		level := cmp.Or(logLevels[string(start)], "INFO")
		lines = fmt.Appendf(lines, "%s p=%d u=%s n=ansible %s| %s", now, os.Getpid(), l.user, level, line)
	}
	if l.err == nil {
		_, l.err = l.file.Write(lines)
	}
}

func (l *logFile) PrintErr(text []byte) { l.Print(text) }

func (l *logFile) close() error { return errors.Join(l.text.close(), l.err, l.file.Close()) }
