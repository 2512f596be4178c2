package playbook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

var loopKeywords = []string{"break_when", "extended", "extended_allitems", "index_var", "label", "loop_var", "pause"}

// stepsOf reads a list of tasks and blocks.
func (r *reading) stepsOf(f field, in scope) []Step {
	items := r.list(f)
	steps := make([]Step, 0, len(items))
	for _, item := range items {
		entry, isMapping := item.Value.(*value.Dict)
		switch {
		case !item.IsSet() || !r.spend(item.Pos):
		case !isMapping:
			r.hintf(item.Pos, "write a task as `- module: arguments`, with a space after the colon", "a task must be a mapping, not %s", describe(item.Value))
		case entry.Has("block") || entry.Has("rescue") || entry.Has("always"):
			steps = append(steps, r.block(entry, in))
		default:
			if step := r.step(entry, in); step != nil {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

func (r *reading) block(entry *value.Dict, in scope) *Block {
	in = r.within(entry, in, "block vars")
	if !entry.Has("block") {
		r.hintf(entry.Pos, "they belong at the same indentation as their block", "rescue and always need a block")
	}
	if in.handlers {
		r.refuseInnerBlocks(entry)
	}
	rescue := in
	rescue.guarded = true
	body := in
	body.guarded = in.guarded || entry.Has("rescue")
	return &Block{
		Pos:    entry.Pos,
		Body:   r.stepsOf(fieldOf(entry, "block"), body),
		Rescue: r.stepsOf(fieldOf(entry, "rescue"), rescue),
		Always: r.stepsOf(fieldOf(entry, "always"), in),
	}
}

// refuseInnerBlocks holds handlers to Ansible's rule, which allows a block only at the top of a list or file.
func (r *reading) refuseInnerBlocks(block *value.Dict) {
	for _, section := range [...]string{"block", "rescue", "always"} {
		items, _ := value.Sequence(block.Value(section))
		for _, item := range items {
			if inner, _ := item.(*value.Dict); inner.Has("block") {
				r.hintf(inner.Pos, "move the inner block to a file of its own, and name that with import_tasks",
					"among handlers, a block can't hold another block")
			}
		}
	}
}

// within applies the keywords of a block.
func (r *reading) within(entry *value.Dict, in scope, label string) scope {
	h := r.heirOf(in, entry, label)
	for f := range fieldsOf(entry) {
		switch {
		case slices.Contains(commonKeywords, f.name) || slices.Contains(blockKeywords, f.name):
			h.take(f)
		case isLoop(f.name):
			r.hintf(f.at, "move the tasks to a file, and loop over include_tasks", "a block can't have a loop")
		default:
			r.unknownKeyword(f, "a block", commonKeywords, blockKeywords)
		}
	}
	return h.scope
}

func isLoop(keyword string) bool { return keyword == "loop" || strings.HasPrefix(keyword, "with_") }

// step reads a task, and expands it if it is an import. It returns nil for one that can't be read.
func (r *reading) step(entry *value.Dict, in scope) Step {
	h := r.heirOf(in, entry, "task vars")
	t := &Task{
		Pos: entry.Pos, Handler: in.handlers, Role: in.role, IncludedBy: in.includedBy, IncludeParams: in.params,
		SearchPath: in.searchPath, around: in,
	}
	var others []field
	for f := range fieldsOf(entry) {
		if !r.taskKeyword(t, &h, f) {
			others = append(others, f)
		}
	}
	if !r.action(t, &h, entry, others) {
		return nil
	}
	r.loop(t, entry, h.scope)
	r.mergeArgs(t, fieldOf(entry, "args"))
	t.Keywords, t.Vars, t.ownVars = h.keywords, h.vars, h.ownVars
	r.settle(t)
	if t.Action.Kind == Engine && slices.Contains(structuralActions, t.Action.Name) {
		return r.structural(t, entry, h.scope)
	}
	return t
}

// taskKeyword reports whether f is a keyword of a task, and reads it if it stands by itself.
func (r *reading) taskKeyword(t *Task, h *heir, f field) bool {
	switch f.name {
	case "name":
		t.Name = r.scalar(f)
	case "register":
		if f.IsSet() {
			t.Register = value.Str(f.Value)
			r.checkVariableName(t.Register, f.Pos)
		}
	case "changed_when":
		t.ChangedWhen = itemsOf(f.Setting)
	case "failed_when":
		t.FailedWhen = itemsOf(f.Setting)
	case "until":
		t.Until = itemsOf(f.Setting)
	case "retries":
		t.Retries = r.scalar(f)
	case "delay":
		t.Delay = r.scalar(f)
	case "async":
		t.Async = r.scalar(f)
	case "poll":
		t.Poll = r.scalar(f)
	case "listen":
		for _, topic := range itemsOf(f.Setting) {
			t.Listen = append(t.Listen, value.Str(topic.Value))
		}
		return t.Handler
	default:
		if !slices.Contains(commonKeywords, f.name) && !slices.Contains(taskKeywords, f.name) {
			return isLoop(f.name)
		}
		h.take(f)
	}
	return true
}

// action finds the task's module among the keys that are no keywords.
func (r *reading) action(t *Task, h *heir, entry *value.Dict, others []field) bool {
	keyword := fieldOf(entry, "action")
	if local := fieldOf(entry, "local_action"); local.IsSet() {
		if keyword.IsSet() {
			r.failf(local.at, "a task can't have both action and local_action")
		}
		keyword = local
		h.own().DelegateTo = Setting{Value: "localhost", Pos: local.at}
	}
	collections := h.keywords.Collections
	switch {
	case keyword.IsSet():
		var name value.Value
		if name, t.Args = r.actionKeyword(keyword); name == nil {
			return false
		}
		if template, ok := name.(*value.Template); ok {
			t.Action = &Action{Kind: Templated, Name: template.Source, Written: template.Source, Template: template}
		} else {
			t.Action = r.mustResolve(value.Str(name), keyword.Pos, collections)
		}
	case len(others) == 0:
		r.hintf(entry.Pos, "check that the module is indented as far as the task's name, with no dash before it", "the task has no module")
		return false
	default:
		at := r.likeliestModule(others, collections)
		module := others[at]
		others = slices.Delete(others, at, at+1)
		t.Action, t.Args = r.mustResolve(module.name, module.at, collections), r.arguments(module.name, module.Setting)
	}
	for _, f := range others {
		r.strayKey(t, f, collections)
	}
	return true
}

func (r *reading) mustResolve(name string, pos diag.Pos, collections []string) *Action {
	action, err := r.resolve(name, pos, collections)
	if action.deprecation != "" && r.opts.Config.DeprecationWarnings {
		r.warnf(pos, "deprecated: %s", action.deprecation)
	}
	if err != nil {
		r.fail(err)
	}
	return action
}

func (r *reading) likeliestModule(candidates []field, collections []string) int {
	if len(candidates) == 1 {
		return 0
	}
	return max(0, slices.IndexFunc(candidates, func(f field) bool {
		_, err := r.resolve(f.name, f.at, collections)
		return err == nil
	}))
}

// strayKey reports a key that is neither a keyword nor the task's module.
func (r *reading) strayKey(t *Task, f field, collections []string) {
	err := unknownKeyword(f, "a task", slices.Concat(commonKeywords, taskKeywords, []string{"with_items", "with_dict", "block"}))
	isParameter := false
	if t.Action.Spec != nil {
		_, isParameter = t.Action.Spec.Param(f.name)
	}
	switch _, unknown := r.resolve(f.name, f.at, collections); {
	case isParameter:
		err.Hint = "it is a parameter of " + t.Action.Written + ", so indent it below that"
	case f.name == "listen":
		err.Hint = "only handlers can listen"
	case unknown == nil:
		err = diag.Errorf(f.at, "the task has two modules, %s and %s", t.Action.Written, f.name).WithHint("start a new task with `- `")
	}
	r.invalidAttribute(err)
}

func (r *reading) invalidAttribute(err *diag.Error) {
	if r.opts.Config.InvalidTaskAttributeFailed {
		r.fail(err)
	} else {
		r.warnf(err.Pos, "%v, and is ignored", err.Err)
	}
}

func (r *reading) loop(t *Task, entry *value.Dict, in scope) {
	for key := range entry.All() {
		name, _ := key.(string)
		if !isLoop(name) {
			continue
		}
		f := fieldOf(entry, name)
		lookup, isLookup := strings.CutPrefix(name, "with_")
		switch {
		case !f.IsSet() && isLookup:
			r.failf(f.at, "%s needs a value", name)
		case !f.IsSet():
		case t.Loop != nil:
			r.hintf(f.at, "for nested loops use the product filter, or loop over include_tasks", "the task has a loop already")
		case isLookup:
			t.Loop = &Loop{Items: f.Setting, Lookup: lookup}
			r.checkLookup(lookup, f, in)
		default:
			t.Loop = &Loop{Items: f.Setting}
		}
	}
	if entry.Has("loop_control") {
		r.loopControl(cmp.Or(t.Loop, &Loop{}), fieldOf(entry, "loop_control"))
	}
}

func (r *reading) checkLookup(name string, f field, in scope) {
	if r.opts.HasLookup == nil || r.opts.HasLookup(name) {
		return
	}
	_, err := r.Content().Find(content.Query{Kind: content.Lookup, Name: name, Collections: in.keywords.Collections})
	if missing, ok := errors.AsType[*content.MissingCollectionError](err); ok {
		r.hintf(f.at, r.Content().CollectionHint(missing.Collection), "%s needs the lookup %s, but %w", f.name, name, err)
	} else if err != nil {
		common := []string{"with_items", "with_dict", "with_first_found", "with_fileglob", "with_nested", "with_together", "with_subelements", "with_sequence"}
		r.hintf(f.at, unknownKeyword(f, "", common).Hint, "%s needs a lookup called %s, and there is none", f.name, name)
	}
}

func (r *reading) loopControl(loop *Loop, control field) {
	for f := range fieldsOf(r.mapping(control)) {
		switch f.name {
		case "loop_var":
			loop.Var = r.scalar(f)
		case "index_var":
			loop.IndexVar = r.scalar(f)
		case "label":
			loop.Label = f.Setting
		case "pause":
			loop.Pause = r.scalar(f)
		case "extended":
			loop.Extended = r.scalar(f)
		case "extended_allitems":
			loop.ExtendedAllItems = r.scalar(f)
		case "break_when":
			loop.BreakWhen = itemsOf(f.Setting)
		default:
			r.unknownKeyword(f, "loop_control", loopKeywords)
		}
	}
}
