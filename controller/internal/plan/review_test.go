package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func TestAReviewHasOneOrderWhicheverHostAnswersFirst(t *testing.T) {
	items := map[string]string{"h1": "a c", "h2": "a b c", "h3": "e"}
	for _, hosts := range []string{"h1 h2 h3", "h3 h2 h1", "h2 h3 h1"} {
		r := newReview()
		r.secrets = &secret.Set{}
		for host := range strings.FieldsSeq(hosts) {
			for item := range strings.FieldsSeq(items[host]) {
				r.list(hostTask{host, 1}, "", &eventsv1.Result{Item: &item})
			}
		}
		got := ""
		for _, task := range r.finish().GetTasks() {
			got += fmt.Sprint(task.GetItem(), task.GetHosts())
		}
		if got != "a[h1 h2]e[h3]b[h2]c[h1 h2]" {
			t.Errorf("after %s: %s", hosts, got)
		}
	}
}
