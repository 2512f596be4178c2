package files

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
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
	case spec.MirrorSend:
		return sdk.Result{}, sendFiles(ctx, t, string(a.Src), &options)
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
		var names []byte
		for _, file := range mirror.Wanted() {
			names = append(append(names, file.Path...), 0)
		}
		_, err = t.Data().Write(names)
	default:
		err = mirror.Apply(ctx, func(files []*filetree.Entry) (filetree.Parts, error) { return sent{t}.parts(ctx, files) })
	}
	if err != nil {
		return sdk.Result{}, err
	}
	return sdk.Result{Values: spec.MirrorResult(mirror.Report, t.DiffMode())}, nil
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
	_, err = t.Data().Write(manifest.Encode())
	return err
}

func sendFiles(ctx context.Context, t *sdk.Task, src string, options *filetree.Options) error {
	list, err := sent{t}.list(ctx)
	if err != nil {
		return err
	}
	files, err := filetree.DecodeWanted(list, src)
	if err != nil {
		return err
	}
	options.MarkParts(files)
	stream := bufio.NewWriterSize(&meter{ctx: ctx, to: t.Data()}, wire.ChunkSize)
	if err := filetree.Send(stream, files); err != nil {
		return err
	}
	return stream.Flush()
}
