// Package browser drives headless Chromium and Firefox in tests, as a person would: by pointer and keys.
package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/drover-project/drover/tests/proc"
)

// lookInterval spares the browser, for which each look at the page is work.
const lookInterval = 50 * time.Millisecond

// driver is what differs between browsers. No call waits longer than proc.Patience.
type driver interface {
	navigate(url string) error
	// evaluate takes an expression for a string, or for a promise of one.
	evaluate(expression string) (string, error)
	click(x, y float64) error
	press(key rune) error
	resize(width, height int) error
	// screenshots gives images of the page by name, such as "light" and "dark".
	screenshots() (map[string][]byte, error)
}

// Tab is the one tab of a browser with no cookies. A script's error, or a breach of the content policy, fails the test.
type Tab struct {
	t      testing.TB
	driver driver
}

// For lends the tab to a subtest, since a browser costs much to start.
func (b *Tab) For(t testing.TB) *Tab { return &Tab{t, b.driver} }

// Go loads a page.
func (b *Tab) Go(url string) {
	b.t.Helper()
	proc.Must(b.t, b.driver.navigate(url))
}

// Back goes back in the history.
func (b *Tab) Back() {
	b.t.Helper()
	Eval[int](b, "setTimeout(() => history.back())")
}

// Resize gives the page another size until the test ends.
func (b *Tab) Resize(width, height int) {
	b.t.Helper()
	proc.Must(b.t, b.driver.resize(width, height))
	b.t.Cleanup(func() { proc.Must(b.t, b.driver.resize(1280, 720)) })
}

// Press types text, in which the constants of chromedp/kb stand for other keys.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		proc.Must(b.t, b.driver.press(key))
	}
}

func evaluate[T any](b *Tab, expression string) (result T, err error) {
	encoded, err := b.driver.evaluate("Promise.resolve(" + expression + ").then(value => JSON.stringify(value ?? null))")
	if err == nil {
		err = json.Unmarshal([]byte(encoded), &result)
	}
	return result, err
}

// Eval gives the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	result, err := evaluate[T](b, expression)
	proc.Must(b.t, err)
	return result
}

// await evaluates an expression until its value is good. Errors are not, such as those while the next page loads.
func await[T any](b *Tab, expression string, isGood func(T) bool) (result T, ok bool) {
	ok = proc.Eventually(func() bool {
		var err error
		result, err = evaluate[T](b, expression)
		good := err == nil && isGood(result)
		if !good {
			time.Sleep(lookInterval)
		}
		return good
	})
	return result, ok
}

func (b *Tab) fail(format string, args ...any) {
	b.t.Helper()
	b.t.Fatalf("%s, on this page:\n%s", fmt.Sprintf(format, args...), Eval[string](b, `location + "\n" + document.body.innerText`))
}

// Until waits for a JavaScript expression to be true.
func (b *Tab) Until(expression string) {
	b.t.Helper()
	if _, ok := await(b, expression, func(holds bool) bool { return holds }); !ok {
		b.fail("%s never held", expression)
	}
}

// Aim waits until an element is in view and enabled, and gives a function that clicks where its middle is now.
func (b *Tab) Aim(selector string) (click func()) {
	b.t.Helper()
	at, ok := await(b, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect(), at = [r.x + r.width/2, r.y + r.height/2];
		return document.readyState == "complete" && !e.disabled && e.contains(document.elementFromPoint(...at)) ? at : [];
	})(document.querySelector(%q))`, selector), func(at []float64) bool { return len(at) == 2 })
	if !ok {
		b.fail("%s never came into view", selector)
	}
	return func() { proc.Must(b.t, b.driver.click(at[0], at[1])) }
}

// Click waits until an element is in view and enabled, and clicks its middle.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	b.Aim(selector)()
}

// See waits until the visible text of the elements, one a line, matches a pattern, and gives that text.
func (b *Tab) See(selector, pattern string) string {
	b.t.Helper()
	const visibleText = `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`
	text, ok := await(b, fmt.Sprintf(visibleText, selector), regexp.MustCompile(pattern).MatchString)
	if !ok {
		b.fail("%s never showed %q, but %q", selector, pattern, text)
	}
	return text
}

// Shoot saves the page, if DROVER_SCREENSHOTS names a folder for that.
func (b *Tab) Shoot(name string) {
	b.t.Helper()
	dir := os.Getenv("DROVER_SCREENSHOTS")
	if dir == "" {
		return
	}
	images, err := b.driver.screenshots()
	proc.Must(b.t, err)
	for look, image := range images {
		proc.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+look+".png"), image, 0o644))
	}
}
