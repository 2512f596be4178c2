package debian

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/drover-project/drover/plugins/facts"
	"github.com/drover-project/drover/plugins/packages/pgp"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/web"
)

// ppa is a personal archive on Launchpad.
type ppa struct {
	owner, name, codename string
	api, keyserver        string
}

func parsePPA(repo, codename string) (ppa, bool) {
	path, ok := strings.CutPrefix(strings.TrimSpace(repo), "ppa:")
	if !ok || path == "" || strings.ContainsAny(path, " \t\n") {
		return ppa{}, false
	}
	owner, name, _ := strings.Cut(path, "/")
	return ppa{
		owner: owner, name: cmp.Or(name, "ppa"), codename: cmp.Or(codename, facts.ReadDistribution().Release),
		api: "https://api.launchpad.net/1.0", keyserver: "hkps://keyserver.ubuntu.com",
	}, true
}

func (p ppa) source() string {
	return fmt.Sprintf("deb https://ppa.launchpadcontent.net/%s/%s/ubuntu %s main", p.owner, p.name, p.codename)
}

// trust writes the key that Launchpad names for the archive to a keyring.
func (p ppa) trust(ctx context.Context, t *sdk.Task, verify bool, keyring string) error {
	request := web.Request(t, p.api+"/~"+url.PathEscape(p.owner)+"/+archive/"+url.PathEscape(p.name), verify)
	request.Header.Set("Accept", "application/json")
	answer, err := web.Get(ctx, t, request)
	if err != nil {
		return err
	}
	var archive struct {
		Fingerprint string `json:"signing_key_fingerprint"`
	}
	err = json.Unmarshal(answer, &archive)
	id, ok := pgp.ParseID(archive.Fingerprint)
	if err != nil || !ok {
		return fmt.Errorf("%s names no signing key; has the archive published anything?", request.URL)
	}
	keys, err := askKeyserver(ctx, t, p.keyserver, id, verify)
	if err != nil {
		return err
	}
	return writeNow(ctx, t, keyring, pgp.Encode(keys, false))
}
