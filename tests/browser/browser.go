// Package browser drives headless Chromium in tests, as a person would: by pointer and keys.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// Tab is the one tab of a browser with no cookies. A script's error, or a breach of the content policy, fails the test.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open starts a browser that lasts as long as the test.
func Open(t testing.TB) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.NeedProgram(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.StartTimeout(proc.Patience),
		// The browser's own controls are pages too, and cost more to load than ours.
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); listening.Wait() })
	proc.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 720)))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// Tests ask for what is refused, and cut connections, on purpose.
			if (m.Type == chromedp.ConsoleException || m.Type == "error") && !strings.HasPrefix(m.Text, "Failed to load resource") {
				t.Errorf("the browser's console: %s", m.Text)
			}
		}
	})
	return &Tab{t, ctx}
}

// patient is for one step, which a browser that hangs must not hold up for ever.
func (b *Tab) patient() context.Context {
	ctx, cancel := context.WithTimeout(b.ctx, proc.Patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	proc.Must(b.t, chromedp.Do(b.patient(), steps...))
}

// Go loads a page.
func (b *Tab) Go(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// Press types text, in which the constants of chromedp/kb stand for other keys.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		// With the text in the key's own event, as from a keyboard, a page can prevent its being typed.
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.patient(), input.DispatchKeyEvent, event)
			proc.Must(b.t, err)
		}
	}
}

func evaluate[T any](b *Tab, expression string) (T, error) {
	return chromedp.Run(b.patient(), chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Eval gives the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	result, err := evaluate[T](b, expression)
	proc.Must(b.t, err)
	return result
}

// Click waits until an element is in view, and clicks its middle.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	var at []float64
	if !proc.Eventually(func() bool {
		at, _ = evaluate[[]float64](b, fmt.Sprintf(`(e => {
			e.scrollIntoView({block: "nearest"});
			const r = e.getBoundingClientRect(), at = [r.x + r.width/2, r.y + r.height/2];
			return document.readyState == "complete" && e.contains(document.elementFromPoint(...at)) ? at : [];
		})(document.querySelector(%q))`, selector))
		return len(at) == 2
	}) {
		b.t.Fatalf("%s never came into view:\n%s", selector, Eval[string](b, "document.body.innerText"))
	}
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// See waits until the visible text of the elements, one a line, matches a pattern, and gives that text.
func (b *Tab) See(selector, pattern string) (text string) {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !proc.Eventually(func() bool {
		var err error // As while the next page loads.
		text, err = evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`, selector))
		return err == nil && wanted.MatchString(text)
	}) {
		b.t.Fatalf("%s never showed %q, but %q, on this page:\n%s", selector, pattern, text, Eval[string](b, "document.body.innerText"))
	}
	return text
}

// Busy gives the processor time that the page's main thread has used so far.
func (b *Tab) Busy() time.Duration {
	b.t.Helper()
	_, err := chromedp.Call(b.patient(), performance.Enable, performance.EnableParams{})
	proc.Must(b.t, err)
	got, err := chromedp.Call(b.patient(), performance.GetMetrics, cdp.Empty{})
	proc.Must(b.t, err)
	at := slices.IndexFunc(got.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })
	return time.Duration(got.Metrics[at].Value * float64(time.Second))
}

// Shoot saves the page in light and in dark, if DROVER_SCREENSHOTS names a folder for that.
func (b *Tab) Shoot(name string) {
	b.t.Helper()
	dir := os.Getenv("DROVER_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.patient(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		proc.Must(b.t, err)
		image, err := chromedp.Run(b.patient(), chromedp.CaptureScreenshot())
		proc.Must(b.t, err)
		proc.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), image, 0o644))
	}
}
