package check

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/drover-project/drover/internal/diag"
)

// Status says how Drover runs a module or plugin.
type Status string

// The statuses, from best to worst.
const (
	Native      Status = "native"
	OnHosts     Status = "agent" // A third-party plugin, which only the hosts can vouch for.
	Bridged     Status = "bridged"
	Unsupported Status = "unsupported"
)

var statuses = []Status{Native, OnHosts, Bridged, Unsupported}

// Item is a module or plugin that the playbooks use.
type Item struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Status Status `json:"status"`
	// File is the code of a bridged item, and Shadowed the files that lost to it.
	File     string   `json:"file,omitempty"`
	Shadowed []string `json:"shadowed,omitempty"`
	// Count is how many places use it, however often each runs.
	Count  int     `json:"count"`
	Places []Place `json:"places"`
}

// Place is a diag.Pos with names for JSON.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Col  int    `json:"column,omitempty"`
}

// Problem is an error or a warning.
type Problem struct {
	Place
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// family, if set, folds problems whose messages differ.
	family string
}

func problemOf(err error) Problem {
	placed, ok := errors.AsType[*diag.Error](err)
	if !ok {
		return Problem{Message: err.Error()}
	}
	message := err.Error()
	if outermost, ok := err.(*diag.Error); ok { //nolint:errorlint // One that is wrapped has its place amid other words.
		message = outermost.Err.Error()
	}
	return Problem{Place: Place(placed.Pos), Message: message, Hint: placed.Hint}
}

// Err is the problem as an error.
func (p Problem) Err() error {
	return &diag.Error{Pos: diag.Pos(p.Place), Err: errors.New(p.Message), Hint: p.Hint}
}

// Report is all that a check found.
type Report struct {
	Version   int       `json:"version"`
	Plays     int       `json:"plays"`
	Roles     int       `json:"roles"`
	Tasks     int       `json:"tasks"`
	Templates int       `json:"templates"`
	Errors    []Problem `json:"errors"`
	Warnings  []Problem `json:"warnings"`
	Uses      []*Item   `json:"uses"`
}

// Unsupported lists what is used and can't run.
func (r *Report) Unsupported() []*Item {
	return slices.DeleteFunc(slices.Clone(r.Uses), func(item *Item) bool { return item.Status != Unsupported })
}

// Passes says that there is no error and nothing unsupported, and if strict, no warning either.
func (r *Report) Passes(strict bool) bool {
	return len(r.Errors) == 0 && len(r.Unsupported()) == 0 && (!strict || len(r.Warnings) == 0)
}

func comparePlaces(a, b Place) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Col, b.Col))
}

// tidy sorts the report, and drops what a file that is read twice has repeated.
func (r *Report) tidy() {
	byPlace := func(a, b Problem) int {
		return cmp.Or(comparePlaces(a.Place, b.Place), cmp.Compare(a.Message, b.Message))
	}
	same := func(a, b Problem) bool { return byPlace(a, b) == 0 }
	slices.SortStableFunc(r.Errors, byPlace)
	slices.SortStableFunc(r.Warnings, byPlace)
	r.Errors = slices.CompactFunc(r.Errors, same)
	r.Warnings = slices.DeleteFunc(slices.CompactFunc(r.Warnings, same), func(p Problem) bool {
		_, isError := slices.BinarySearchFunc(r.Errors, p, byPlace)
		return isError
	})
	for _, item := range r.Uses {
		slices.SortFunc(item.Places, comparePlaces)
		item.Places = slices.Compact(item.Places)
		item.Count = len(item.Places)
	}
	slices.SortFunc(r.Uses, func(a, b *Item) int {
		return cmp.Or(slices.Index(statuses, a.Status)-slices.Index(statuses, b.Status),
			cmp.Compare(a.Kind, b.Kind), b.Count-a.Count, cmp.Compare(a.Name, b.Name))
	})
}

// WriteSummary writes a table of what is used, and the totals. Native items get
// rows only if all is set. Names and paths go through show.
func (r *Report) WriteSummary(w io.Writer, all bool, show func(string) string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	header := "STATUS\tKIND\tNAME\tUSES\tFIRST AT\n"
	items, uses := map[Status]int{}, map[Status]int{}
	for _, item := range r.Uses {
		items[item.Status]++
		uses[item.Status] += item.Count
		if all || item.Status != Native {
			_, _ = fmt.Fprintf(table, "%s%s\t%s\t%s\t%d\t%s\n", header, item.Status, item.Kind, show(item.Name), item.Count, show(diag.Pos(item.Places[0]).String()))
			header = ""
		}
	}
	if header == "" {
		_, _ = fmt.Fprintln(table)
	}
	var totals []string
	for _, status := range statuses {
		if status != OnHosts || items[status] > 0 {
			totals = append(totals, fmt.Sprintf("%d %s (%s)", items[status], status, counted(uses[status], "use")))
		}
	}
	_, _ = fmt.Fprintf(table, "Checked %s, %s, %s and %s: %s, %s.\nModules and plugins: %s.\n",
		counted(r.Plays, "play"), counted(r.Roles, "role"), counted(r.Tasks, "task"), counted(r.Templates, "template"),
		counted(len(r.Errors), "error"), counted(len(r.Warnings), "warning"), strings.Join(totals, ", "))
	return table.Flush() // It reports any earlier failure to write.
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
