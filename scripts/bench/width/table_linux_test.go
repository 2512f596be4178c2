package width

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	// Ten times the input may take this many times as long: sorting, caches and noise add to the ten.
	maxGrowth = 20
	// Shorter times count as this in a growth, since one run can't tell them apart.
	noise = 5 * time.Millisecond
)

// taskTimes goes by the tasks' names.
type taskTimes map[string]time.Duration

// sample is a case at one size.
type sample struct {
	size          int
	leastPatience time.Duration
	dir           string
	data          string          // Says what is in its data.json, if it has one.
	walls         []time.Duration // Local, with --server, through the Go client.
	tasks         taskTimes
	work, ansible time.Duration // The tasks, or all of a command.
	stopped       bool          // Ansible had not finished.
	failed        bool
}

func (s *sample) ratio() float64 { return s.ansible.Seconds() / s.work.Seconds() }

func (s *sample) ratioText() string { return s.ofAnsible("%.1f", s.ratio()) }

func (s *sample) ofAnsible(format string, figure float64) string {
	switch {
	case s.ansible == 0:
		return ""
	case s.stopped:
		format = "> " + format
	}
	return fmt.Sprintf(format, figure)
}

type row struct {
	benchCase
	family  string
	samples []*sample
}

func (r *row) failed() bool {
	return slices.ContainsFunc(r.samples, func(s *sample) bool { return s.failed })
}

// growth is the most that any task or any way of running grew, and which that was.
func (r *row) growth() (most float64, what string) {
	if len(r.samples) < 2 {
		return 0, ""
	}
	usual, large := r.samples[0], r.samples[1]
	consider := func(name string, before, after time.Duration) {
		if grew := max(after, noise).Seconds() / max(before, noise).Seconds(); grew > most {
			most, what = grew, name
		}
	}
	for i, way := range []string{"local", "server", "client"}[:len(usual.walls)] {
		consider(way, usual.walls[i], large.walls[i])
	}
	for name, took := range usual.tasks {
		consider(name, took, large.tasks[name])
	}
	return most, what
}

type table struct {
	out          io.Writer
	ansibleStart time.Duration
	rows         []*row
	marked       int
}

func (t *table) line(cells ...string) {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | "))
}

func (t *table) heading() {
	fmt.Fprintf(t.out, "\nTimes are in ms. Ansible takes a further %d ms to start a playbook.\n\n", t.ansibleStart.Milliseconds())
	t.line("Case", "Size", "Local", "Server", "Go client", "Drover's work", "Ansible's", "Ratio", "Growth", "")
	fmt.Fprintln(t.out, "|---|--:|--:|--:|--:|--:|--:|--:|--:|---|")
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (t *table) add(rows []*row) {
	t.rows = append(t.rows, rows...)
	for _, r := range rows {
		for step, s := range r.samples {
			var size, growth string
			var marks []string
			if s.size > 0 {
				size = fmt.Sprint(s.size, " ", r.Units)
			}
			if most, what := r.growth(); step > 0 {
				growth = fmt.Sprintf("%.1f", most)
				if most > maxGrowth {
					marks = append(marks, "GROWS: "+what)
				}
			}
			if s.ansible > 0 && (s.work > s.ansible || slices.Max(s.walls) > s.ansible+t.ansibleStart) {
				marks = append(marks, "SLOWER")
			}
			t.marked += min(len(marks), 1)
			walls := make([]string, 3)
			for i, wall := range s.walls {
				walls[i] = fmt.Sprintf("%.0f", milliseconds(wall))
			}
			t.line(r.family+"/"+r.Name, size, walls[0], walls[1], walls[2], fmt.Sprintf("%.1f", milliseconds(s.work)),
				s.ofAnsible("%.0f", milliseconds(s.ansible)), s.ratioText(), growth, strings.Join(marks, ", "))
		}
	}
}

func (t *table) summary() {
	fmt.Fprintln(t.out)
	t.line("Family", "Cases", "Worst ratio", "Median ratio", "Ansible was stopped in", "Worst growth")
	fmt.Fprintln(t.out, "|---|--:|---|--:|---|---|")
	for rest := t.rows; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].family == rest[0].family {
			count++
		}
		t.summarize(rest[:count])
		rest = rest[count:]
	}
	fmt.Fprintf(t.out, "\n%d cases. Rows that are slower than Ansible or grow more than %d times: %d.\n\n", len(t.rows), maxGrowth, t.marked)
}

// summarize takes its ratios from the runs that Ansible finished. For the others it gives the lowest bound.
func (t *table) summarize(rows []*row) {
	var finished, stopped []*sample
	names := map[*sample]string{}
	var worst, median, cutShort, growth string
	var most float64
	for _, r := range rows {
		for _, s := range r.samples {
			if names[s] = r.Name; s.stopped {
				stopped = append(stopped, s)
			} else if s.ansible > 0 {
				finished = append(finished, s)
			}
		}
		if grew, _ := r.growth(); grew > most {
			most, growth = grew, fmt.Sprintf("%.1f (%s)", grew, r.Name)
		}
	}
	byRatio := func(a, b *sample) int { return cmp.Compare(a.ratio(), b.ratio()) }
	if slices.SortFunc(finished, byRatio); len(finished) > 0 {
		worst = fmt.Sprintf("%s (%s)", finished[0].ratioText(), names[finished[0]])
		median = finished[(len(finished)-1)/2].ratioText()
	}
	if len(stopped) > 0 {
		cutShort = fmt.Sprintf("%d of %d, all %s", len(stopped), len(stopped)+len(finished), slices.MinFunc(stopped, byRatio).ratioText())
	}
	t.line(rows[0].family, fmt.Sprint(len(rows)), worst, median, cutShort, growth)
}
