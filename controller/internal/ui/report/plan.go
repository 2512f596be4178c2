package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// tellsOfFailure picks the events that are shown while a plan is made.
func tellsOfFailure(e *eventsv1.Event) bool {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_Result:
		return kind.Result.GetFailure() != nil && !kind.Result.GetIgnored() && !kind.Result.GetRescued()
	case *eventsv1.Event_Notice, *eventsv1.Event_Prompt, *eventsv1.Event_PromptClosed:
		return true
	}
	return false
}

// Plan writes a plan for people: first the changes, then the tasks that could not be predicted.
func Plan(plan *controllerv1.Plan, colored bool) []byte {
	p := page{colored: colored}
	var changes, unpredicted []*controllerv1.PlannedTask
	affected := map[string]bool{}
	for _, t := range plan.GetReview().GetTasks() {
		if t.GetUnpredicted() == "" {
			changes = append(changes, t)
		} else {
			unpredicted = append(unpredicted, t)
		}
		for _, host := range t.GetHosts() {
			affected[host] = true
		}
	}
	p.plannedTasks("WOULD CHANGE", yellow, "~ ", changes)
	p.plannedTasks("COULD NOT PREDICT", purple, "? ", unpredicted)
	if len(unpredicted) > 0 {
		p.line(plain, "These run if their conditions hold, and what they do may alter what later tasks find.")
	}
	p.linef(plain, "Plan: %s and %s, on %d of %s.", diag.Count(len(changes), "change"), diag.Count(len(unpredicted), "unpredicted task"),
		len(affected), diag.Count(len(plan.GetReview().GetHosts()), "host"))
	p.linef(plain, "Digest: %s", plan.GetDigest())
	p.linef(plain, "Expires: %s", plan.GetExpires().AsTime().Format(time.RFC3339))
	if by := plan.GetApprovedBy(); by != "" {
		p.linef(plain, "Approved by: %s", by)
	}
	if id := plan.GetApplyJobId(); id != "" {
		p.linef(plain, "Applied by job: %s", id)
	}
	return p.buf
}

func (p *page) plannedTasks(heading string, c color, mark string, tasks []*controllerv1.PlannedTask) {
	if len(tasks) == 0 {
		return
	}
	p.line(plain, "")
	p.line(c, heading)
	for _, t := range tasks {
		title := t.GetName()
		if t.Item != nil {
			title += " (item=" + t.GetItem() + ")"
		}
		if at := t.GetPosition(); at.GetFile() != "" {
			title += fmt.Sprintf("  [%s:%d]", at.GetFile(), at.GetLine())
		}
		hosts := allHosts(slices.Clone(t.GetHosts()))
		if t.GetDelegatedTo() != "" {
			hosts += " -> " + t.GetDelegatedTo()
		}
		p.line(c, mark+title)
		p.line(plain, "  on "+hosts)
		if t.GetUnpredicted() != "" {
			p.lines(plain, "  because ", "    ", t.GetUnpredicted())
		}
		if t.GetArgs() != "" {
			p.line(plain, "  "+t.GetAction()+": "+t.GetArgs())
		}
		p.diff(t.GetDiff())
	}
}
