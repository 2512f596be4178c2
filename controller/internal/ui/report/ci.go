package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// summaryHosts keeps a step summary well under GitHub's limit of 1 MiB.
const summaryHosts = 200

// CI says which CI system reads the log, if any.
type CI struct {
	GitHub, GitLab bool
	Workspace      string // Annotations name files relative to it.
	StepSummary    string // The file that takes GitHub's step summary.
}

// DetectCI reads the variables that the runners set.
func DetectCI(getenv func(string) string) CI {
	if getenv("GITHUB_ACTIONS") == "true" {
		return CI{GitHub: true, Workspace: getenv("GITHUB_WORKSPACE"), StepSummary: getenv("GITHUB_STEP_SUMMARY")}
	}
	return CI{GitLab: getenv("GITLAB_CI") == "true"}
}

// fold is the part of a CI log that the reader can collapse: one task.
type fold struct {
	ci    CI
	now   int64
	count int
	open  bool
}

func (f *fold) start(p *page, title string) {
	f.end(p)
	f.open = true
	f.count++
	if f.ci.GitHub {
		p.buf = fmt.Appendf(p.buf, "::group::%s\n", gitHubData(title))
	} else if f.ci.GitLab {
		p.buf = fmt.Appendf(p.buf, "\x1b[0Ksection_start:%d:drover_task_%d\r\x1b[0K%s\n", f.now, f.count, Safe(title))
	}
}

// end also comes before a failure, which must not be folded away.
func (f *fold) end(p *page) {
	if f.open && f.ci.GitHub {
		p.buf = append(p.buf, "::endgroup::\n"...)
	} else if f.open && f.ci.GitLab {
		p.buf = fmt.Appendf(p.buf, "\x1b[0Ksection_end:%d:drover_task_%d\r\x1b[0K\n", f.now, f.count)
	}
	f.open = false
}

func gitHubData(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "%", "%25"), "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "%0A")
}

func gitHubProperty(text string) string {
	return strings.NewReplacer(":", "%3A", ",", "%2C").Replace(gitHubData(text))
}

// annotate marks a failure on its line of the pull request.
func (ci CI) annotate(p *page, title, message string, at *eventsv1.Position) {
	if !ci.GitHub {
		return
	}
	p.buf = append(p.buf, "::error "...)
	if file := at.GetFile(); file != "" {
		if abs, err := filepath.Abs(file); err == nil && ci.Workspace != "" {
			file = strings.TrimPrefix(abs, filepath.Clean(ci.Workspace)+"/")
		}
		p.buf = fmt.Appendf(p.buf, "file=%s,line=%d,col=%d,", gitHubProperty(file), max(at.GetLine(), 1), max(at.GetColumn(), 1))
	}
	p.buf = fmt.Appendf(p.buf, "title=%s::%s\n", gitHubProperty(title), gitHubData(message))
}

// stepSummary adds the failures and the recap to the page of a GitHub Actions run.
type stepSummary struct {
	path     string
	failures *failures
	errors   []string
	end      *eventsv1.RunEnded
}

func (s *stepSummary) event(e *eventsv1.Event, of *task) {
	if r := e.GetResult(); r != nil {
		s.failures.note(e.GetHost(), of, r)
	} else if n := e.GetNotice(); n.GetLevel() == eventsv1.Level_LEVEL_ERROR {
		s.errors = append(s.errors, n.GetText()+problemOf(n.GetFailure()).text)
	} else if end := e.GetRunEnded(); end != nil {
		s.end = end
	}
}

func (s *stepSummary) close() error {
	if s.end == nil {
		return nil
	}
	md := fmt.Appendf(nil, "### Drover: exit code %d\n\n", s.end.GetExitCode())
	for _, text := range s.errors {
		md = fmt.Appendf(md, "- %s\n", markdown(shorten(text)))
	}
	for _, g := range s.failures.first() {
		md = fmt.Appendf(md, "- %s: %s<br>%s\n", markdown(HostList(g.hosts)), markdown(g.outcome()), markdown(g.message))
	}
	md = appendRecapTable(md, s.end.GetRecap())
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("write the step summary: %w", err)
	}
	_, err = file.Write(md)
	return errors.Join(err, file.Close())
}

func appendRecapTable(md []byte, recap []*eventsv1.HostRecap) []byte {
	if len(recap) == 0 {
		return md
	}
	trouble := func(h *eventsv1.HostRecap) int { return int(h.GetFailed() + h.GetUnreachable()) }
	recap = slices.Clone(recap)
	slices.SortStableFunc(recap, func(a, b *eventsv1.HostRecap) int { return trouble(b) - trouble(a) })
	md = append(md, "\n| host | ok | changed | unreachable | failed | skipped | rescued | ignored |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"...)
	for _, h := range recap[:min(len(recap), summaryHosts)] {
		md = fmt.Appendf(md, "| %s |", strings.ReplaceAll(markdown(h.GetHost()), "|", `\|`))
		for _, count := range counts(h) {
			md = fmt.Appendf(md, " %d |", count.n)
		}
		md = append(md, '\n')
	}
	if more := len(recap) - summaryHosts; more > 0 {
		md = fmt.Appendf(md, "\nand %d more hosts\n", more)
	}
	return append(md, '\n')
}

// markdown keeps text from being markup, a link or a mention. A code span does that with
// no escapes, which would keep GitHub from finding a token in the text and masking it.
func markdown(text string) string {
	text = Safe(strings.ReplaceAll(text, "\n", " "))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}
