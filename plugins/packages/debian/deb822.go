package debian

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/packages/pgp"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

const keyringsDir = "/etc/apt/keyrings"

func planDeb822(ctx context.Context, t *sdk.Task, a spec.Deb822Repository) (plan sdk.Plan, _ error) {
	slug := slugOf(a.Name)
	if slug == "" {
		return plan, fmt.Errorf("name must hold a letter or a digit, since it names the file; got %q", a.Name)
	}
	dest, keyBase := filepath.Join(sourcesDir, slug+".sources"), filepath.Join(keyringsDir, slug)
	plan.Values = sdk.NewValues("repo", nil, "dest", dest, "key_filename", nil)
	plan.After = fileops.Describing(t, dest)
	if a.State == "absent" {
		plan.Values.Set("key_filename", keyBase+".gpg")
		for _, path := range []string{dest, keyBase + ".asc", keyBase + ".gpg"} {
			changes, err := tool.Remove(t, path)
			if plan.Changes = append(plan.Changes, changes...); err != nil {
				return plan, err
			}
		}
		return plan, nil
	}
	if tool.IsURL(a.SignedBy) {
		key, err := web.Get(ctx, t, web.Request(t, a.SignedBy, true))
		if err != nil {
			return plan, fmt.Errorf("signed_by: %w", err)
		}
		if _, err := pgp.ParseSome(key); err != nil {
			return plan, fmt.Errorf("signed_by: %s: %w", webclient.Redact(a.SignedBy), err)
		}
		if a.SignedBy = keyBase + ".gpg"; pgp.IsArmoured(key) {
			a.SignedBy = keyBase + ".asc"
		}
		if plan.Changes, err = tool.Write(ctx, t, a.SignedBy, key, "0644"); err != nil {
			return plan, err
		}
		plan.Values.Set("key_filename", a.SignedBy)
	}
	text := deb822Text(a.Deb822Fields)
	plan.Values.Set("repo", text)
	changes, err := tool.Write(ctx, t, dest, []byte(text), a.Mode)
	plan.Changes = append(plan.Changes, changes...)
	return plan, err
}

// slugOf names the file as Ansible does, so that either finds what the other wrote.
func slugOf(name string) string {
	var slug []rune
	gap := false
	for _, r := range strings.ToLower(name) {
		wasGap := gap
		if gap = r == '_' || unicode.IsSpace(r); gap && !wasGap {
			slug = append(slug, '-')
		} else if r == '-' || 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			slug = append(slug, r)
		}
	}
	return string(slug)
}

func deb822Text(fields spec.Deb822Fields) string {
	settings := spec.Settings(fields)
	slices.SortFunc(settings, func(a, b spec.Pair) int { return strings.Compare(a.Key, b.Key) })
	var text strings.Builder
	for _, setting := range settings {
		value := spec.Text(setting.Value)
		switch typed := setting.Value.(type) {
		case bool:
			value = map[bool]string{true: "yes", false: "no"}[typed]
		case []string:
			value = strings.Join(typed, " ")
		}
		text.WriteString(fieldName(setting.Key) + ":" + fieldValue(strings.TrimSpace(value)) + "\n")
	}
	return text.String()
}

func fieldName(parameter string) string {
	if name, special := map[string]string{"name": "X-Repolib-Name", "uris": "URIs"}[parameter]; special {
		return name
	}
	words := strings.Split(parameter, "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "-")
}

// fieldValue indents a value of several lines, so that none of them starts another field.
func fieldValue(value string) string {
	if value == "" {
		return ""
	} else if !strings.Contains(value, "\n") {
		return " " + value
	}
	var folded strings.Builder
	for line := range strings.Lines(value) {
		folded.WriteString("\n    " + cmp.Or(strings.TrimSpace(line), "."))
	}
	return folded.String()
}
