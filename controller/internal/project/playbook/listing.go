package playbook

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Listing asks for the text of --list-hosts, --list-tasks and --list-tags. With
// none of them it gives that of --syntax-check.
type Listing struct {
	// Hosts, if set, gives the hosts to list for a play.
	Hosts       func(*Play) ([]string, error)
	Tasks, Tags bool
	Selection   Tags
	// Safe makes the user's text fit for a terminal.
	Safe func(string) string
}

// List describes a playbook as ansible-playbook does.
func (l *Loader) List(book *Playbook, what Listing) ([]byte, error) {
	out := fmt.Appendf(nil, "\nplaybook: %s\n", what.Safe(book.Path))
	if what.Hosts == nil && !what.Tasks && !what.Tags {
		return out, nil
	}
	if only := what.Selection.Only; what.Tags && len(what.Selection.Skip) == 0 && (len(only) == 0 || slices.Equal(only, []string{"all"})) {
		what.Selection.Only = []string{"all", "never"}
	}
	for i, p := range book.Plays {
		in := p.Gather.around
		var patterns []string
		for _, pattern := range itemsOf(l.renderIfPossible(p.Hosts, in)) {
			patterns = append(patterns, value.Str(pattern.Value))
		}
		title := strings.Join(patterns, ",")
		if value.Truth(p.Name.Value) {
			title = value.Str(l.renderIfPossible(p.Name, in).Value)
		}
		tags, err := l.renderTags(p.Tags, in, nil)
		if err != nil {
			return nil, err
		}
		out = fmt.Appendf(out, "\n  play #%d (%s): %s\tTAGS: [%s]\n", i+1,
			what.Safe(strings.Join(patterns, ",")), what.Safe(title), what.Safe(strings.Join(tags, ",")))
		if what.Hosts != nil {
			hosts, err := what.Hosts(p)
			if err != nil {
				return nil, err
			}
			out = fmt.Appendf(out, "    pattern: %s\n    hosts (%d):\n", what.Safe(value.Repr(value.ListOf(patterns))), len(hosts))
			for _, host := range hosts {
				out = fmt.Appendf(out, "      %s\n", what.Safe(host))
			}
		}
		if out, err = l.listTasks(out, p, what); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// renderIfPossible leaves a template as it is if it needs what only a run knows.
func (l *Loader) renderIfPossible(s Setting, in scope) Setting {
	if rendered, err := l.render(s, in, nil); err == nil {
		s.Value = rendered
	}
	return s
}

func (l *Loader) listTasks(out []byte, p *Play, what Listing) ([]byte, error) {
	if what.Tasks {
		out = append(out, "    tasks:\n"...)
	}
	var allTags []string
	for _, t := range bodyTasks(nil, slices.Concat(p.PreTasks, p.Roles, p.Tasks, p.PostTasks)) {
		tags, err := l.TagsOf(t)
		if err != nil {
			return nil, err
		}
		if !what.Selection.Selects(tags) || t.implicit && t.Role == nil {
			continue
		}
		allTags = append(allTags, tags...)
		if what.Tasks {
			title := t.Action.Written
			if value.Truth(t.Name.Value) {
				title = t.Label(value.Str(t.Name.Value))
			}
			out = fmt.Appendf(out, "      %s\tTAGS: [%s]\n", what.Safe(title), what.Safe(strings.Join(tags, ", ")))
		}
	}
	if what.Tags {
		slices.Sort(allTags)
		out = fmt.Appendf(out, "      TASK TAGS: [%s]\n", what.Safe(strings.Join(slices.Compact(allTags), ", ")))
	}
	return out, nil
}

// bodyTasks leaves out rescue and always sections, as Ansible's lists do.
func bodyTasks(tasks []*Task, steps []Step) []*Task {
	for _, step := range steps {
		switch step := step.(type) {
		case *Task:
			tasks = append(tasks, step)
		case *Block:
			tasks = bodyTasks(tasks, step.Body)
		}
	}
	return tasks
}
