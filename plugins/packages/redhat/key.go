package redhat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/packages/pgp"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

func planKey(ctx context.Context, t *sdk.Task, a spec.RPMKey) (plan sdk.Plan, _ error) {
	trusted, err := trustedKeys(ctx, t)
	if err != nil {
		return plan, err
	}
	var offered []pgp.Certificate
	if id, isID := pgp.ParseID(a.Key); !isID {
		if offered, err = readKeys(ctx, t, a); err != nil {
			return plan, err
		}
	} else if i := slices.IndexFunc(trusted, func(c pgp.Certificate) bool { return c.Has(id) }); i >= 0 {
		offered = trusted[i : i+1]
	} else if a.State == "present" {
		return plan, sdk.Fail("When importing a key, a valid file must be given")
	}
	if a.State == "present" {
		if offered, err = withFingerprint(offered, a.Fingerprint); err != nil {
			return plan, err
		}
	}
	for _, c := range offered {
		key := c.Keys[0]
		switch has := slices.ContainsFunc(trusted, func(c pgp.Certificate) bool { return c.Has(key.Fingerprint) }); {
		case has && a.State == "absent":
			plan.Changes = append(plan.Changes, sdk.Change{Apply: func(ctx context.Context) error {
				return changeKeys(ctx, t, "--erase", "--allmatches", "gpg-pubkey-"+strings.ToLower(key.ID[8:]))
			}})
		case !has && a.State == "present":
			plan.Changes = append(plan.Changes, sdk.Change{Apply: func(ctx context.Context) error { return importKey(ctx, t, c) }})
		}
	}
	return plan, nil
}

// trustedKeys reads the packages under which rpm keeps keys.
func trustedKeys(ctx context.Context, t *sdk.Task) ([]pgp.Certificate, error) {
	exit, err := t.Run(ctx, sdk.Command{Argv: []string{"rpm", "--query", "--queryformat", `%{DESCRIPTION}\n`, "gpg-pubkey"}, Env: tool.Env()})
	if err != nil || strings.Contains(string(exit.Stdout), "package gpg-pubkey is not installed") {
		return nil, err
	} else if exit.Code != 0 {
		return nil, exit.Err("rpm")
	}
	return pgp.Parse(exit.Stdout)
}

func readKeys(ctx context.Context, t *sdk.Task, a spec.RPMKey) (certificates []pgp.Certificate, err error) {
	var data []byte
	switch {
	case tool.IsURL(a.Key):
		data, err = web.Get(ctx, t, web.Request(t, a.Key, a.ValidateCerts))
	case fileops.Exists(a.Key):
		data, err = os.ReadFile(a.Key)
	default:
		err = sdk.Fail("Not a valid key " + a.Key)
	}
	if err != nil {
		return nil, err
	}
	if certificates, err = pgp.ParseSome(data); err != nil {
		return nil, fmt.Errorf("read the key %s: %w", webclient.Redact(a.Key), err)
	}
	return certificates, nil
}

// withFingerprint keeps only the keys that the task vouches for, if it names any.
func withFingerprint(offered []pgp.Certificate, fingerprints []string) ([]pgp.Certificate, error) {
	fingerprints = splitNames(fingerprints)
	vouched := slices.DeleteFunc(slices.Clone(offered), func(c pgp.Certificate) bool {
		return len(fingerprints) > 0 && !slices.ContainsFunc(fingerprints, func(text string) bool {
			id, ok := pgp.ParseID(text)
			return ok && len(id) >= 40 && c.Has(id)
		})
	})
	if len(vouched) == 0 {
		return nil, fmt.Errorf("the key's fingerprint is %s, not %s", offered[0].Keys[0].Fingerprint, strings.Join(fingerprints, " or "))
	}
	return vouched, nil
}

func importKey(ctx context.Context, t *sdk.Task, c pgp.Certificate) error {
	scratch := &tool.Scratch{Task: t}
	defer scratch.Close()
	file, err := scratch.Create(".asc")
	if err != nil {
		return err
	}
	_, err = file.Write(pgp.Encode([]pgp.Certificate{c}, true))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return changeKeys(ctx, t, "--import", file.Name())
}

func changeKeys(ctx context.Context, t *sdk.Task, args ...string) error {
	exit, err := tool.Transact(ctx, t, sdk.Command{Argv: append([]string{"rpm"}, args...), Env: tool.Env()})
	if err != nil {
		return err
	}
	return exit.Err("rpm")
}
