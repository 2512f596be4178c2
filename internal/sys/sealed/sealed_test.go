package sealed_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/sys/sealed"
)

func keyOf(t *testing.T, home string) *sealed.Key {
	key, err := sealed.HomeKey(home)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestDataOpensOnlyWithItsKeyInItsPlace(t *testing.T) {
	home := filepath.Join(t.TempDir(), "new")
	data := keyOf(t, home).Seal(nil, []byte("a secret"), "here")
	if plain, err := keyOf(t, home).Open(nil, data, "here"); string(plain) != "a secret" || bytes.Contains(data, plain) {
		t.Errorf("%q opens as %q, %v", data, plain, err)
	}
	if _, err := keyOf(t, home).Open(nil, data, "there"); !errors.Is(err, sealed.ErrUnreadable) {
		t.Errorf("in another place: %v", err)
	}
	if _, err := keyOf(t, t.TempDir()).Open(nil, data, "here"); !errors.Is(err, sealed.ErrUnreadable) {
		t.Errorf("with another key: %v", err)
	}
	if info, err := os.Stat(filepath.Join(home, "storage.key")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key is not private: %v, %v", info, err)
	}
}
