package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/internal/py/pyre"
)

func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	termForm      = lazyRegexp(`(?:[^\s:\[\]]|\[[^\]]*\])+`)
	subscriptForm = lazyRegexp(`^(.+)\[(?:(-?\d{1,9})|(\d{1,9})[:-](\d{0,9}))\]$`)
)

// ErrEmptyPattern is for a pattern with nothing in it but commas and spaces.
var ErrEmptyPattern = errors.New("the pattern of hosts is empty; is a variable in it not set?")

// Match returns the hosts that the patterns select and the limit allows, in
// inventory order. Several patterns act as one with commas between them.
func (inv *Inventory) Match(patterns ...string) ([]*Host, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	terms := splitPatterns(patterns...)
	if len(terms) == 0 && len(patterns) > 0 {
		return nil, ErrEmptyPattern
	}
	hosts, err := inv.evaluate(terms)
	if len(inv.excluded) > 0 {
		hosts = slices.DeleteFunc(hosts, func(h *Host) bool { return inv.excluded[h.Name] })
	}
	if err != nil || inv.limit == nil {
		return hosts, err
	}
	v := inv.current()
	if v.allowed == nil {
		allowed, err := inv.evaluate(inv.limit)
		if err != nil {
			return nil, err
		}
		v.allowed = setOf(allowed)
	}
	return slices.DeleteFunc(hosts, func(h *Host) bool { return !v.allowed[h] }), nil
}

// MatchAny is MatchUnlimited for a question, to which no host is a fair answer whatever host_pattern_mismatch says.
func (inv *Inventory) MatchAny(patterns ...string) ([]*Host, error) {
	hosts, err := inv.MatchUnlimited(patterns...)
	if errors.Is(err, errNoMatch) {
		return nil, nil
	}
	return hosts, err
}

var errNoMatch = errors.New("no host or group matches")

// MatchUnlimited is Match without the limit.
func (inv *Inventory) MatchUnlimited(patterns ...string) ([]*Host, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.evaluate(splitPatterns(patterns...))
}

// Exclude keeps hosts out of what Match returns from now on, whatever the limit.
func (inv *Inventory) Exclude(names map[string]bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.excluded = names
}

// Limit restricts what Match returns from now on. A term @FILE stands for the
// lines of that file. An empty file allows no host.
func (inv *Inventory) Limit(pattern string) error {
	given := splitPatterns(pattern)
	if len(given) == 0 {
		return fmt.Errorf("--limit: %w", ErrEmptyPattern)
	}
	terms := []string{}
	emptyFile := false
	for _, term := range given {
		path, isFile := strings.CutPrefix(term, "@")
		if !isFile {
			terms = append(terms, term)
			continue
		}
		data, err := inv.options.Loader.Bytes(source.ExpandUser(path))
		if err != nil {
			return fmt.Errorf("--limit: %w", err)
		}
		lines := trimmed(strings.FieldsFunc(string(charset.UTF8(data)), func(r rune) bool { return r == '\n' || r == '\r' }))
		emptyFile = emptyFile || len(lines) == 0
		terms = append(terms, lines...)
	}
	if emptyFile && len(plainTerms(terms)) == 0 {
		terms = []string{} // Filters alone would start from all hosts.
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.limit, inv.current().allowed = terms, nil
	return nil
}

func splitPatterns(patterns ...string) []string {
	var terms []string
	for _, pattern := range patterns {
		_, notAddress := netip.ParseAddr(pattern)
		if _, port := splitPort(pattern); strings.Contains(pattern, ",") || notAddress == nil || port != 0 {
			terms = append(terms, strings.Split(pattern, ",")...)
		} else {
			terms = append(terms, termForm().FindAllString(pattern, -1)...)
		}
	}
	return trimmed(terms)
}

// trimmed strips each of its spaces, and drops the empty ones.
func trimmed(texts []string) []string {
	for i := range texts {
		texts[i] = strings.TrimSpace(texts[i])
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func setOf(hosts []*Host) map[*Host]bool {
	var u unique[*Host]
	u.add(hosts...)
	return u.seen
}

func isFilter(term string) bool { return term[0] == '&' || term[0] == '!' }

func plainTerms(terms []string) []string { return slices.DeleteFunc(slices.Clone(terms), isFilter) }

// evaluate takes the union of the plain terms, then applies those with & and !.
func (inv *Inventory) evaluate(terms []string) ([]*Host, error) {
	plain := plainTerms(terms)
	if len(plain) == 0 && len(terms) > 0 {
		plain = []string{"all"}
	}
	var union unique[*Host]
	for _, term := range plain {
		if h := inv.hostByName[term]; h != nil { // A host comes before a group of its name.
			union.add(h)
			continue
		}
		hosts, err := inv.matchTerm(term)
		if err != nil {
			return nil, err
		}
		union.add(hosts...)
	}
	selected, excluded := union.items, unique[*Host]{}
	for _, term := range terms {
		if !isFilter(term) {
			continue
		}
		if len(term) == 1 {
			return nil, fmt.Errorf("after '%s', %w", term, ErrEmptyPattern)
		}
		hosts, err := inv.matchTerm(term[1:])
		if err != nil {
			return nil, err
		}
		if term[0] == '!' {
			excluded.add(hosts...)
			continue
		}
		required := setOf(hosts)
		selected = slices.DeleteFunc(selected, func(h *Host) bool { return !required[h] })
	}
	return slices.DeleteFunc(selected, func(h *Host) bool { return excluded.seen[h] }), nil
}

func (inv *Inventory) matchTerm(term string) ([]*Host, error) {
	m := subscriptForm().FindStringSubmatch(term)
	if m == nil || term[0] == '~' {
		return inv.matchName(term)
	}
	hosts, err := inv.matchName(m[1])
	if err != nil || len(hosts) == 0 {
		return nil, err
	}
	number := func(digits ...string) int {
		n, _ := strconv.Atoi(cmp.Or(digits...)) // The form allows only digits.
		return n
	}
	if m[2] == "" {
		first, end := number(m[3]), number(m[4], strconv.Itoa(len(hosts)))+1
		return hosts[min(first, end, len(hosts)):min(end, len(hosts))], nil
	}
	i := number(m[2])
	if i < 0 {
		i += len(hosts)
	}
	if i < 0 || i >= len(hosts) {
		return nil, fmt.Errorf("no host matches %s: %s has only %d, counted from 0", term, m[1], len(hosts))
	}
	return hosts[i : i+1], nil
}

// matchName finds the groups and hosts that a name, a glob or a ~regex names.
func (inv *Inventory) matchName(name string) ([]*Host, error) {
	groups, hosts, err := inv.named(name)
	if err != nil {
		return nil, fmt.Errorf("the host pattern %s: %w", name, err)
	}
	var found unique[*Host]
	for _, g := range groups {
		found.add(inv.members(g)...)
	}
	found.add(hosts...)
	switch {
	case len(found.items) == 0 && isLocalhost(name):
		return []*Host{inv.host(name)}, nil
	case len(found.items) > 0 || len(groups) > 0:
	case inv.options.Config.HostPatternMismatch == "error":
		return nil, fmt.Errorf("%w %s", errNoMatch, name)
	case inv.options.Config.HostPatternMismatch == "warning":
		inv.warn(mismatch(name))
	}
	return found.items, nil
}

// mismatch is in Ansible's words, which people search their logs for.
type mismatch string

func (m mismatch) Error() string {
	return "Could not match supplied host pattern, ignoring: " + string(m)
}

func (inv *Inventory) named(name string) (groups []*group, hosts []*Host, err error) {
	matches := func(candidate string) bool { return pyglob.Match(name, candidate) }
	if expr, isRegex := strings.CutPrefix(name, "~"); isRegex {
		var re *pyre.Regexp
		if re, err = pyre.Compile(expr, 0); err != nil {
			return nil, nil, err
		}
		matches = func(candidate string) bool {
			var m *pyre.Match
			if err == nil {
				m, err = re.Match(candidate)
			}
			return m != nil
		}
	} else if !pyglob.HasMagic(name) {
		if g := inv.groupByName[name]; g != nil {
			groups = append(groups, g)
		}
		if h := inv.hostByName[name]; h != nil && (groups == nil || strings.Contains(name, ".")) {
			hosts = append(hosts, h)
		}
		return groups, hosts, nil
	}
	groups = slices.DeleteFunc(slices.Clone(inv.groups), func(g *group) bool { return !matches(g.name) })
	hosts = slices.DeleteFunc(slices.Clone(inv.hosts), func(h *Host) bool { return !matches(h.Name) })
	return groups, hosts, err
}
