package emit

import (
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// MaxPeeked is how many hosts one peek may name.
	MaxPeeked = 16
	// A tail has at most so many lines and bytes, of each of a task's two outputs.
	tailLines = 10
	tailBytes = 2 << 10
	// tailKept has room for all of a secret that ends within what is shown.
	tailKept = tailBytes + 2*secret.Longest
)

// Tails holds the end of each running task's output, in memory only. The zero value is ready, and a nil one holds nothing.
type Tails struct {
	mu      sync.Mutex
	running map[*Tail]struct{}
}

// Tail is the output of one call. Set its fields before Open.
type Tail struct {
	// Events masks it.
	Events            *Stream
	Host, DelegatedTo string
	Task              uint32
	// Hidden, if set, says why the output is not kept.
	Hidden string

	mu             sync.Mutex
	stdout, stderr end
}

// end is the last bytes of an output.
type end struct {
	data []byte
	cut  bool
}

// Open lists a tail until Close.
func (t *Tails) Open(tail *Tail) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*Tail]struct{}{}
	}
	t.running[tail] = struct{}{}
}

// Close forgets a tail.
func (t *Tails) Close(tail *Tail) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, tail)
}

// Peek gives the last lines of the tasks that are running on hosts, which have the names that events give them.
func (t *Tails) Peek(hosts []string) (tails []*eventsv1.Tail) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tail := range t.running {
		if host := Valid(tail.Events.mask(hostName, tail.Host)); slices.Contains(hosts, host) {
			tails = append(tails, tail.show(host))
		}
	}
	slices.SortFunc(tails, func(a, b *eventsv1.Tail) int {
		return slices.Index(hosts, a.GetHost()) - slices.Index(hosts, b.GetHost())
	})
	return tails
}

// Write adds to one of the outputs.
func (t *Tail) Write(stderr bool, data []byte) {
	if t.Hidden != "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if stderr {
		t.stderr.add(data)
	} else {
		t.stdout.add(data)
	}
}

func (e *end) add(data []byte) {
	excess := len(e.data) + len(data) - tailKept
	if excess > 0 {
		dropped := min(excess, len(e.data))
		e.data = e.data[:copy(e.data, e.data[dropped:])]
		data = data[excess-dropped:]
		e.cut = true
	}
	e.data = append(e.data, data...)
}

func (t *Tail) show(host string) *eventsv1.Tail {
	shown := &eventsv1.Tail{Host: host, Task: t.Task, DelegatedTo: Valid(t.Events.mask(hostName, t.DelegatedTo))}
	shown.Hidden = t.Hidden
	t.mu.Lock()
	defer t.mu.Unlock()
	shown.Stdout = t.stdout.lastLines(t.Events.secrets)
	shown.Stderr = t.stderr.lastLines(t.Events.secrets)
	return shown
}

func (e *end) lastLines(secrets *secret.Set) []byte {
	text := string(e.data)
	if e.cut { // The first bytes may be the rest of a secret, and are only there to find those that follow.
		from := secret.Longest
		for _, span := range secrets.Find(text) {
			if span.From < from && span.To > from {
				from = span.To
			}
		}
		text = text[from:]
	}
	lines := strings.FieldsFunc(secrets.MaskUnfinished(text), func(r rune) bool { return r == '\n' || r == '\r' })
	text = strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	return []byte(text[max(0, len(text)-tailBytes):])
}
