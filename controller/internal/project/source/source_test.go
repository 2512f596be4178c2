package source_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/vault"
)

func write(t *testing.T, path, content string) string {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFileIsParsedAgainOnlyWhenItChanges(t *testing.T) {
	loader, path := source.NewLoader(source.Options{}), write(t, t.TempDir()+"/v.yml", "a: 1")
	first, _ := loader.YAML(path)
	again, _ := loader.YAML(path)
	write(t, path, "\xff\xfea\x00:\x00 \x002\x00") // UTF-16, as PowerShell writes it.
	changed, err := loader.YAML(path)
	if first != again || value.Repr(changed) != "{'a': 2}" {
		t.Errorf("got %v, %v and %v, %v", first, again, changed, err)
	}
}

func TestVaultedValuesWaitUntilTheyAreUsed(t *testing.T) {
	secret := vault.Secret{Password: []byte("pw")}
	sealed, _ := vault.Encrypt([]byte("{{ hidden }}"), secret, nil)
	path := write(t, t.TempDir()+"/v.yml", fmt.Sprintf("good: !vault %q\nbad: !vault junk", sealed))
	loader := source.NewLoader(source.Options{Keyring: &vault.Keyring{Secrets: []vault.Secret{secret}}})
	vars, err := loader.VarsFile(path)
	if err != nil || !loader.Secrets().Empty() {
		t.Fatal(err)
	}
	if v, err := vars.Value("good").(value.Deferred).Force(); v != "{{ hidden }}" || !loader.Secrets().Holds(v) {
		t.Errorf("got %#v, %v, or it is not secret", v, err)
	}
	if _, err := vars.Value("bad").(value.Deferred).Force(); err == nil || !strings.Contains(err.Error(), "v.yml:2:6") {
		t.Errorf("got %v", err)
	}
}

func TestALoopOfLinksEnds(t *testing.T) {
	dir := filepath.Dir(write(t, t.TempDir()+"/all/a.yml", "a: 1"))
	if err := os.Symlink(".", dir+"/again"); err != nil {
		t.Fatal(err)
	}
	if _, err := source.NewLoader(source.Options{}).Vars(filepath.Dir(dir), "all"); err == nil || !strings.Contains(err.Error(), "links to a folder") {
		t.Errorf("got %v", err)
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	search := []string{dir + "/role", dir}
	write(t, dir+"/files/x", "")
	want := write(t, dir+"/role/x", "")
	if got, err := source.Find(search, "files", "x"); got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := source.Find(search, "files", "y"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), dir+"/role/files/y") {
		t.Errorf("got %v", err)
	}
}
