package moduledoc

import (
	"os"
	"testing"
)

func TestThePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/modules.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(page) != Markdown() {
		t.Error("docs/modules.md is out of date; run: go run ./controller/cmd/drover doc --markdown > docs/modules.md")
	}
}
