package vault_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/project/vault"
)

func ring(ids ...string) *vault.Keyring {
	r := &vault.Keyring{}
	for _, id := range ids {
		r.Secrets = append(r.Secrets, vault.Secret{ID: id, Password: []byte("password of " + id)})
	}
	return r
}

func seal(t testing.TB, plain []byte, id string) []byte {
	sealed, err := vault.Encrypt(plain, ring(id).Secrets[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestAnyBytesSurviveAnyWayOfSavingTheVault(t *testing.T) {
	endings, starts := []string{"\n", "\r\n", " \n", "\n\n  "}, []string{"", "\ufeff"}
	for i, size := range []int{0, 1, 15, 16, 17, 32, 1000, 1 << 16} {
		plain := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(plain)
		saved := []byte(starts[i/4] + strings.ReplaceAll(string(seal(t, plain, "prod")), "\n", endings[i%4]))
		got, secret, err := ring("dev", "prod").Decrypt(saved)
		if err != nil || !bytes.Equal(got, plain) || secret.ID != "prod" || !vault.IsEncrypted(saved) {
			t.Errorf("%d bytes: got %d under %q, %v", size, len(got), secret.ID, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	sealed := seal(t, []byte("secret"), "prod")
	changed := bytes.Clone(sealed)
	digit := &changed[bytes.IndexByte(changed, '\n')+2]
	*digit = map[bool]byte{true: '2', false: '1'}[*digit == '1']
	misnamed := &vault.Keyring{Secrets: []vault.Secret{{ID: "other", Password: []byte("password of prod")}}}
	if _, _, err := misnamed.Decrypt(sealed); err != nil {
		t.Errorf("an id is only a hint, but: %v", err)
	}
	misnamed.MatchID = true
	for name, c := range map[string]struct {
		keyring *vault.Keyring
		data    []byte
		want    error
	}{
		"no password":    {nil, sealed, vault.ErrNoPassword},
		"wrong password": {ring("dev"), sealed, vault.ErrWrongPassword},
		"wrong id":       {misnamed, sealed, vault.ErrWrongPassword},
		"changed":        {ring("prod"), changed, vault.ErrWrongPassword},
	} {
		if plain, _, err := c.keyring.Decrypt(c.data); !errors.Is(err, c.want) || plain != nil {
			t.Errorf("%s: got %q, %v", name, plain, err)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	f.Add(seal(f, []byte("secret"), "prod"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if plain, _, err := ring("prod").Decrypt(data); err == nil && string(plain) != "secret" {
			t.Errorf("a changed vault gave %q", plain)
		}
	})
}
