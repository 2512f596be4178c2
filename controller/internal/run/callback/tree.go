package callback

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// tree is the callback of that name: a file for each host, with its last result.
type tree struct {
	dir       string
	verbosity int
	err       error
}

func (t *tree) result(o *outcome) {
	if o.Item != nil || o.is(eventsv1.Status_STATUS_SKIPPED) {
		return
	}
	path := filepath.Join(t.dir, strings.ReplaceAll(o.host, "/", "%2F"))
	style := value.JSON{SortKeys: true, Indent: "    ", Pretty: o.GetShow() || t.verbosity >= 3}
	text, err := style.Append(nil, o.shown(t.verbosity))
	t.err = cmp.Or(t.err, err, os.WriteFile(path, text, 0o600))
}

func (t *tree) end(*record) error {
	if t.err != nil {
		return fmt.Errorf("the callback tree failed: %w", t.err)
	}
	return nil
}
