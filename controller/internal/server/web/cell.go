package web

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/ui/report"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// How much of a cell the page shows: about the last 1,500 lines of a block, and three such blocks.
const (
	maxBlockText = 96 << 10
	maxCellText  = 3 * maxBlockText
	maxBlocks    = 600
)

// cellReader takes what happened to one task on one host, in order.
type cellReader interface {
	output(stderr bool, data []byte)
	event(e *eventsv1.Event, blocks []block)
}

// readCell starts at the offset of the task's start, which the browser knows, and stops at the host's result or next task.
func (s *Site) readCell(v *visit, reader cellReader) error {
	task, err := v.number("task", 32)
	if err != nil {
		return err
	}
	from, err := v.number("from", 64)
	if err != nil {
		return err
	}
	host := v.URL.Query().Get("host")
	var begun, streamed, asking bool
	return s.scan(v.Context(), v, from, func(g *glance) error {
		ofHost, ofTask := string(g.host) == host, g.task == uint32(task)
		switch {
		case begun && ofHost && !ofTask && g.task != 0:
			return errEnough
		case begun && g.task == 0 && len(g.host) == 0:
			// A prompt names no task. It belongs to the one that waits meanwhile, as does the notice of who answered.
			e, err := g.decode()
			asking = e.GetPrompt() != nil || asking && e.GetPromptClosed() == nil
			if asking {
				reader.event(e, blocksOf(e, false))
			}
			return err
		case !ofTask || !ofHost && len(g.host) > 0:
			return nil
		}
		if begun = begun || ofHost; g.isOutput {
			streamed = true
			reader.output(g.stderr, g.output)
			return nil
		}
		e, err := g.decode()
		if err != nil || !ofHost && !slices.Contains(e.GetIncluded().GetHosts(), host) {
			return err
		}
		reader.event(e, blocksOf(e, streamed))
		if result := e.GetResult(); result != nil && result.Item == nil {
			return errEnough
		} else if result != nil {
			streamed = false
		}
		return nil
	})
}

// cellView is as much of a cell as a page can show. It keeps the end, and the failed items of a loop.
type cellView struct {
	Blocks      []block `json:"blocks"`
	Clipped     bool    `json:"clipped"`
	User        string  `json:"user"`
	DelegatedTo string  `json:"delegatedTo"`
	NoLog       bool    `json:"noLog"`
	Progress    string  `json:"progress"`
	// Live says that the last blocks are a running task's last lines, and Hidden why they are not there.
	Live   bool   `json:"live"`
	Hidden string `json:"hidden"`

	ended        bool
	streams      [2][]byte // Since the last block.
	failed, rest shelf
}

// shelf holds the latest groups of blocks that fit.
type shelf struct {
	groups      [][]block
	count, size int
}

func sizeOf(blocks []block) (size int) {
	for _, b := range blocks {
		size += len(b.Text)
	}
	return size
}

func (s *shelf) add(group []block) (dropped bool) {
	s.groups, s.count, s.size = append(s.groups, group), s.count+len(group), s.size+sizeOf(group)
	for len(s.groups) > 1 && (s.count > maxBlocks || s.size > maxCellText) {
		s.count, s.size = s.count-len(s.groups[0]), s.size-sizeOf(s.groups[0])
		s.groups[0], s.groups, dropped = nil, s.groups[1:], true
	}
	return dropped
}

func (c *cellView) output(stderr bool, data []byte) {
	stream := &c.streams[0]
	if stderr {
		stream = &c.streams[1]
	}
	if *stream = append(*stream, data...); len(*stream) > 4*maxBlockText {
		*stream = slices.Delete(*stream, 0, len(*stream)-2*maxBlockText)
	}
}

func (c *cellView) event(e *eventsv1.Event, blocks []block) {
	if p := e.GetProgress(); p != nil {
		if c.Progress = p.GetLabel() + ": " + report.Bytes(p.GetDone()); p.GetTotal() > 0 {
			c.Progress += " of " + report.Bytes(p.GetTotal())
		}
		return
	}
	result := e.GetResult()
	if result != nil {
		c.User, c.DelegatedTo, c.NoLog, c.Progress = result.GetUser(), result.GetDelegatedTo(), result.GetNoLog(), ""
		c.ended = result.Item == nil
	} else if e.GetRetry() == nil { // Nothing else ends a run of output.
		c.shelve(&c.rest, blocks)
		return
	}
	// Output goes after the item that it belongs to and after its failure, but before a retry.
	at := 0
	for at < len(blocks) && (blocks[at].Kind == "item" || blocks[at].Kind == "failure") {
		at++
	}
	if blocks = slices.Insert(blocks, at, c.takeOutput(result)...); result.GetFailure() != nil {
		c.shelve(&c.failed, blocks)
	} else {
		c.shelve(&c.rest, blocks)
	}
}

func (c *cellView) takeOutput(result *eventsv1.Result) []block {
	blocks := outputBlocks(result, c.streams[0], c.streams[1])
	for i, stream := range c.streams {
		c.streams[i] = stream[:0]
	}
	return blocks
}

func outputBlocks(result *eventsv1.Result, stdout, stderr []byte) (blocks []block) {
	streams := map[string][]byte{"stdout": stdout, "stderr": stderr}
	for _, name := range streamOrder(result) {
		if len(streams[name]) > 0 {
			blocks = append(blocks, block{Kind: name, Title: name, Text: string(streams[name])})
		}
	}
	return blocks
}

func (c *cellView) shelve(on *shelf, group []block) {
	if len(group) > maxBlocks {
		group, c.Clipped = group[:maxBlocks], true
	}
	size := 0
	for i := range group {
		if size > maxCellText {
			group, c.Clipped = group[:i], true
			break
		}
		text, clipped := clip(group[i])
		group[i].Text, size, c.Clipped = plain(text), size+len(text), c.Clipped || clipped
	}
	if len(group) > 0 && on.add(group) {
		c.Clipped = true
	}
}

// clip keeps the end of output, and the start of anything else.
func clip(b block) (text string, clipped bool) {
	if len(b.Text) <= maxBlockText {
		return b.Text, false
	}
	if b.Kind != "stdout" && b.Kind != "stderr" {
		return b.Text[:maxBlockText] + "…", true
	}
	text = b.Text[len(b.Text)-maxBlockText:]
	if _, whole, _ := strings.Cut(text, "\n"); len(whole) > maxBlockText/2 {
		text = "\n" + whole
	}
	return "…" + text, true
}

func (s *Site) cell(v *visit) error {
	view := &cellView{}
	if err := s.readCell(v, view); err != nil {
		return err
	}
	output := view.takeOutput(nil)
	if len(output) == 0 && !view.ended && v.URL.Query().Has("live") {
		var err error
		if output, err = s.peek(v, view); err != nil {
			return err
		}
	}
	view.shelve(&view.rest, output)
	view.Blocks = slices.Concat(slices.Concat(view.failed.groups...), slices.Concat(view.rest.groups...))
	return sendJSON(v, view)
}

// peek gives the last lines of a running task, which no event holds.
func (s *Site) peek(v *visit, view *cellView) (blocks []block, err error) {
	task, err := v.number("task", 32)
	if err != nil {
		return nil, err
	}
	tails, err := s.Service.Peek(v.Context(), v.caller, v.jobID(), []string{v.URL.Query().Get("host")})
	if status.Code(err) == codes.FailedPrecondition {
		view.Hidden = status.Convert(err).Message()
		return nil, nil
	}
	for _, tail := range tails {
		if tail.GetTask() == uint32(task) {
			view.Hidden = tail.GetHidden()
			blocks = append(blocks, outputBlocks(nil, tail.GetStdout(), tail.GetStderr())...)
		}
	}
	view.Live = len(blocks) > 0
	return blocks, err
}

// cellFile writes a whole cell: its output as it came, and headings before anything else.
type cellFile struct {
	*bufio.Writer
	started, midLine bool
}

func (f *cellFile) output(_ bool, data []byte) {
	_, _ = f.Write(data)
	f.started, f.midLine = true, !bytes.HasSuffix(data, []byte("\n"))
}

func (f *cellFile) event(_ *eventsv1.Event, blocks []block) {
	for _, b := range blocks {
		if f.midLine {
			_ = f.WriteByte('\n')
		}
		f.output(false, fmt.Appendf(nil, "==> %s\n%s", strings.TrimSpace(b.Title+" "+b.At), b.Text))
	}
}

func (s *Site) cellText(v *visit) error {
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	file := &cellFile{Writer: bufio.NewWriterSize(v.w, 64<<10)}
	err := s.readCell(v, file)
	if err != nil && file.started {
		_, message := s.explain(v, err)
		file.event(nil, []block{{Title: "Cut short", Text: message}})
	} else if err != nil {
		return err
	}
	_ = file.Flush()
	return nil
}
