package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/plugins/files/textedit"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const byteOrderMark = "\ufeff"

// document is a text file that is being edited.
type document struct {
	*fileops.File
	task    *sdk.Task
	args    spec.TextFile
	charset charset.Charset
	// text is without the byte order mark, which mark keeps.
	text, mark string
	create     bool // Write it even if the text is to stay empty.
	bareHeader bool // Its diff is headed by the path alone.
	// What plan has found to change.
	attrChanges []sdk.Change
	rewritten   bool
}

// linkRule says what an edit does with a link at its path.
type linkRule int

const (
	editTarget   linkRule = iota // The content goes to the target, and the attributes to the link.
	followWholly                 // Both go to the target.
	replaceLink
)

// openDocument reads the file. If it is missing and may not be, missing is the message, with %s for its path.
func openDocument(ctx context.Context, t *sdk.Task, a spec.TextFile, links linkRule, missing string) (*document, error) {
	d := &document{task: t, args: a}
	var err error
	if d.File, err = fileops.InspectToEdit(ctx, t, string(a.Path), links != replaceLink); err != nil {
		return nil, err
	}
	if links == editTarget {
		d.ContentOnly()
	}
	if d.IsDir() {
		return nil, sdk.Fail(fmt.Sprintf("Path %s is a directory !", a.Path), "rc", 256)
	}
	if !d.Exists() && missing != "" {
		return nil, sdk.Fail(fmt.Sprintf(missing, a.Path), "rc", 257)
	}
	if d.charset, err = charset.Find(a.Encoding); err != nil {
		return nil, sdk.Decline(err.Error())
	}
	content, err := d.Read()
	if err != nil {
		return nil, err
	}
	if d.text, err = d.charset.Decode(content); err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	if rest, marked := strings.CutPrefix(d.text, byteOrderMark); marked {
		d.text, d.mark = rest, byteOrderMark
	}
	return d, nil
}

// unixText is the text with CRLF read as LF. As under Ansible, a file that is then changed is written so.
func (d *document) unixText() string {
	d.text = strings.ReplaceAll(d.text, "\r\n", "\n")
	return d.text
}

// plan returns the changes that give the file the edited text and the task's attributes.
// The name of a backup is reported under backupKey.
func (d *document) plan(ctx context.Context, edited, message, backupKey string) (sdk.Plan, error) {
	attrs, err := fileops.Resolve(ctx, d.task, d.args.FileAttrs)
	if err != nil {
		return sdk.Plan{}, err
	}
	changes, err := d.AttrChanges(ctx, attrs)
	if err != nil {
		return sdk.Plan{}, err
	}
	if changes != nil {
		message = strings.TrimPrefix(message+" and ownership, perms or SE linux context changed", " and ")
	}
	d.attrChanges = changes
	d.rewritten = edited != d.text || d.create
	if d.rewritten {
		content, err := d.charset.Encode(d.mark + edited)
		if err != nil {
			return sdk.Plan{}, sdk.Decline(err.Error()) // Python's tables have a few characters more.
		}
		write := fileops.Write{Attrs: attrs, Safeguards: d.args.Safeguards, MakeDirs: true, Birth: fileops.Moved}
		if changes, err = d.ChangesTo(ctx, content, write); err != nil {
			return sdk.Plan{}, err
		}
		for i := range changes {
			changes[i] = d.asEdit(changes[i], edited)
		}
	}
	return sdk.Plan{Changes: changes, Values: sdk.NewValues("msg", message), After: func(_ context.Context, values *sdk.Values) error {
		if d.Backup != "" {
			values.Set(backupKey, d.Backup)
		}
		return nil
	}}, nil
}

// asEdit shows a write as text, whatever the file's size and encoding, and words a rejection as Ansible's editors do.
func (d *document) asEdit(write sdk.Change, edited string) sdk.Change {
	return sdk.Change{
		Diff: func() sdk.Diff {
			const maxShown = 16 << 20
			if len(d.text)+len(edited) > maxShown {
				return sdk.Diff{BeforeLarger: maxShown / 2}
			}
			return d.contentDiff(d.text, edited)
		},
		Apply: func(ctx context.Context) error {
			err := write.Apply(ctx)
			if rejected, ok := errors.AsType[*fileops.Rejected](err); ok {
				return fmt.Errorf("%w: rc:%d error:%s", err, rejected.Code, rejected.Stderr)
			}
			return err
		},
	}
}

func (d *document) contentDiff(before, after string) sdk.Diff {
	header := string(d.args.Path) + " (content)"
	if d.bareHeader {
		header = string(d.args.Path)
	}
	return sdk.Diff{Before: before, After: after, BeforeHeader: header, AfterHeader: header}
}

// blankDiff is the diff of the content when that is unchanged, or not asked for.
func (d *document) blankDiff() sdk.Diff {
	if d.task.DiffMode() && len(d.text) <= fileops.MaxDiff {
		return d.contentDiff(d.text, d.text)
	}
	return d.contentDiff("", "")
}

// listDiffs makes the result's diff what playbooks index: first that of the content, then that of the attributes.
func (d *document) listDiffs(plan *sdk.Plan) {
	header := string(d.args.Path) + " (file attributes)"
	diffs := []sdk.Diff{d.blankDiff(), {BeforeHeader: header, AfterHeader: header}}
	if d.task.DiffMode() && len(d.attrChanges) > 0 {
		shown := d.attrChanges[0].Diff()
		diffs[1].Before = shown.Before
		diffs[1].After = shown.After
	}
	for i, change := range plan.Changes {
		if d.task.DiffMode() && d.rewritten {
			diffs[0] = change.Diff()
		}
		plan.Changes[i].Diff = nil
	}
	plan.Values.Set("diff", diffs)
}

func unless(allowed bool, message string) string {
	if allowed {
		return ""
	}
	return message
}

func planLineInFile(ctx context.Context, t *sdk.Task, a spec.LineInFile) (sdk.Plan, error) {
	absent := a.State == "absent"
	switch {
	case absent && a.Line == nil && a.Regexp == nil && a.SearchString == nil:
		return sdk.Plan{}, errors.New("one of line, search_string, or regexp is required with state=absent")
	case !absent && a.Backrefs && a.Regexp == nil:
		return sdk.Plan{}, errors.New("regexp is required with backrefs=true")
	case !absent && a.Line == nil:
		return sdk.Plan{}, errors.New("line is required with state=present")
	}
	if pattern := cmp.Or(a.Regexp, a.SearchString); pattern != nil && *pattern == "" {
		t.Warn("regexp or search_string is empty, so it matches every line of the file; if that is meant, use '^' as regexp")
	}
	d, err := openDocument(ctx, t, a.TextFile, editTarget, unless(a.Create || absent, "Destination %s does not exist !"))
	if err != nil {
		return sdk.Plan{}, err
	}
	if absent && !d.Exists() {
		return sdk.Plan{Values: sdk.NewValues("msg", "file not present")}, nil
	}
	line := textedit.Line{Text: a.Line, Regexp: a.Regexp, Search: a.SearchString,
		InsertAfter: a.InsertAfter, InsertBefore: a.InsertBefore, Backrefs: a.Backrefs, FirstMatch: a.FirstMatch}
	var edited, message string
	values := sdk.NewValues("backup", "")
	if absent {
		var found int
		if edited, found, err = line.Remove(d.unixText()); found > 0 {
			message = fmt.Sprintf("%d line(s) removed", found)
		}
		values.Set("found", found)
	} else {
		edited, message, err = line.Ensure(d.unixText())
	}
	if err != nil {
		return sdk.Plan{}, err
	}
	plan, err := d.plan(ctx, edited, message, "backup")
	d.listDiffs(&plan)
	plan.Values.Update(values)
	return plan, err
}

func planBlockInFile(ctx context.Context, t *sdk.Task, a spec.BlockInFile) (sdk.Plan, error) {
	d, err := openDocument(ctx, t, a.TextFile, editTarget, unless(a.Create, "Path %s does not exist !"))
	if err != nil {
		return sdk.Plan{}, err
	}
	block := textedit.Block{
		Text: a.Block, Begin: strings.ReplaceAll(a.Marker, "{mark}", a.MarkerBegin), End: strings.ReplaceAll(a.Marker, "{mark}", a.MarkerEnd),
		InsertAfter: a.InsertAfter, InsertBefore: a.InsertBefore, PrependNewline: a.PrependNewline, AppendNewline: a.AppendNewline,
	}
	if a.State == "absent" {
		if block.Text = ""; !d.Exists() {
			return sdk.Plan{Values: sdk.NewValues("msg", fmt.Sprintf("File %s not present", a.Path))}, nil
		}
	}
	edited, err := block.Apply(d.text)
	message := "Block inserted"
	switch {
	case err != nil:
		return sdk.Plan{}, err
	case !d.Exists():
		message, d.create = "File created", true
	case edited == d.text:
		message = ""
	case block.Text == "":
		message = "Block removed"
	}
	plan, err := d.plan(ctx, edited, message, "backup_file")
	d.listDiffs(&plan)
	return plan, err
}

func planReplace(ctx context.Context, t *sdk.Task, a spec.Replace) (sdk.Plan, error) {
	d, err := openDocument(ctx, t, a.TextFile, editTarget, "Path %s does not exist !")
	if err != nil {
		return sdk.Plan{}, err
	}
	d.bareHeader = true
	edited, message, err := textedit.Replacement{Regexp: a.Regexp, With: a.Replace, After: a.After, Before: a.Before}.Apply(d.unixText())
	if err != nil {
		return sdk.Plan{}, fmt.Errorf("Unable to process replace: %w", err) //nolint:staticcheck // Playbooks test for these words.
	}
	plan, err := d.plan(ctx, edited, message, "backup_file")
	plan.Values.Set("rc", 0)
	return plan, err
}
