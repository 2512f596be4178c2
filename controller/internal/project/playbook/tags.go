package playbook

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Tags selects tasks, as --tags and --skip-tags do. Its zero value selects all
// but those tagged never.
type Tags struct{ Only, Skip []string }

// Selects reports whether a task with these tags runs.
func (s Tags) Selects(tags []string) bool {
	tagged := slices.ContainsFunc(tags, func(tag string) bool { return tag != "untagged" })
	if len(tags) == 0 {
		tags = []string{"untagged"}
	}
	always, never := slices.Contains(tags, "always"), slices.Contains(tags, "never")
	named := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(tags, name) })
	}
	all := len(s.Only) == 0 || slices.Contains(s.Only, "all")
	wanted := always || named(s.Only) || !never && (all || tagged && slices.Contains(s.Only, "tagged"))
	if slices.Contains(s.Skip, "all") {
		return wanted && always && !slices.Contains(s.Skip, "always")
	}
	skipped := named(s.Skip) || tagged && slices.Contains(s.Skip, "tagged")
	return wanted && !skipped
}

// Filter returns steps without the tasks that are not selected. Tags that are
// templates go through the loader's Render.
func (l *Loader) Filter(steps []Step, selection Tags) ([]Step, error) {
	var kept []Step
	for _, step := range steps {
		switch step := step.(type) {
		case *Task:
			tags, err := l.TagsOf(step)
			if err != nil {
				return nil, err
			}
			if selection.Selects(tags) {
				kept = append(kept, step)
			}
		case *Block:
			block := *step
			for _, section := range []*[]Step{&block.Body, &block.Rescue, &block.Always} {
				var err error
				if *section, err = l.Filter(*section, selection); err != nil {
					return nil, err
				}
			}
			if len(block.Body)+len(block.Rescue)+len(block.Always) > 0 {
				kept = append(kept, &block)
			}
		}
	}
	return kept, nil
}

// TagsOf returns a task's tags, sorted.
func (l *Loader) TagsOf(t *Task) ([]string, error) {
	return l.renderTags(t.Tags, t.around, t.Vars)
}

func (l *Loader) renderTags(settings []Setting, in scope, vars []Layer) ([]string, error) {
	var tags []string
	for _, setting := range settings {
		rendered, err := l.render(setting, in, vars)
		if err != nil {
			return nil, err
		}
		items, isList := value.Sequence(rendered)
		if !isList {
			items = []value.Value{rendered}
		}
		for _, item := range items {
			tags = append(tags, value.Str(item))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

func joinValues(v value.Value, separator string) string {
	items, isList := value.Sequence(v)
	if !isList {
		return value.Str(v)
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = value.Str(item)
	}
	return strings.Join(texts, separator)
}
