package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var errTooManyHosts = errors.New("an inventory may hold at most 1,000,000 hosts")

var (
	bracketedAddress = lazyRegexp(`^\[([^\[\]]*:[^\[\]]*:.*|[^:\[\]]+)\]:(\d{1,5})$`)
	nameAndPort      = lazyRegexp(`^((?:[\pL\pN_.-]|\[[^\]]*\])+):(\d{1,5})$`)
)

// splitPort reads NAME:PORT and [ADDRESS]:PORT. Without a port it gives 0.
func splitPort(text string) (name string, port int) {
	if !strings.Contains(text, ":") {
		return text, 0
	}
	m := bracketedAddress().FindStringSubmatch(text)
	if m == nil {
		m = nameAndPort().FindStringSubmatch(text)
	}
	if m == nil {
		return text, 0
	}
	port, _ = strconv.Atoi(m[2]) // The form allows only digits.
	return m[1], port
}

// expandRanges writes out each [FIRST:LAST] or [FIRST:LAST:STEP] in a name.
func expandRanges(name string) ([]string, error) {
	const maxName = 1024
	if len(name) > maxName {
		return nil, fmt.Errorf("a host's name may be at most %d bytes long", maxName)
	}
	head, rest, opened := strings.Cut(name, "[")
	if !opened {
		return []string{name}, nil
	}
	bounds, tail, closed := strings.Cut(rest, "]")
	if !closed {
		return nil, errors.New("the [ of a host range is never closed")
	}
	items, err := rangeItems(bounds)
	if err != nil {
		return nil, fmt.Errorf("the host range [%s]: %w", bounds, err)
	}
	tails, err := expandRanges(tail)
	if err != nil {
		return nil, err
	}
	if len(items)*len(tails) > MaxHosts {
		return nil, errTooManyHosts
	}
	names := make([]string, 0, len(items)*len(tails))
	for _, item := range items {
		for _, tail := range tails {
			names = append(names, head+item+tail)
		}
	}
	return names, nil
}

func rangeItems(bounds string) ([]string, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	parts := strings.Split(bounds, ":")
	if len(parts) == 2 {
		parts = append(parts, "1")
	}
	if len(parts) != 3 || parts[1] == "" {
		return nil, errors.New("write it as [first:last] or [first:last:step]")
	}
	from, to := cmp.Or(parts[0], "0"), parts[1]
	step, err := strconv.ParseUint(parts[2], 10, 31)
	if err != nil || step == 0 {
		return nil, errors.New("the step must be a whole number above 0")
	}
	first, last := strings.Index(letters, from), strings.Index(letters, to)
	item := func(i int) string { return letters[i : i+1] }
	if len(from+to) != 2 || first < 0 || last < 0 {
		low, lowErr := strconv.ParseUint(from, 10, 62)
		high, highErr := strconv.ParseUint(to, 10, 62)
		width := 0
		if len(from) > 1 && from[0] == '0' {
			width = len(from)
		}
		switch {
		case lowErr != nil || highErr != nil:
			return nil, errors.New("its ends must be two numbers or two letters")
		case width > 0 && len(to) != width:
			return nil, errors.New("with leading zeros, both ends must have the same number of digits")
		}
		first, last, item = int(low), int(high), func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	} else if first > last {
		return nil, errors.New("its first letter comes after its last")
	}
	if (last-first)/int(step) >= MaxHosts {
		return nil, errTooManyHosts
	}
	var items []string
	for i := first; i <= last; i += int(step) {
		items = append(items, item(i))
	}
	return items, nil
}
