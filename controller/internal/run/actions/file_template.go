package actions

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/spec"
)

func templateAction(ctx context.Context, t *Task) (*value.Dict, error) {
	a, err := decodeArgs[spec.Template](t)
	if err != nil {
		return nil, err
	}
	encoding, err := charset.Find(a.OutputEncoding)
	if err != nil {
		return decline(t.Errorf("output_encoding", "%w", err)), nil
	}
	syntax, err := t.templateSyntax(a)
	if err != nil {
		return nil, err
	}
	path, err := t.find("src", "templates", string(a.Src))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, t.Errorf("src", "read the template %s: %w", path, cmp.Or(err, safefile.ErrNotRegular))
	}
	vars, err := lookups.TemplateVars(t.Vars, string(a.Src), path, string(a.Dest), t.Config.AnsibleManaged)
	if err != nil {
		return nil, t.Errorf("src", "%w", err)
	}
	text, err := t.Vars.With(vars).RenderFile(path, jinja.FileOptions{SearchPath: lookups.IncludePath(t.SearchPath, path), Syntax: syntax})
	if err != nil {
		return nil, err
	}
	content, err := encoding.Encode(text)
	if err != nil {
		return decline(t.Errorf("output_encoding", "%w", err)), nil
	}
	return t.forCopy().with("src", path).send(ctx, OfferBytes(filepath.Base(path), safefile.MetaOf(info).Perm, content))
}

func (t *Task) templateSyntax(a spec.Template) (jinja.Syntax, error) {
	s := jinja.DefaultSyntax()
	s.BlockStart, s.BlockEnd = a.BlockStartString, a.BlockEndString
	s.VariableStart, s.VariableEnd = a.VariableStartString, a.VariableEndString
	s.CommentStart, s.CommentEnd = a.CommentStartString, a.CommentEndString
	s.TrimBlocks, s.LstripBlocks = a.TrimBlocks, a.LstripBlocks
	s.Newline = strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(cmp.Or(a.NewlineSequence, "\n"))
	if s.Newline != "\n" && s.Newline != "\r" && s.Newline != "\r\n" {
		return s, t.Errorf("newline_sequence", `newline_sequence needs to be one of: \n, \r or \r\n`)
	}
	if s.BlockStart == "" || s.BlockEnd == "" || s.VariableStart == "" || s.VariableEnd == "" || s.CommentStart == "" || s.CommentEnd == "" {
		return s, diag.Errorf(t.Pos, "the strings that open and close a template's tags can't be empty")
	}
	return s, nil
}

// decline is the result of an action that leaves its task to Ansible's, if that is there.
func decline(why error) *value.Dict {
	return value.DictOf("changed", false, "failed", true, "msg", why.Error(), spec.DeclinedKey, true)
}
