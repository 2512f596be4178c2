package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// describe answers --syntax-check and the --list flags.
func (in *invocation) describe(ctx context.Context, e *engine.Engine, books []*playbook.Playbook, term *terminal.Terminal) error {
	listing := playbook.Listing{Tasks: in.list.tasks, Tags: in.list.tags, Selection: e.Tags(), Safe: report.Safe}
	if in.list.hosts {
		listing.Hosts = func(play *playbook.Play) ([]string, error) { return e.Hosts(ctx, play) }
	}
	if in.options.AdHoc != nil && in.list.hosts {
		hosts, err := listing.Hosts(books[0].Plays[0])
		if err != nil {
			return err
		}
		text := fmt.Appendf(nil, "  hosts (%d):\n", len(hosts))
		for _, host := range hosts {
			text = fmt.Appendf(text, "    %s\n", report.Safe(host))
		}
		term.Print(text)
		return nil
	}
	for _, book := range books {
		var refusals []error
		for _, play := range book.Plays {
			if in.syntaxCheck {
				refusals = append(refusals, e.Loader.Preflight(play, e.Tags()))
			}
		}
		text, err := e.Loader.List(book, listing)
		if err := errors.Join(append(refusals, err)...); err != nil {
			return exitWith(engine.ExitBadPlaybook, err)
		}
		term.Print(text)
	}
	return nil
}
