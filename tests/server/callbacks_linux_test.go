package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

const stdoutCallback = `from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_TYPE = "stdout"
    def v2_runner_on_ok(self, result):
        self._display.display(f"{result._host.name} said {result._result['stdout']}")
`

func TestCallbacksRunHereAndInAJob(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ansible-playbook")
	var mu sync.Mutex
	var posts []string
	mock := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, r.Header.Get("Authorization")+" "+string(body))
	}))
	defer mock.Close()
	r := newRig(t, "", "inventory", "h1\n", "callback_plugins/said.py", stdoutCallback,
		"site.yml", head+"    - {name: Greet, command: 'echo hello {{ ansible_password }}'}\n")
	line := "drover play site.yml -i inventory -e ansible_password=MARKER-12345"

	d := r.With("ANSIBLE_STDOUT_CALLBACK=said", "ANSIBLE_CALLBACKS_ENABLED=junit", "JUNIT_OUTPUT_DIR=reports")
	proc.Match(t, d.Run(1, line), `JUNIT_OUTPUT_DIR`, `--send-env`)
	proc.Match(t, d.Run(0, line+" --send-env JUNIT_OUTPUT_DIR"), `^h1 said hello \*{8}$`, `!PLAY`)
	proc.Match(t, d.Run(0, "cat reports/site-*.xml"), `\[h1\] .*Greet`, `!MARKER`)

	d = d.With("DROVER_SERVER=", "ANSIBLE_CALLBACKS_ENABLED=community.general.splunk", "SPLUNK_URL="+mock.URL, "SPLUNK_AUTHTOKEN=abc")
	proc.Match(t, d.Run(0, line), `^h1 said hello \*{8}$`, `!PLAY`, `!failed`)
	mu.Lock()
	defer mu.Unlock()
	proc.Match(t, strings.Join(posts, "\n"), `^Splunk abc .*"ansible_host": "h1"`, `"stdout": "hello \*{8}"`, `Greet`, `!MARKER`)
}
