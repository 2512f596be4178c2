package store

import (
	"strings"
	"unicode"
	"unicode/utf8"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// HasText says whether a job's kind and title, id, caller or revision hold a text, in any case.
// Jobs gives all such jobs, and for a text that is not ASCII maybe others.
func HasText(job *controllerv1.Job, search string) bool {
	searched := strings.Join([]string{job.GetKind(), job.GetTitle(), job.GetId(), job.GetCaller(), job.GetRevision()}, " ")
	return strings.Contains(strings.ToLower(searched), strings.ToLower(search))
}

// searchFilter lets any text stand for a letter outside ASCII, whose case the database may not know.
func searchFilter(p *params, search string) string {
	literal := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text(search))
	pattern := strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.SimpleFold(r) != r {
			return '%'
		}
		return r
	}, literal)
	const searched = "kind || ' ' || title || ' ' || id || ' ' || caller || ' ' || revision"
	return "LOWER(" + searched + ") LIKE LOWER(" + p.add("%"+pattern+"%") + ") ESCAPE '!'"
}
