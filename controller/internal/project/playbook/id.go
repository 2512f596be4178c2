package playbook

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/withheld"
)

// templateAddress matches what fingerprint writes for a value that is yet to be rendered.
var templateAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x00[^\x00]*\x00`) })

// number gives the tasks of one list their ids: the list's name, and their place in it.
// An edit changes no id but those of later tasks in the same list.
func number(list string, steps []Step) {
	place := 0
	for t := range Tasks(steps) {
		t.ID = list + "." + strconv.Itoa(place)
		place++
	}
}

func numberHandlers(list string, handlers []*Task) {
	for place, t := range handlers {
		t.ID = list + "." + strconv.Itoa(place)
	}
}

func (p *Play) number() {
	p.Gather.ID = "gather"
	number("pre_tasks", p.PreTasks)
	number("roles", p.Roles)
	number("tasks", p.Tasks)
	number("post_tasks", p.PostTasks)
	numberHandlers("handlers", p.Handlers)
}

// number names what an include has loaded after the include and its arguments.
// A digest keeps the ids short, however deep includes go.
func (in *Included) number(key includeKey) {
	// Neither the folder of a job's copy nor the address of a template is the same from run to run.
	args := templateAddress().ReplaceAllString(withheld.OnClient(key.args), "")
	digest := sha256.Sum256([]byte(key.task.ID + "\x00" + args))
	in.ID = hex.EncodeToString(digest[:12])
	number(in.ID, in.Steps)
	numberHandlers(in.ID+".handlers", in.Handlers)
}
