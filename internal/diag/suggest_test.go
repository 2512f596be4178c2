package diag

import "testing"

func TestClosest(t *testing.T) {
	names := []string{"when", "with_items", "register", "become", "become_user", "path", "name"}
	for typed, want := range map[string]string{
		"whne": "when", "regsiter": "register", "become-user": "become_user", "With_Item": "with_items",
		"pth": "path", "x": "", "": "", "owner": "", "when": "",
	} {
		if got := Closest(typed, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", typed, got, want)
		}
	}
}
