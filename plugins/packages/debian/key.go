package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/plugins/packages/pgp"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	mainKeyring = "/etc/apt/trusted.gpg"
	trustedDir  = "/etc/apt/trusted.gpg.d"
)

type keyring struct {
	path         string
	certificates []pgp.Certificate
	edited       bool
}

type keyrings []*keyring

// readKeyrings reads the one that is named, or else all that apt trusts.
func readKeyrings(t *sdk.Task, named string) (rings keyrings, _ error) {
	paths := []string{named}
	if named == "" {
		parts, _ := filepath.Glob(trustedDir + "/*")
		paths = append([]string{mainKeyring}, slices.DeleteFunc(parts, func(path string) bool {
			return !strings.HasSuffix(path, ".gpg") && !strings.HasSuffix(path, ".asc")
		})...)
	}
	for i, path := range paths {
		content, err := tool.Read(path)
		ring := &keyring{path: path}
		if err == nil {
			ring.certificates, err = pgp.Parse(content)
		}
		if err != nil && i == 0 {
			return nil, fmt.Errorf("read the keyring %s: %w", path, err)
		} else if err != nil {
			t.Warn("the keyring %s is passed over: %v", path, err)
			continue
		}
		rings = append(rings, ring)
	}
	return rings, nil
}

// live lists the keys that have not expired. One that has may be replaced by a renewed copy.
func (rings keyrings) live() (keys []pgp.Key) {
	now := time.Now()
	for _, ring := range rings {
		for _, c := range ring.certificates {
			if !c.Keys[0].Expired(now) {
				keys = append(keys, slices.DeleteFunc(slices.Clone(c.Keys), func(k pgp.Key) bool { return k.Expired(now) })...)
			}
		}
	}
	return keys
}

func (rings keyrings) trusts(id string) bool {
	return slices.ContainsFunc(rings.live(), func(k pgp.Key) bool { return k.Is(id) })
}

func (rings keyrings) ids(digits int) (ids []string) {
	for _, key := range rings.live() {
		if id := tail(key.ID, digits); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func tail(text string, n int) string { return text[max(0, len(text)-n):] }

func (r *keyring) remove(id string) {
	count := len(r.certificates)
	r.certificates = slices.DeleteFunc(r.certificates, func(c pgp.Certificate) bool { return c.Keys[0].Is(id) })
	r.edited = r.edited || len(r.certificates) < count
}

func (r *keyring) add(c pgp.Certificate) {
	r.remove(c.Keys[0].Fingerprint)
	r.certificates, r.edited = append(r.certificates, c), true
}

func (r *keyring) changes(ctx context.Context, t *sdk.Task) ([]sdk.Change, error) {
	if len(r.certificates) == 0 && r.path != mainKeyring {
		return tool.Remove(t, r.path)
	}
	return tool.Write(ctx, t, r.path, pgp.Encode(r.certificates, strings.HasSuffix(r.path, ".asc")), "")
}

func planKey(ctx context.Context, t *sdk.Task, a spec.AptKey) (plan sdk.Plan, err error) {
	var offered []pgp.Certificate
	if a.ID == "" {
		if a.Keyserver != "" {
			return plan, sdk.Fail("Missing key_id, required with keyserver.")
		}
		if offered, err = fetchKeys(ctx, t, a, ""); err != nil {
			return plan, err
		}
		a.ID = offered[0].Keys[0].ID
	}
	id, ok := pgp.ParseID(a.ID)
	if plan.Values = sdk.NewValues("id", a.ID); !ok {
		return plan, sdk.Fail("Invalid key_id")
	}
	rings, err := readKeyrings(t, string(a.Keyring))
	if err != nil {
		return plan, err
	}
	plan.Values.Update(sdk.NewValues("short_id", tail(id, 8), "fp", tail(id, 16), "key_id", id, "before", rings.ids(len(id))))
	switch {
	case a.State == "absent":
		for _, ring := range rings {
			ring.remove(id)
		}
		if rings.trusts(id) {
			return plan, fmt.Errorf("%s is a subkey; give the id of its primary key to remove it", id)
		}
	case offered == nil && rings.trusts(id):
	case offered == nil && t.CheckMode():
		plan.Changes = []sdk.Change{{}} // The key's source may be the work of an earlier task.
	default:
		if rings, err = addKeys(ctx, t, a, id, offered, rings); err != nil {
			return plan, err
		}
	}
	for _, ring := range rings {
		if !ring.edited {
			continue
		}
		changes, err := ring.changes(ctx, t)
		if plan.Changes = append(plan.Changes, changes...); err != nil {
			return plan, err
		}
		if !t.CheckMode() {
			plan.Values.Set("after", rings.ids(len(id)))
		}
	}
	return plan, nil
}

func addKeys(ctx context.Context, t *sdk.Task, a spec.AptKey, id string, offered []pgp.Certificate, rings keyrings) (_ keyrings, err error) {
	if offered == nil {
		if offered, err = fetchKeys(ctx, t, a, id); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(offered, func(c pgp.Certificate) bool { return c.Has(id) }) {
		return nil, fmt.Errorf("the key is %s, not %s, and was not added", offered[0].Keys[0].Fingerprint, id)
	}
	home := rings[0]
	if _, err := t.LookPath("apt-key"); err != nil && a.Keyring == "" { // An apt without apt-key reads only the folder.
		home = &keyring{path: filepath.Join(trustedDir, offered[0].Keys[0].ID+".gpg")}
		if i := slices.IndexFunc(rings, func(r *keyring) bool { return r.path == home.path }); i >= 0 {
			home = rings[i]
		} else {
			rings = append(rings, home)
		}
	}
	for _, c := range offered {
		if !rings.trusts(c.Keys[0].Fingerprint) || c.Has(id) && !rings.trusts(id) {
			home.add(c)
		}
	}
	if !rings.trusts(id) {
		return nil, fmt.Errorf("the key %s has expired, and was not added; get a renewed one from its owner", id)
	}
	return rings, nil
}

func fetchKeys(ctx context.Context, t *sdk.Task, a spec.AptKey, id string) (_ []pgp.Certificate, err error) {
	data := []byte(a.Data)
	switch {
	case a.Keyserver != "":
		return askKeyserver(ctx, t, a.Keyserver, id, a.ValidateCerts)
	case a.URL != "":
		data, err = web.Get(ctx, t, web.Request(t, a.URL, a.ValidateCerts))
	case a.File != "":
		data, err = os.ReadFile(string(a.File))
	case a.Data == "":
		err = errors.New("no key is given; set url, file, data or keyserver")
	}
	if err != nil {
		return nil, err
	}
	certificates, err := pgp.ParseSome(data)
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	return certificates, nil
}

// askKeyserver returns only the keys that were asked for, whatever else the server sends.
func askKeyserver(ctx context.Context, t *sdk.Task, server, id string, verify bool) ([]pgp.Certificate, error) {
	if !tool.IsURL(server) {
		server = "hkp://" + server
	}
	address, err := url.Parse(server)
	if err != nil {
		return nil, fmt.Errorf("keyserver: %w", err)
	}
	switch address.Scheme {
	case "hkp":
		address.Scheme, address.Host = "http", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "11371"))
	case "hkps":
		address.Scheme = "https"
	}
	address.Path, address.RawQuery = "/pks/lookup", "op=get&options=mr&search=0x"+id
	data, err := web.Get(ctx, t, web.Request(t, address.String(), verify))
	if err != nil {
		return nil, err
	}
	certificates, err := pgp.Parse(data)
	if certificates = slices.DeleteFunc(certificates, func(c pgp.Certificate) bool { return !c.Has(id) }); err != nil || len(certificates) == 0 {
		return nil, fmt.Errorf("%s did not send the key %s", address.Host, id)
	}
	return certificates, nil
}
