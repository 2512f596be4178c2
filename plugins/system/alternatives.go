package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const defaultPriority = 50

// linkGroup is what update-alternatives knows of a name, and of one alternative for it.
type linkGroup struct {
	link, selected    string
	manual, installed bool
	priority          int
	// followers gives each subcommand's link and path, by its name.
	followers map[string]spec.Subcommand
}

// parseLinkGroup reads the output of --display, as Debian's and Red Hat's programs word it.
func parseLinkGroup(text, path string) linkGroup {
	g := linkGroup{priority: defaultPriority, followers: map[string]spec.Subcommand{}}
	links, alternative := map[string]string{}, ""
	for i, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		word, rest, _ := strings.Cut(line, " ")
		if i == 0 {
			_, mode, _ := strings.Cut(line, " - ")
			g.manual = strings.Contains(mode, "manual")
		} else if selected, ok := strings.CutPrefix(line, "link currently points to "); ok {
			g.selected = selected
		} else if strings.HasPrefix(line, "/") {
			if alternative, _, _ = strings.Cut(line, " - "); alternative == path {
				g.installed, g.priority = true, atoi(line[strings.LastIndex(line, " ")+1:])
			}
		} else if name, link, ok := strings.Cut(rest, " is /"); ok && word == "link" {
			g.link = "/" + link
		} else if ok {
			links[name] = "/" + link
		} else if name, target, ok := strings.Cut(rest, ": /"); ok && alternative == path {
			g.followers[name] = spec.Subcommand{Name: name, Link: spec.Path(links[name]), Path: spec.Path("/" + target)}
		}
	}
	return g
}

func (g linkGroup) hasFollowers(wanted []spec.Subcommand) bool {
	byName := map[string]spec.Subcommand{}
	for _, follower := range wanted {
		byName[follower.Name] = follower
	}
	return maps.EqualFunc(g.followers, byName, func(have, want spec.Subcommand) bool {
		return have.Path == want.Path && cmp.Or(have.Link, want.Link) == want.Link
	})
}

func planAlternatives(ctx context.Context, t *sdk.Task, a spec.Alternatives) (sdk.Plan, error) {
	if err := checkName("name", a.Name); err != nil {
		return sdk.Plan{}, err
	}
	command := func(words ...string) *tool { return newTool(t, "update-alternatives").add(words...) }
	path := string(a.Path)
	exit, err := command("--display", a.Name).try(ctx) // It fails for a name that is new.
	if err != nil {
		return sdk.Plan{}, err
	}
	now := parseLinkGroup(string(exit.Stdout), path)
	var plan sdk.Plan
	var done []string
	act := func(c *tool, what string, before, after any) {
		plan.Changes = append(plan.Changes, sdk.Change{Apply: c.run, Diff: func() sdk.Diff {
			return sdk.Diff{Before: sdk.NewValues(what, before), After: sdk.NewValues(what, after)}
		}})
		done = append(done, fmt.Sprintf("The %s of %s for %s is now %v.", what, path, a.Name, after))
	}
	priority := *cmp.Or(a.Priority, &now.priority)
	if a.State == "absent" && now.installed {
		act(command("--remove", a.Name, path), "state", "present", "absent")
	}
	if a.State != "absent" && (!now.installed || priority != now.priority || a.Subcommands != nil && !now.hasFollowers(a.Subcommands)) {
		link := cmp.Or(string(a.Link), now.link)
		if !fileops.Exists(path) {
			return sdk.Plan{}, fmt.Errorf("%s does not exist, so it can't be an alternative", path)
		} else if link == "" {
			return sdk.Plan{}, errors.New("link is needed to install this alternative")
		}
		install := command("--install", link, a.Name, path, strconv.Itoa(priority))
		for _, follower := range a.Subcommands {
			install.add("--slave", string(follower.Link), follower.Name, string(follower.Path))
		}
		act(install, "priority", pick[any](now.installed, now.priority, nil), priority)
	}
	if a.State == "selected" && now.selected != path {
		act(command("--set", a.Name, path), "state", "present", "selected")
	}
	if a.State == "auto" && now.manual {
		act(command("--auto", a.Name), "mode", "manual", "auto")
	}
	plan.Values = sdk.NewValues("msg", strings.Join(done, " "))
	return plan, nil
}
