package system

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

func planAuthorizedKey(ctx context.Context, t *sdk.Task, a spec.AuthorizedKey) (sdk.Plan, error) {
	keys, err := wantedKeys(ctx, t, a)
	if err != nil {
		return sdk.Plan{}, err
	}
	user, err := findRecord(ctx, t, "passwd", fieldName, a.User)
	if err != nil {
		return sdk.Plan{}, err
	}
	if user == nil && (!t.CheckMode() || a.Path == nil) {
		return sdk.Plan{}, fmt.Errorf("the user %q does not exist on this host; make it first or, in check mode, give path", a.User)
	}
	path := filepath.Join(user.field(fieldHome), ".ssh/authorized_keys")
	if a.Path != nil {
		path = string(*a.Path)
	}
	if err := checkLinks(user, filepath.Dir(path), path); err != nil {
		return sdk.Plan{}, err
	}
	file, err := readTable(ctx, t, path, a.Follow)
	owned, ownerErr := ownedBy(ctx, t, user)
	if err := errors.Join(err, ownerErr); err != nil {
		return sdk.Plan{}, err
	}
	plan := sdk.Plan{Values: sdk.NewValues("user", a.User, "key", a.Key, "state", a.State, "path", a.Path, "keyfile", file.Path,
		"manage_dir", a.ManageDir, "key_options", a.KeyOptions, "comment", a.Comment, "exclusive", a.Exclusive,
		"follow", a.Follow, "validate_certs", a.ValidateCerts)}
	if a.Path != nil {
		plan.After = fileops.Describing(t, path)
	}
	plan.Changes, err = file.changesTo(ctx, authorize(file.lines, keys, a.Absent(), a.Exclusive), fileops.Write{Attrs: owned.WithPerm(0o600)})
	if err != nil || plan.Changes == nil || !a.ManageDir {
		return plan, err
	}
	dir, private := filepath.Dir(path), owned.WithPerm(0o700)
	plan.Changes = slices.Insert(plan.Changes, 0, sdk.Change{What: "prepare " + dir, Apply: func(ctx context.Context) error {
		if !fileops.IsDir(filepath.Dir(dir)) {
			return fmt.Errorf("%s does not exist", filepath.Dir(dir))
		}
		return errors.Join(fileops.MakeDirs(ctx, dir, private), private.Set(ctx, dir))
	}})
	return plan, nil
}

func wantedKeys(ctx context.Context, t *sdk.Task, a spec.AuthorizedKey) (keys []publicKey, err error) {
	text := []byte(a.Key)
	if path, isFile := strings.CutPrefix(a.Key, "file://"); isFile {
		text, err = fileops.ReadFile(path, web.MaxSmall)
	} else if strings.HasPrefix(a.Key, "http://") || strings.HasPrefix(a.Key, "https://") {
		if err := t.BeginChange(); err != nil { // The server may count its requests.
			return nil, err
		}
		text, err = web.Get(ctx, t, web.Request(t, a.Key, a.ValidateCerts))
	}
	if err != nil {
		return nil, fmt.Errorf("get the keys: %w", err)
	}
	for n, line := range splitLines(string(text)) {
		if isRemark(line) {
			continue
		}
		key, ok := parsePublicKey(line)
		if !ok { // It isn't quoted, since it may be a private key given by mistake.
			return nil, fmt.Errorf("invalid key specified: line %d is not a public key, such as \"ssh-ed25519 AAAA... comment\"", n+1)
		}
		if a.KeyOptions != nil {
			key.before = strings.TrimSpace(*a.KeyOptions)
		}
		if a.Comment != nil {
			key.comment = strings.TrimSpace(*a.Comment)
		}
		if strings.ContainsAny(key.before+key.comment, "\r\n") {
			return nil, errors.New("key_options and comment must each be one line")
		}
		keys = append(keys, key)
	}
	if keys == nil && a.Exclusive && !a.Absent() {
		t.Warn("key holds no keys, so exclusive removes all of %s's", a.User)
	}
	return keys, nil
}

// authorize returns the lines of an authorized_keys file with the keys, or without. A key that changes moves to the end.
func authorize(lines []string, keys []publicKey, remove, exclusive bool) (edited []string) {
	wanted, present := map[string]publicKey{}, map[string]bool{}
	for _, key := range keys {
		wanted[key.blob] = key
	}
	for _, line := range lines {
		old, _ := parsePublicKey(line)
		key, named := wanted[old.blob]
		if named && !remove && key.authorizesAs(old) || !named && (remove || !exclusive) {
			edited, present[old.blob] = append(edited, line), true
		}
	}
	for _, key := range keys {
		if key = wanted[key.blob]; !remove && !present[key.blob] {
			line := strings.TrimLeft(key.before+" "+key.kind, " ") + " " + key.blob + " " + key.comment
			edited, present[key.blob] = append(edited, line), true
		}
	}
	return edited
}
