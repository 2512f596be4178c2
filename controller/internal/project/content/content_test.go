package content

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/drover-project/drover/controller/internal/project/config"
)

const installation = `
-- venv/bin/python3.12 --
-- venv/bin/ansible-playbook --
#!ROOT/venv/bin/python3.12
-- venv/lib/python3.12/site-packages/ansible/release.py --
__version__ = '2.20.3'
-- venv/lib/python3.12/site-packages/ansible/modules/expect.py --
-- venv/lib/python3.12/site-packages/ansible/config/ansible_builtin_runtime.yml --
plugin_routing:
  modules:
    port: {redirect: acme.net.port}
    disk: {redirect: acme.storage.disk}
-- venv/lib/python3.12/site-packages/ansible_collections/acme/net/plugins/modules/port.py --
-- venv/lib/python3.12/site-packages/ansible_collections/acme/net/roles/edge/tasks/main.yml --
-- venv/lib/python3.12/site-packages/ansible_collections/acme/net/playbooks/up.yaml --
-- venv/lib/python3.12/site-packages/ansible_collections/acme/net/meta/runtime.yml --
action_groups:
  all: [port, {metadata: {extend_group: more}}]
  more: [acme.other.link, {metadata: {extend_group: [all]}}]
-- library/team/quota --
-- library/notes.md --
`

func install(t *testing.T) (*Finder, string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range txtar.Parse([]byte(strings.ReplaceAll(installation, "ROOT", root))).Files {
		path := filepath.Join(root, file.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, file.Data, 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	// As pipx does, put only a link on PATH.
	if err := os.Symlink(filepath.Join(root, "venv/bin/ansible-playbook"), filepath.Join(root, "ansible-playbook")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", root)
	t.Setenv(ansibleVariable, "")
	cfg := config.Default()
	cfg.CollectionsPath, cfg.ModulePath = nil, []string{filepath.Join(root, "library")}
	return New(cfg), root
}

func TestCoreIsFoundWithoutRunningIt(t *testing.T) {
	finder, root := install(t)
	core, err := finder.Core()
	if err != nil || core.Version != "2.20.3" || core.Python != filepath.Join(root, "venv/bin/python3.12") {
		t.Fatalf("got %+v, %v", core, err)
	}
}

func TestShortNamesLeadToCoreAndItsCollections(t *testing.T) {
	finder, _ := install(t)
	for name, want := range map[string]string{"expect": "ansible.builtin.expect", "port": "acme.net.port", "quota": "ansible.legacy.quota"} {
		if plugin, err := finder.Find(Query{Kind: Module, Name: name}); err != nil || plugin.FQCN() != want {
			t.Errorf("%s is %+v, %v; want %s", name, plugin, err, want)
		}
	}
	if _, err := finder.Find(Query{Kind: Module, Name: "notes"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a document was taken for a module: %v", err)
	}
	_, err := finder.Find(Query{Kind: Module, Name: "disk"})
	if missing, ok := errors.AsType[*MissingCollectionError](err); !ok || missing.Collection != "acme.storage" {
		t.Errorf("the missing collection is not named: %v", err)
	}
}

func TestCollectionsHoldRolesPlaybooksAndGroups(t *testing.T) {
	finder, root := install(t)
	role, err := finder.Role(RoleQuery{Name: "edge", Collections: []string{"acme.gone", "acme.net"}, PlayDir: root})
	if err != nil || role.Collection != "acme.net" {
		t.Errorf("the role is %+v, %v", role, err)
	}
	if path, _ := finder.Playbook("acme.net.up"); finder.CollectionOf(path) != "acme.net" {
		t.Errorf("the playbook is %q", path)
	}
	if members, err := finder.ActionGroup("acme.net.all", func(text string) { t.Error(text) }); !slices.Equal(members, []string{"acme.net.port", "acme.other.link"}) {
		t.Errorf("the group is %v, %v", members, err)
	}
}
