package system

import (
	"fmt"
	"slices"
	"strings"
)

// jobMark begins the comment above a managed job. It is Ansible's, so that either tool can take over from the other.
const jobMark = "#Ansible: "

type crontab []string

// withJob returns the crontab with this line as the named job, or without the job if the line is empty.
func (c crontab) withJob(name, entry string) crontab {
	var job crontab
	if entry != "" {
		job = crontab{jobMark + name, entry}
	}
	if at := slices.Index(c, jobMark+name); at >= 0 {
		end := at + 1
		if end < len(c) && !strings.HasPrefix(c[end], jobMark) {
			end++
		}
		return slices.Concat(c[:at], job, c[end:])
	}
	for at, line := range c { // The same job with no name is taken over, so that it doesn't run twice.
		if entry != "" && line == entry && (at == 0 || !strings.HasPrefix(c[at-1], jobMark)) {
			return slices.Concat(c[:at], job, c[at+1:])
		}
	}
	return slices.Concat(c, job)
}

// withVariable is withJob for a variable. A new one goes at the top, or beside another.
func (c crontab) withVariable(name, entry, after, before string) (crontab, error) {
	sets := func(name string) func(string) bool {
		return func(line string) bool { return strings.HasPrefix(line, name+"=") }
	}
	at := slices.IndexFunc(c, sets(name))
	if neighbour := after + before; at < 0 && entry != "" && neighbour != "" {
		if at = slices.IndexFunc(c, sets(neighbour)); at < 0 {
			return nil, fmt.Errorf("the crontab has no variable %s to put %s beside", neighbour, name)
		}
		at += pick(after != "", 1, 0)
	}
	c = slices.Clone(c)
	switch {
	case entry == "":
		return slices.DeleteFunc(c, sets(name)), nil
	case !slices.ContainsFunc(c, sets(name)):
		return slices.Insert(c, max(at, 0), entry), nil
	}
	for i, line := range c {
		if sets(name)(line) {
			c[i] = entry
		}
	}
	return c, nil
}

func (c crontab) jobs() (names []string) {
	for _, line := range c {
		if name, marked := strings.CutPrefix(line, jobMark); marked {
			names = append(names, name)
		}
	}
	return names
}

func (c crontab) variables() (names []string) {
	for _, line := range c {
		if name, _, found := strings.Cut(line, "="); found && name != "" && !strings.ContainsAny(name, " \t") {
			names = append(names, name)
		}
	}
	return names
}
