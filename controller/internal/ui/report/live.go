package report

import (
	"bytes"
	"unicode/utf8"
)

// maxLine is where a host's line is broken, which bounds what is held of it.
const maxLine = 16 << 10

// stream is one of a running task's two outputs.
type stream struct {
	host   string
	task   uint32
	stderr bool
}

// liveLines holds each stream's unfinished line, so that hosts never share one.
type liveLines map[stream]*unfinished

type unfinished struct {
	text    []byte
	afterCR bool // The last line ended in a carriage return, so a line feed adds nothing.
}

func (l liveLines) add(p *page, s stream, data []byte) {
	line := l[s]
	if line == nil {
		line = &unfinished{}
		l[s] = line
	}
	for len(data) > 0 {
		room := data[:min(len(data), maxLine+1-len(line.text))]
		end := lineEnd(room)
		if end < 0 {
			line.text, data = append(line.text, room...), data[len(room):]
			line.breakIfLong(p, s)
			continue
		}
		line.text = append(line.text, data[:end]...)
		if len(line.text) > 0 || data[end] == '\n' && !line.afterCR {
			s.print(p, line.text)
		}
		line.afterCR = data[end] == '\r' && (len(line.text) > 0 || line.afterCR)
		line.text, data = line.text[:0], data[end+1:]
	}
}

// lineEnd is many times as fast as IndexAny.
func lineEnd(data []byte) int {
	feed := bytes.IndexByte(data, '\n')
	if feed >= 0 {
		data = data[:feed]
	}
	if back := bytes.IndexByte(data, '\r'); back >= 0 {
		return back
	}
	return feed
}

func (u *unfinished) breakIfLong(p *page, s stream) {
	if len(u.text) <= maxLine {
		return
	}
	cut := maxLine
	for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(u.text[cut]) {
		cut--
	}
	s.print(p, u.text[:cut])
	u.text = append(u.text[:0], u.text[cut:]...)
}

// finish prints what is left of a task's output on a host, and says whether it had any.
func (l liveLines) finish(p *page, host string, task uint32) (streamed bool) {
	for _, s := range []stream{{host, task, false}, {host, task, true}} {
		if line := l[s]; line != nil {
			if len(line.text) > 0 {
				s.print(p, line.text)
			}
			delete(l, s)
			streamed = true
		}
	}
	return streamed
}

func (l liveLines) finishAll(p *page) {
	for s := range l {
		l.finish(p, s.host, s.task)
	}
}

// print starts the line as no status line starts, so that a host can't forge one.
func (s stream) print(p *page, line []byte) {
	label := "[" + s.host + "]"
	if s.stderr {
		label = "[" + s.host + " stderr]"
	}
	p.span(gray, label)
	p.buf = append(p.buf, ' ')
	p.line(plain, string(line))
}
