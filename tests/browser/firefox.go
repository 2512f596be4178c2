package browser

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"golang.org/x/net/websocket"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// With no DNS, Firefox reaches nothing but loopback. The rest spares it processes and work.
const firefoxSettings = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("layout.frame_rate", 20);
`

// firefoxKeys has WebDriver's codes.
var firefoxKeys = map[string]string{
	kb.Backspace: "\ue003", kb.Tab: "\ue004", kb.Enter: "\ue006", kb.Escape: "\ue00c", kb.PageDown: "\ue00f", kb.End: "\ue010",
	kb.Home: "\ue011", kb.ArrowLeft: "\ue012", kb.ArrowUp: "\ue013", kb.ArrowRight: "\ue014", kb.ArrowDown: "\ue015",
}

type object = map[string]any

// firefox speaks WebDriver BiDi.
type firefox struct {
	t      testing.TB
	socket *websocket.Conn
	tab    string
	lastID int
}

// OpenFirefox starts a Firefox that lasts as long as the test.
func OpenFirefox(t testing.TB) *Tab {
	t.Helper()
	const origin = "http://localhost"
	program := testkit.NeedProgram(t, "firefox-esr")
	profile := proc.NewDir(t, "user.js", firefoxSettings)
	process := profile.With("HOME=" + profile.Path).Start(
		program + " --headless --no-remote --profile . --remote-debugging-port 0 --remote-allow-origins " + origin + " about:blank")
	socket, err := websocket.Dial(process.Await(`WebDriver BiDi listening on (\S+)\n`)+"/session", "", origin)
	proc.Must(t, err)
	f := &firefox{t: t, socket: socket}
	t.Cleanup(func() {
		_ = f.call("browser.close", object{}, nil) // It may go before it answers.
		_ = socket.Close()
		process.Exits(0)
	})
	proc.Must(t, f.call("session.new", object{"capabilities": object{"alwaysMatch": object{"acceptInsecureCerts": true}}}, nil))
	proc.Must(t, f.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	var tree struct{ Contexts []struct{ Context string } }
	proc.Must(t, f.call("browsingContext.getTree", object{}, &tree))
	f.tab = tree.Contexts[0].Context
	proc.Must(t, f.resize(1280, 720))
	return &Tab{t, f}
}

// call also reports the errors that the page has logged since the last call.
func (f *firefox) call(method string, params object, result any) error {
	f.lastID++
	_ = f.socket.SetDeadline(time.Now().Add(proc.Patience))
	if err := websocket.JSON.Send(f.socket, object{"id": f.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var m struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
			Params         struct{ Level, Text string }
		}
		err := websocket.JSON.Receive(f.socket, &m)
		switch {
		case err != nil:
			return err
		case m.Params.Level == "error":
			f.t.Errorf("the browser's console: %s", m.Params.Text)
		case m.ID != f.lastID:
		case m.Error != "":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

func (f *firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) (string, error) {
	var got struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": true}, &got)
	if got.ExceptionDetails != nil {
		return "", errors.New(got.ExceptionDetails.Text)
	}
	return got.Result.Value, err
}

func (f *firefox) perform(device string, actions ...object) error {
	source := object{"type": device, "id": device, "actions": actions}
	return f.call("input.performActions", object{"context": f.tab, "actions": []object{source}}, nil)
}

func (f *firefox) click(x, y float64) error {
	return f.perform("pointer", object{"type": "pointerMove", "x": int(x), "y": int(y)},
		object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f *firefox) press(key rune) error {
	value := cmp.Or(firefoxKeys[string(key)], string(key))
	return f.perform("key", object{"type": "keyDown", "value": value}, object{"type": "keyUp", "value": value})
}

func (f *firefox) resize(width, height int) error {
	return f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) screenshots() (map[string][]byte, error) {
	var image struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.tab}, &image)
	return map[string][]byte{"firefox": image.Data}, err
}
