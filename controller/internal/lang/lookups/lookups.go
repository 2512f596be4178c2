// Package lookups holds the lookups of ansible.builtin, which also serve
// with_ loops. What a lookup returns is data, and is never rendered again.
package lookups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/lang/filters"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
)

// Value is a value of the expression language.
type Value = value.Value

// Files reads the user's files, and decrypts those that are vaults.
type Files interface {
	Bytes(path string) ([]byte, error)
	IsVault(path string) bool
}

// Config gives settings by Ansible's names for them.
type Config interface {
	Get(name string) (Value, bool)
	Origin(name string) string
}

// Deps is what lookups need from the run.
type Deps struct {
	Files  Files
	Config Config
	// MatchHosts returns the names of the hosts that the patterns select, whatever --limit says.
	MatchHosts func(patterns ...string) ([]string, error)
	// Original, if set, makes a call with Ansible's own lookup. Its error may be content.ErrNoCore.
	Original func(c *jinja.Call) ([]Value, error)
	// Keep, if set, is asked before a lookup writes a file that later runs will need.
	Keep func(path string) error
}

const (
	// maxInFlight bounds the commands and requests that are under way, since all hosts render at once.
	maxInFlight = 32
	// maxOutput bounds what one command or request may return.
	maxOutput = 256 << 20
	// maxMade bounds the items or characters that a lookup makes from a number in its terms.
	maxMade = jinja.MaxItems
)

// Set is the lookups of one run. It is safe for concurrent use.
type Set struct {
	deps     Deps
	byName   map[string]jinja.Lookup
	inFlight *semaphore.Weighted
	// passwordWrites keeps hosts from tying up a thread each in the wait for a file lock.
	passwordWrites sync.Mutex
}

// New makes the lookups for a run.
func New(deps Deps) *Set {
	s := &Set{deps: deps, inFlight: semaphore.NewWeighted(maxInFlight)}
	s.byName = map[string]jinja.Lookup{
		"config":              {Func: s.config},
		"csvfile":             {Func: s.csvFile},
		"dict":                onTerms(dict),
		"env":                 {Func: env, Undefined: jinja.Lenient},
		"file":                {Func: s.file},
		"fileglob":            {Func: fileGlob},
		"first_found":         {Func: firstFound, Undefined: jinja.Lenient},
		"indexed_items":       onTerms(indexedItems),
		"ini":                 {Func: s.ini},
		"inventory_hostnames": onTerms(s.inventoryHostnames),
		"items":               onTerms(func(terms []Value) ([]Value, error) { return spread(terms), nil }),
		"lines":               {Func: s.lines},
		"list":                onTerms(func(terms []Value) ([]Value, error) { return slices.Clone(terms), nil }),
		"nested":              onTerms(nested),
		"password":            {Func: s.password},
		"pipe":                {Func: s.pipe},
		"random_choice":       onTerms(randomChoice),
		"sequence":            {Func: sequence},
		"subelements":         onTerms(subelements),
		"template":            {Func: s.template, Undefined: jinja.Shallow},
		"together":            onTerms(together),
		"unvault":             {Func: s.unvault},
		"url":                 {Func: s.url},
		"varnames":            {Func: variableNames},
		"vars":                {Func: variables, Undefined: jinja.Lenient},
	}
	return s
}

// Lookup finds a lookup by its short or full name.
func (s *Set) Lookup(name string) (jinja.Lookup, bool) {
	lookup, ok := s.byName[config.ShortName(name)]
	return lookup, ok
}

// Plugins returns all the filters, tests and lookups that are built in.
func (s *Set) Plugins() jinja.Plugins {
	return jinja.Plugins{Filter: filters.Filter, Test: filters.Test, Lookup: s.Lookup, Names: func(kind jinja.Kind) []string {
		if kind == jinja.LookupKind {
			return slices.Sorted(maps.Keys(s.byName))
		}
		return filters.Names(kind)
	}}
}

// handOver gives Ansible's own lookup a call that the native one can't serve. Without ansible-core it reports false.
func (s *Set) handOver(c *jinja.Call) (found []Value, served bool, err error) {
	if s.deps.Original == nil {
		return nil, false, nil
	}
	found, err = s.deps.Original(c)
	return found, !errors.Is(err, content.ErrNoCore), err
}

// onTerms is a lookup that takes no options, and does not look deep into its terms.
func onTerms(f func(terms []Value) ([]Value, error)) jinja.Lookup {
	return jinja.Lookup{Undefined: jinja.Shallow, SeesMarks: true, Func: func(c *jinja.Call) ([]Value, error) {
		optionsOf(c)
		return f(c.Args)
	}}
}

// eachTerm joins what f finds for each term, which must be a string.
func eachTerm(terms []Value, f func(term string) ([]Value, error)) ([]Value, error) {
	var all []Value
	for _, term := range terms {
		text, ok := value.Unmarked(term).(string)
		if !ok {
			return nil, mustBe("each term", "a string", term)
		}
		found, err := f(text)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func mustBe(what, want string, got Value) error {
	return cmp.Or(jinja.Defined(got), fmt.Errorf("%s must be %s, not %s", what, want, value.TypeName(got)))
}

// takeTurn waits until fewer than maxInFlight commands and requests are under way.
func (s *Set) takeTurn(ctx context.Context) (done func(), err error) {
	if s.inFlight.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { s.inFlight.Release(1) }, nil
}
