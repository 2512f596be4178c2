package passhash

import "testing"

// The other schemes are among the recorded template cases. This answer is from Python's bcrypt.
func TestBcrypt(t *testing.T) {
	scheme, err := Find("blowfish")
	if err != nil {
		t.Fatal(err)
	}
	got, err := scheme.Hash("a", Options{Salt: "1234567890123456789012", Rounds: 4})
	if want := "$2b$04$123456789012345678901uX4g8WLtxnpaVgZOTaWQCgb7xoZw9DFK"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	first, errFirst := scheme.Hash("a", Options{Rounds: 4})
	second, errSecond := scheme.Hash("a", Options{Rounds: 4})
	if errFirst != nil || errSecond != nil || first == second {
		t.Errorf("with no salt given, got %s and %s; %v, %v", first, second, errFirst, errSecond)
	}
}
