package web

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

const (
	maxHits   = 200
	maxNeedle = 1000
	// maxLine is where a line with no end is broken, which bounds what is held of it.
	maxLine = 16 << 10
	// around is how many bytes of a long line are shown before what was found. Twice as many follow.
	around = 100
)

type hit struct {
	Host string `json:"host"`
	Task uint32 `json:"task"`
	Line string `json:"line,omitempty"`
}

type cellKey struct {
	task uint32
	host string
}

// finder finds the lines that hold a text, in any case, however the output was cut into chunks.
type finder struct {
	Hits  []hit `json:"hits"`
	Total int   `json:"total"`

	needle []byte
	// quoted is the needle as it stands within a string of JSON.
	quoted  []byte
	lowered []byte
	// The unfinished lines of stdout and stderr, for each cell that is streaming.
	open map[cellKey]*[2][]byte
}

func newFinder(text string) *finder {
	f := &finder{Hits: []hit{}, needle: bytes.ToLower([]byte(text)), open: map[cellKey]*[2][]byte{}}
	quoted, _ := value.ToJSON(string(f.needle)) // Any string has a JSON form.
	f.quoted = bytes.TrimSuffix(bytes.TrimPrefix(quoted, []byte(`"`)), []byte(`"`))
	return f
}

func (s *Site) search(v *visit) error {
	text := v.URL.Query().Get("q")
	if text == "" || len(text) > maxNeedle || strings.ContainsAny(text, "\r\n") {
		return invalid("search for one line of at most %d bytes", maxNeedle)
	}
	if err := s.searches.Acquire(v.Context(), 1); err != nil {
		return err
	}
	defer s.searches.Release(1)
	f := newFinder(text)
	if err := s.scan(v.Context(), v, 0, f.event); err != nil {
		return err
	}
	f.finishAll()
	return sendJSON(v, f)
}

func (f *finder) event(g *glance) error {
	if g.isOutput {
		f.output(g)
		return nil
	}
	e, err := g.decode()
	if err != nil {
		return err
	}
	key := cellKey{g.task, e.GetHost()}
	streamed := (e.GetResult() != nil || e.GetRetry() != nil) && f.finish(key)
	for _, b := range blocksOf(e, streamed) {
		if b.Kind == "values" {
			f.look(key, []byte(b.Text), f.needle, f.quoted)
		} else {
			f.look(key, []byte(b.Text), f.needle)
		}
	}
	return nil
}

func (f *finder) output(g *glance) {
	streams := f.open[cellKey{g.task, string(g.host)}]
	if streams == nil {
		streams = new([2][]byte)
		f.open[cellKey{g.task, string(g.host)}] = streams
	}
	held := &streams[0]
	if g.stderr {
		held = &streams[1]
	}
	text := g.output
	if len(*held) > 0 {
		text = append(*held, text...)
	}
	whole := bytes.LastIndexByte(text, '\n') + 1
	rest := text[whole:]
	if len(rest) > maxLine { // The overlap is too short to hold a match by itself.
		whole, rest = len(text), text[len(text)-len(f.needle)+1:]
	}
	f.look(cellKey{g.task, string(g.host)}, text[:whole], f.needle)
	*held = append((*held)[:0], rest...)
}

func (f *finder) finish(key cellKey) (streamed bool) {
	streams := f.open[key]
	if streams != nil {
		f.look(key, streams[0], f.needle)
		f.look(key, streams[1], f.needle)
		delete(f.open, key)
	}
	return streams != nil
}

func (f *finder) finishAll() {
	for _, key := range slices.SortedFunc(maps.Keys(f.open), func(a, b cellKey) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.host, b.host))
	}) {
		f.finish(key)
	}
}

// look takes whole lines. Lower case may change their lengths, but not their number.
func (f *finder) look(key cellKey, text []byte, needles ...[]byte) {
	if bytes.IndexByte(text, 0x1b) >= 0 {
		text = []byte(plain(string(text)))
	}
	lowered := f.lower(text)
	if !slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(lowered, needle) }) {
		return
	}
	for len(lowered) > 0 {
		var line, low []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		low, lowered, _ = bytes.Cut(lowered, []byte("\n"))
		for _, needle := range needles {
			at := bytes.Index(low, needle)
			if at < 0 {
				continue
			}
			f.Total++
			if f.Total <= maxHits {
				f.Hits = append(f.Hits, hit{strings.Clone(key.host), key.task, excerpt(line, utf8.RuneCount(low[:at]), len(needle))})
			}
			break
		}
	}
}

// lower is bytes.ToLower, less the allocation for ASCII.
func (f *finder) lower(text []byte) []byte {
	f.lowered = append(f.lowered[:0], text...)
	for i, b := range text {
		if b >= utf8.RuneSelf {
			return bytes.ToLower(text)
		} else if b-'A' < 26 {
			f.lowered[i] = b + 'a' - 'A'
		}
	}
	return f.lowered
}

// excerpt shortens a line around what was found after so many characters.
func excerpt(line []byte, before, length int) string {
	at := 0
	for range before {
		_, size := utf8.DecodeRune(line[at:])
		at += size
	}
	start, end := max(0, at-around), min(len(line), at+length+2*around)
	text := string(bytes.TrimSuffix(line[start:end], []byte("\r")))
	if start > 0 {
		text = "…" + strings.ToValidUTF8(text, "")
	}
	if end < len(line) {
		text = strings.ToValidUTF8(text, "") + "…"
	}
	return text
}
