package task

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/journal"
)

func TestTheJournalHoldsALongOutputOnce(t *testing.T) {
	long := strings.Repeat("line\n", 20000)
	for _, stdout := range []string{long, "an action has replaced the text"} {
		result := value.DictOf("stdout", long, "stderr", "a\nb")
		addLines(result)
		result.Set("stdout", stdout)
		encoded, _ := journal.Encode(foldLines(result))
		back := journal.Decode(encoded).(*value.Dict)
		unfoldLines(back)
		if value.Repr(back) != value.Repr(result) || len(encoded) > len(long)*3/2 {
			t.Errorf("%.9q comes back otherwise, or takes %d bytes", stdout, len(encoded))
		}
	}
}
