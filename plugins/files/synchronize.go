package files

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

type synchronizeArgs struct {
	spec.Synchronize
	// Step and Options are what the controller makes of the user's arguments.
	Step    string `arg:"_step"`
	Options string `arg:"_options"`
	// An agent that lacks this refuses the task, where it would pass over options that it doesn't know.
	NeedsUpgradedAgent bool `arg:"_needs_upgraded_agent"`
}

func runSynchronize(ctx context.Context, t *sdk.Task, a synchronizeArgs) (sdk.Result, error) {
	var options filetree.Options
	if a.Step == "" || json.Unmarshal([]byte(a.Options), &options) != nil {
		return sdk.Result{}, errors.New("synchronize needs the controller while it runs, so it can't be used with async")
	}
	options.Owners = *fileops.Owners(t)
	switch a.Step {
	case spec.MirrorList:
		return sdk.Result{}, listTree(ctx, t, string(a.Src), &options)
	case spec.MirrorIndex:
		return sdk.Result{}, sendFiles(ctx, t, string(a.Src), &options, filetree.SendIndexes)
	case spec.MirrorSend:
		return sdk.Result{}, sendFiles(ctx, t, string(a.Src), &options, filetree.Send)
	}
	manifest, err := sent{t}.manifest(ctx)
	if err != nil {
		return sdk.Result{}, err
	}
	mirror, err := filetree.PlanMirror(ctx, manifest, string(a.Dest), &options)
	switch {
	case err != nil || options.DryRun:
	case a.Step == spec.MirrorSurvey:
		err = json.NewEncoder(t.Data()).Encode(mirror.Survey())
	case a.Step == spec.MirrorPlan:
		err = nameWanted(t, mirror)
	case a.Step == spec.MirrorMatch:
		err = tellMissing(ctx, t, mirror)
	default:
		err = mirror.Apply(ctx, sent{t})
	}
	if err != nil {
		return sdk.Result{}, err
	}
	return sdk.Result{Values: spec.MirrorResult(mirror.Report, t.DiffMode())}, nil
}

func nameWanted(t *sdk.Task, mirror *filetree.Mirror) error {
	var names []byte
	for _, file := range mirror.Wanted() {
		names = append(names, file.Path+"\x00"...)
		if file.OldIsAkin() {
			names = append(names, spec.AkinMark+file.Path+"\x00"...)
		}
	}
	_, err := t.Data().Write(names)
	return err
}

// tellMissing sends, by source, the ranges that it takes to rebuild files.
func tellMissing(ctx context.Context, t *sdk.Task, mirror *filetree.Mirror) error {
	transfer := filetree.NewTransfer(sent{t}, mirror.Wanted())
	defer transfer.Close()
	bySource := map[int]wire.Ranges{}
	for {
		files, err := transfer.Match(ctx)
		if err != nil {
			return err
		}
		if len(files) == 0 {
			return json.NewEncoder(t.Data()).Encode(bySource)
		}
		for _, file := range files {
			if file.Missing != nil {
				bySource[file.Source] = file.Missing
			}
		}
	}
}

func listTree(ctx context.Context, t *sdk.Task, src string, options *filetree.Options) error {
	manifest, err := options.List(ctx, src, func(warning string) { t.Warn("%s", warning) })
	if err != nil {
		return err
	}
	for _, e := range manifest.Entries {
		if options.Checksum && e.Kind == filetree.File {
			if e.Digest, err = e.SumOrigin(&meter{ctx: ctx, to: io.Discard}); err != nil {
				return err
			}
		}
	}
	if options.Deltas {
		filetree.OfferDeltas(manifest.Entries)
	}
	_, err = t.Data().Write(manifest.Encode())
	return err
}

func sendFiles(
	ctx context.Context, t *sdk.Task, src string, options *filetree.Options, send func(io.Writer, []*filetree.Entry) error,
) error {
	list, err := sent{t}.list(ctx)
	if err != nil {
		return err
	}
	files, err := filetree.DecodeWanted(list, options.Anchor(src))
	if err != nil {
		return err
	}
	options.MarkParts(files)
	for i, file := range files {
		file.Missing = options.Missing[i]
		if !file.Missing.Fit(file.Size - file.Skip) {
			return fmt.Errorf("%s does not have the ranges that are asked for", file.Origin)
		}
	}
	stream := bufio.NewWriterSize(&meter{ctx: ctx, to: t.Data()}, wire.ChunkSize)
	if err := send(stream, files); err != nil {
		return err
	}
	return stream.Flush()
}
