package job

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/internal/filetree"
)

// useClientPaths takes the name of the job's copy out of a call to another machine,
// so that playbook_dir and the like leave the same text there as in a local run.
func (g *guard) useClientPaths(call *remote.Call) {
	call.Args = g.withoutRoot(call.Args)
	call.Sources = g.sourcesWithoutRoot(call.Module, call.Sources)
	call.More = slices.Clone(call.More) // A look shares these with the call that it is compared to.
	for i := range call.More {
		item := &call.More[i]
		item.Args = g.withoutRoot(item.Args)
		item.Sources = g.sourcesWithoutRoot(call.Module, item.Sources)
	}
}

func (g *guard) withoutRoot(text []byte) []byte {
	if !bytes.Contains(text, []byte(g.root)) {
		return text
	}
	return bytes.ReplaceAll(text, []byte(g.root), nil)
}

// sourcesWithoutRoot is for rendered content, which is a manifest and its one file.
func (g *guard) sourcesWithoutRoot(module string, sources []remote.Source) []remote.Source {
	if len(sources) != 2 || module != "template" && module != "copy" {
		return sources
	}
	content := sources[1].Inline
	if content == nil && module == "template" {
		if rendered, err := sources[1].Open(); err == nil {
			content, _ = io.ReadAll(rendered) // It is in memory.
		}
	}
	plain := g.withoutRoot(content)
	if len(plain) == len(content) {
		return sources
	}
	manifest, err := filetree.Decode(sources[0].Inline)
	if err != nil || len(manifest.Entries) != 1 {
		return sources
	}
	return actions.OfferBytes(manifest.Entries[0].Path, manifest.Entries[0].Perm, plain)
}

func (g *guard) OnClient(text string) string { return strings.ReplaceAll(text, g.root, "") }
