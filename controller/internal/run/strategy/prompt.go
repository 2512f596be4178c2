package strategy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// askVars gets the answers to vars_prompt, and says which prompts it has put.
func (r *Run) askVars(ctx context.Context, play *playbook.Play, step *journal.Step) (_ *value.Dict, asked []playbook.Prompt, _ error) {
	answers := value.NewDict(len(play.VarsPrompt))
	for _, prompt := range play.VarsPrompt {
		k, err := keywords(ctx, r.Store, r.Store.Play(play, answers))
		if err != nil {
			return nil, nil, err
		}
		name := k.Text(playbook.Setting{Value: prompt.Name, Pos: prompt.Pos}, "")
		if slices.ContainsFunc(r.Store.Extra, func(extra vars.Layer) bool { return extra.Vars.Has(name) }) {
			continue
		}
		answer, err := step.Recall("prompt "+name, func() (value.Value, error) {
			asked = append(asked, prompt)
			return r.askVar(ctx, k, name, prompt)
		})
		if err != nil {
			return nil, nil, diag.At(prompt.Pos, err)
		}
		answers.SetAt(name, answer, prompt.Pos, prompt.Pos)
	}
	return value.Freeze(answers), asked, nil
}

// askVar never makes a template of the answer: whoever answers need not be the playbook's author.
func (r *Run) askVar(ctx context.Context, k *vars.Keywords, name string, prompt playbook.Prompt) (value.Value, error) {
	field := func(v value.Value) playbook.Setting { return playbook.Setting{Value: v, Pos: prompt.Pos} }
	text, answer := k.Text(field(prompt.Prompt), name), k.Value(field(prompt.Default))
	private, confirm := k.Bool(field(prompt.Private), true), k.Bool(field(prompt.Confirm), false)
	hashing := value.DictOf("scheme", k.Value(field(prompt.Encrypt)), "salt", k.Value(field(prompt.Salt)), "size", k.Value(field(prompt.SaltSize)))
	if k.Err != nil {
		return nil, k.Err
	}
	if answer != nil {
		text += " [" + value.Str(answer) + "]"
	}
	typed, err := r.askConfirmed(ctx, text, private, confirm)
	switch nobody := errors.Is(err, actions.ErrNobodyToAsk); {
	case nobody && answer == nil:
		return nil, diag.Errorf(prompt.Pos, "'%s' has no default, and there is no terminal to ask on", name).WithHint("give it with -e %s=VALUE", name)
	case nobody:
		r.Events.Warn(prompt.Pos, "there is no terminal to ask on, so '"+name+"' takes its default")
	case err != nil:
		return nil, err
	case typed != "" || answer == nil:
		answer = typed
	}
	if hashing.Value("scheme") == nil {
		return answer, nil
	}
	hashing.Set("answer", answer)
	return k.Renderer.With(hashing).Eval("answer | password_hash(scheme, salt=salt, salt_size=size)", prompt.Pos)
}

func (r *Run) askConfirmed(ctx context.Context, text string, private, confirm bool) (string, error) {
	for {
		first, err := r.Prompts.Ask(ctx, text, private, 0)
		if err != nil || !confirm {
			return first, err
		}
		if second, err := r.Prompts.Ask(ctx, "confirm "+text, private, 0); err != nil || second == first {
			return first, err
		}
		r.Events.Notify(eventsv1.Level_LEVEL_INFO, "", "The two answers differ; please try again.")
	}
}

// approved asks before a task, under --step.
func (b *batch) approved(ctx context.Context, title string) bool {
	b.mu.Lock()
	stepping := b.Step
	b.mu.Unlock()
	if !stepping {
		return true
	}
	answer, err := b.Prompts.Ask(ctx, "Perform task: "+title+" (N)o/(y)es/(c)ontinue", false, 0)
	if errors.Is(err, actions.ErrNobodyToAsk) {
		err = diag.Errorf(diag.Pos{}, "--step needs a terminal to ask on").WithHint("run it in a terminal, or leave --step out")
	}
	if err != nil {
		b.stop(err)
		return false
	}
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "c", "continue":
		b.mu.Lock()
		defer b.mu.Unlock()
		b.Step = false
		return true
	case "y", "yes":
		return true
	}
	return false
}
