package browser

import (
	"context"
	"os"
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

type chromium struct{ ctx context.Context }

// Open starts a Chromium that lasts as long as the test.
func Open(t testing.TB) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.NeedProgram(t, "chromium")), chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, // For the tests' own proxies: no other host can be reached.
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
	return &Tab{t, chromium{ctx}}
}

func (c chromium) do(step chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(c.ctx, proc.Patience)
	defer cancel()
	return chromedp.Do(ctx, step)
}

func (c chromium) navigate(url string) error { return c.do(chromedp.Navigate(url)) }

func (c chromium) click(x, y float64) error { return c.do(chromedp.MouseClickXY(x, y)) }

func (c chromium) resize(width, height int) error {
	return c.do(chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromium) press(key rune) error {
	ctx, cancel := context.WithTimeout(c.ctx, proc.Patience)
	defer cancel()
	events := kb.Encode(key)
	down, up := *events[0], *events[len(events)-1]
	// With the text in the key's own event, as from a keyboard, a page can prevent its being typed.
	down.Text = events[1].Text
	for _, event := range []input.DispatchKeyEventParams{down, up} {
		if _, err := chromedp.Call(ctx, input.DispatchKeyEvent, event); err != nil {
			return err
		}
	}
	return nil
}

func (c chromium) evaluate(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, proc.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (c chromium) screenshots() (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(c.ctx, proc.Patience)
	defer cancel()
	images := map[string][]byte{}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		if err != nil {
			return nil, err
		}
		if images[scheme], err = chromedp.Run(ctx, chromedp.CaptureScreenshot()); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// Busy gives the processor time that Chromium's main thread has used so far.
func (b *Tab) Busy() time.Duration {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.driver.(chromium).ctx, proc.Patience)
	defer cancel()
	_, err := chromedp.Call(ctx, performance.Enable, performance.EnableParams{})
	proc.Must(b.t, err)
	got, err := chromedp.Call(ctx, performance.GetMetrics, cdp.Empty{})
	proc.Must(b.t, err)
	at := slices.IndexFunc(got.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })
	return time.Duration(got.Metrics[at].Value * float64(time.Second))
}
