package journal

import (
	"context"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// byChance starts the question for a random value.
const byChance = "?"

// Bind has the step hear of all that is rendered under the context.
func (s *Step) Bind(ctx context.Context) context.Context {
	if s == nil {
		return ctx
	}
	return jinja.WithPinner(ctx, s)
}

// Started implements jinja.Pinner.
func (s *Step) Started() time.Time { return s.journal.started }

// PinsFiles implements jinja.FilePinner.
func (*Step) PinsFiles() {}

// Pin implements jinja.Pinner.
func (s *Step) Pin(d jinja.Draw, live func() (jinja.Drawn, error)) (drawn jinja.Drawn, err error) {
	name := config.ShortName(d.Name)
	if d.Lookup && !looksOutside(name) {
		return live()
	}
	if d.Lookup { // What is replayed is data too.
		done, err := vars.ReadOutside(d.Renderer.Context())
		if err != nil {
			return drawn, err
		}
		defer done()
	}
	drawn.Value, err = s.Recall(question(name, d), func() (value.Value, error) {
		drawn, err = live()
		return drawn.Value, err
	})
	return drawn, err
}

// looksOutside is false for the lookups whose answer follows from the project and the variables.
func looksOutside(name string) bool {
	switch name {
	case "config", "dict", "flattened", "indexed_items", "inventory_hostnames", "items", "list", "nested", "sequence",
		"subelements", "template", "together", "varnames", "vars":
		return false
	}
	return true
}

// isOfFile reports whether the lookup file gave the answer.
func (a answer) isOfFile() bool {
	digest, found := strings.CutPrefix(a.question, "file")
	return found && len(digest) == digestSize
}

func question(name string, d jinja.Draw) string {
	asked := []value.Value{d.Input}
	for _, arg := range d.Args {
		if _, isText := arg.(string); isText || !d.Lookup { // Reading a lookup's lists would render items that it may not need.
			asked = append(asked, arg)
		}
	}
	switch name {
	case "random", "shuffle", "random_choice", "password_hash":
		name = byChance + name
	}
	return name + Digest(asked...)
}
