package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/drover-project/drover/plugins/sdk"
)

// installProbe gives the host a third-party plugin, which is this test binary.
func (h *host) installProbe() {
	self, err := os.Executable()
	check(h.t, err)
	check(h.t, os.Chmod(h.dir, 0o755))
	check(h.t, os.Mkdir(h.path("plugins"), 0o755))
	program, err := os.ReadFile(self)
	check(h.t, err)
	// Another process writes it: a child forked here meanwhile would hold it open, and keep it from running.
	copying := call("script", "cmd", "probe")
	copying.Sources = append(copying.Sources, source(append([]byte("#!/bin/sh\ntail -n +3 \"$0\" >"+h.path("plugins/probe")+
		"; chmod 755 "+h.path("plugins/probe")+"; exit\n"), program...)))
	h.ok(copying)
}

type probeArgs struct {
	How string `arg:"how"`
}

func probeModules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineAction("echo_sources", echoSources),
		sdk.DefineAction("misbehave", misbehave),
		sdk.DefineAction("install", func(ctx context.Context, t *sdk.Task, args probeArgs) (sdk.Result, error) {
			_, err := t.Run(ctx, sdk.Command{Argv: []string{"sh", "-c", args.How}, Finish: true})
			return sdk.Result{Changed: true}, err
		}),
	}
}

// echoSources pulls every source, and sends it back as data unless told to discard it.
func echoSources(ctx context.Context, t *sdk.Task, args probeArgs) (sdk.Result, error) {
	indexes := make([]int, t.Sources())
	for i := range indexes {
		indexes[i] = i
	}
	sink := t.Data()
	if args.How == "discard" {
		sink = io.Discard
	}
	content, err := t.Pull(ctx, indexes...)
	for err == nil {
		var next io.Reader
		if next, err = content.Next(); err == nil {
			_, err = io.Copy(sink, next)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sdk.Result{}, err
}

func misbehave(_ context.Context, _ *sdk.Task, args probeArgs) (sdk.Result, error) {
	switch args.How {
	case "exit":
		os.Exit(7)
	case "panic elsewhere":
		go panic("lost my way")
		select {}
	case "hang":
		select {}
	case "junk":
		fmt.Println("junk")
		_, _ = os.Stderr.WriteString("\xff junk\n")
	case "large result":
		return sdk.Result{Values: sdk.NewValues("text", make([]byte, 3<<20))}, nil
	}
	return sdk.Result{}, nil
}
