package pyre

import (
	"errors"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// maxBacktrackSlots bounds the memory of one search to 128 MiB.
	maxBacktrackSlots = 1 << 24
	mebibyte          = 1 << 20
)

// timeLimit bounds the search for one match in a text of that size.
func timeLimit(size int) time.Duration { return time.Second * time.Duration(1+size/mebibyte) }

// program is a pattern in the engine's syntax, compiled when first needed.
type program struct {
	expr    string
	options regexp2.RegexOptions
	usual   func() (*regexp2.Regexp, error)
}

func newProgram(expr string, options regexp2.RegexOptions) *program {
	p := &program{expr: expr, options: options}
	p.usual = sync.OnceValues(func() (*regexp2.Regexp, error) { return p.compile(timeLimit(0)) })
	return p
}

func (p *program) compile(limit time.Duration) (*regexp2.Regexp, error) {
	engine, err := regexp2.Compile(p.expr, p.options, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots))
	if err == nil {
		engine.MatchTimeout = limit
	}
	return engine, err
}

// run calls search. If that runs out of time it gets one more, longer turn: the
// text may be large, or the machine too busy to have given it any time at all.
func (p *program) run(size int, search func(*regexp2.Regexp) error) error {
	engine, err := p.usual()
	if err != nil {
		return err
	}
	if err = search(engine); !errors.Is(err, regexp2.ErrMatchTimeout) {
		return err
	}
	if engine, err = p.compile(2 * timeLimit(size)); err != nil {
		return err
	}
	return search(engine)
}

// first calls found for the first match from that index on, if there is one.
func (p *program) first(t *subject, from int, found func(regexp2.MatchView)) error {
	return p.run(len(t.runes), func(engine *regexp2.Regexp) error {
		return engine.FindRunesMatches(t.runes, from, func(view regexp2.MatchView) bool {
			found(view)
			return false
		})
	})
}
