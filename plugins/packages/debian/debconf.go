package debian

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	debconfDir      = "/var/cache/debconf/"
	passwordOmitted = "(password omitted)"
)

// answers is what debconf holds for one package.
type answers struct {
	// shown has no passwords.
	shown     sdk.Values
	passwords map[string]string
	seen      map[string]bool
}

func readAnswers(ctx context.Context, t *sdk.Task, owner string) (*answers, error) {
	found := &answers{shown: sdk.Values{}, passwords: map[string]string{}, seen: map[string]bool{}}
	settings, _ := os.ReadFile("/etc/debconf.conf")
	if t.Getenv("DEBCONF_SYSTEMRC") == "" && strings.Contains(string(settings), "\nFilename: "+debconfDir+"config.dat\n") {
		return found, found.readFiles(owner)
	}
	out, err := tool.Query(ctx, t, "debconf-show", "--", owner)
	for line := range strings.Lines(out) {
		question, value, _ := strings.Cut(strings.TrimLeft(line, "* "), ":")
		found.shown.Set(question, strings.TrimSpace(value))
		found.seen[question] = strings.HasPrefix(line, "*")
	}
	return found, err
}

// readFiles reads debconf's databases in their usual place, which spares the start of Perl.
func (found *answers) readFiles(owner string) error {
	var templates []byte
	for _, name := range []string{"config.dat", "passwords.dat"} {
		content, err := tool.Read(debconfDir + name)
		if err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
		for s := range stanzas(string(content)) {
			if !slices.Contains(strings.Split(s.field("Owners"), ", "), owner) {
				continue
			}
			question := s.field("Name")
			value, answered := s.lookUp("Value")
			if name == "passwords.dat" {
				found.passwords[question], value = value, passwordOmitted
			} else if !answered {
				if templates == nil {
					if templates, err = tool.Read(debconfDir + "templates.dat"); err != nil {
						return err
					}
				}
				value = defaultAnswer(string(templates), s.field("Template"))
			}
			found.shown.Set(question, value)
			found.seen[question] = strings.Contains(s.field("Flags"), "seen")
		}
	}
	return nil
}

func defaultAnswer(templates, name string) string {
	for s := range stanzas(templates) {
		if s.field("Name") == name {
			return s.field("Default")
		}
	}
	return ""
}

// holds reports whether the question already has that answer.
func (found *answers) holds(a spec.Debconf, answer string) bool {
	question := a.Question
	current, known := found.shown.Get(question).(string)
	answer = strings.TrimSpace(answer)
	switch a.VType {
	case "password":
		current, known = found.passwords[question]
	case "seen":
		current = fmt.Sprint(found.seen[question])
	case "boolean":
		current = strings.ToLower(current)
	case "multiselect":
		if _, isList := a.Value.([]any); isList { // In text, the order is meant.
			current, answer = sortedChoices(current), sortedChoices(answer)
		}
	}
	return known && current == answer
}

func sortedChoices(answer string) string {
	return strings.Join(slices.Sorted(slices.Values(tool.Names(strings.Split(answer, ",")))), ", ")
}

func answerText(a spec.Debconf) (string, error) {
	answer := spec.Text(a.Value)
	if items, isList := a.Value.([]any); isList && a.VType == "multiselect" {
		choices := make([]string, len(items))
		for i, item := range items {
			choices[i] = spec.Text(item)
		}
		answer = strings.Join(choices, ", ")
	} else if a.VType == "boolean" || a.VType == "seen" {
		answer = strings.ToLower(answer)
	}
	// debconf-set-selections reads words and lines, so these would set something else.
	if answer = strings.TrimRight(answer, "\r\n"); strings.Contains(answer, "\n") || strings.ContainsAny(a.Name+a.Question, " \t\n") {
		return "", errors.New("value must be one line, and name and question one word each")
	}
	return answer, nil
}

func planDebconf(ctx context.Context, t *sdk.Task, a spec.Debconf) (plan sdk.Plan, _ error) {
	found, err := readAnswers(ctx, t, a.Name)
	if err != nil {
		return plan, err
	}
	answer, err := answerText(a)
	if plan.Values = sdk.NewValues("msg", "", "current", found.shown); err != nil || a.Question == "" || found.holds(a, answer) {
		return plan, err
	}
	previous, _ := found.shown.Get(a.Question).(string)
	before, after := sdk.NewValues(a.Question, previous), sdk.NewValues(a.Question, answer)
	if a.VType == "password" {
		after.Set(a.Question, passwordOmitted)
	}
	found.shown.Update(before)
	plan.Values.Update(sdk.NewValues("current", after, "previous", found.shown))
	argv := append([]string{"debconf-set-selections"}, tool.Flags(map[string]bool{"--unseen": a.Unseen})...)
	plan.Changes = []sdk.Change{{
		Diff: func() sdk.Diff { return sdk.Diff{Before: before, After: after} },
		Apply: func(ctx context.Context) error {
			return feed(ctx, t, strings.Join([]string{a.Name, a.Question, a.VType, answer}, " "), argv...)
		},
	}}
	return plan, nil
}
