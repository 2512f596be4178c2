// Package callback feeds a run's masked events to Ansible's callback plugins, of which the common ones are written here.
// What they print goes back into the run's events.
package callback

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/run/bridge"
	"github.com/drover-project/drover/controller/internal/run/emit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Options is what callbacks need of the run.
type Options struct {
	Config  *config.Config
	Content *content.Finder
	Python  *bridge.Bridge
	Events  *emit.Stream
	// About describes the run. It is called only if a plugin is written in Python.
	About func() *value.Dict
	// HostVars is what the inventory sets for a host.
	HostVars func(name string) value.Value
	// Collect and Keep are the engine's, for the files that callbacks write. Both are nil in a local run.
	Collect func(dest string) string
	Keep    func(path string) error
	// Stop ends the run with an error.
	Stop func(error)
}

// receiver is one or more callbacks.
type receiver interface {
	// take may be called from several goroutines at once.
	take(*eventsv1.Event)
	// flush returns when all that was taken has had its effect.
	flush()
}

// Feed is a run's callbacks. A nil Feed has none.
type Feed struct {
	events    *emit.Stream
	receivers []receiver
}

// Start loads the callbacks that Ansible would, and has them listen to the run. It returns nil if there are none.
func Start(ctx context.Context, options Options) (*Feed, error) {
	f := &Feed{events: options.Events}
	files, named := options.Content.Callbacks()
	own := &native{Options: options}
	var wanted plugins
	for _, file := range files {
		wanted.found = append(wanted.found, strings.TrimSuffix(filepath.Base(file), ".py"))
	}
	for _, name := range options.Config.Callbacks() {
		isStdout := name == options.Config.StdoutCallback
		switch {
		case named[name] == "":
			if err := own.add(name, isStdout); err != nil {
				return nil, fmt.Errorf("can't run the callback %s: %w", name, err)
			}
		case isStdout:
			wanted.stdout = name
		default:
			wanted.enabled = append(wanted.enabled, name)
		}
	}
	if len(own.formats) > 0 {
		f.receivers = append(f.receivers, own)
	}
	if len(wanted.names()) > 0 {
		bridged, err := startPython(ctx, options, wanted)
		if err != nil {
			return nil, err
		}
		f.receivers = append(f.receivers, bridged)
	}
	if len(f.receivers) == 0 {
		return nil, nil
	}
	f.events.Listen(f.take)
	return f, nil
}

func (f *Feed) take(e *eventsv1.Event) {
	switch e.GetKind().(type) {
	case *eventsv1.Event_Output, *eventsv1.Event_Progress, *eventsv1.Event_Prompt, *eventsv1.Event_PromptClosed, *eventsv1.Event_Notice:
		return
	}
	for _, r := range f.receivers {
		r.take(e)
	}
}

// Finish gives the callbacks the recap, and waits until they are done.
func (f *Feed) Finish(ended *eventsv1.RunEnded) {
	if f == nil {
		return
	}
	last := &eventsv1.RunEnded{CustomStats: ended.GetCustomStats()}
	for _, host := range ended.GetRecap() {
		last.Recap = append(last.Recap, proto.CloneOf(host))
	}
	f.events.EndListening(&eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: last}})
	for _, r := range f.receivers {
		r.flush()
	}
}

// show sends what a callback prints, in parts that fit in any message.
func show(events *emit.Stream, level eventsv1.Level, text string, afterRecap bool) {
	const maxPart = 256 << 10
	if len(text) > maxPart {
		text = events.Secrets().Mask(text) // A cut may fall within a secret.
	}
	for text != "" {
		end := min(len(text), maxPart)
		if line := strings.LastIndexByte(text[:end], '\n'); end < len(text) && line >= 0 {
			end = line + 1
		}
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		notice := &eventsv1.Notice{Level: level, Text: text[:end]}
		if afterRecap {
			notice.AfterRecap = &afterRecap
		}
		events.Send(&eventsv1.Event{Kind: &eventsv1.Event_Notice{Notice: notice}})
		text = text[end:]
	}
}
