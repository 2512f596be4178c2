// Package plan makes a plan of a run, and holds a later run to it.
//
// Both are the engine's ordinary run under an overseer. To plan, a predictor puts every step in check mode and records
// what it found. To apply, the predictor runs again, which shows what has changed since, and then the real run is
// refused each step that is not as planned.
package plan

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// DefaultLife is how long a plan can be applied. MaxLife is less than a server keeps uploaded files.
	DefaultLife = 24 * time.Hour
	MaxLife     = 6 * 24 * time.Hour
	// MaxSize bounds a Planned, and maxUnpacked its predictions before they are compressed.
	MaxSize     = 30 << 20
	maxUnpacked = 1 << 30
	// version is that of Predictions, and of all that its digests are made from.
	version = 1
)

// Check refuses a spec of which no plan can be made.
func Check(spec *run.Spec) error {
	switch life := Life(spec); {
	case spec.GetPlanning() == nil:
		return nil
	case life <= 0 || life > MaxLife:
		return fmt.Errorf("a plan can last for up to %d days", MaxLife/(24*time.Hour))
	case spec.GetTask() != nil:
		return errors.New("a plan is made of playbooks, not of one task")
	case spec.GetCheck() || spec.GetStep():
		return errors.New("a plan can't be made with --check or --step; making one changes nothing")
	}
	return nil
}

// Life is how long the plan of a spec lasts.
func Life(spec *run.Spec) time.Duration {
	if life := spec.GetPlanning().GetLife(); life != nil {
		return life.AsDuration()
	}
	return DefaultLife
}

// Digest names the plan that one run has made.
func Digest(runID string, spec *run.Spec, planned *controllerv1.Planned) (string, error) {
	work, err := run.Digest(spec)
	if err != nil {
		return "", err
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(planned)
	sum := sha256.Sum256(slices.Concat(work, encoded, []byte(runID)))
	return hex.EncodeToString(sum[:]), err
}

// ToApply turns the spec from which a plan was made into the one that applies it.
func ToApply(spec *run.Spec, planned *controllerv1.Planned) {
	spec.Planning = nil
	spec.Predictions = planned.GetPredictions()
}

// Execute is run.Execute for a spec that may also ask for a plan, or hold one. copyDir is the folder with the
// run's copy of the project, whose name is no part of a plan. A plan is given only with the exit code 0.
func Execute(ctx context.Context, spec *run.Spec, rt run.Runtime, copyDir string) (int, *controllerv1.Planned) {
	switch {
	case spec.GetPlanning() != nil:
		return makePlan(ctx, spec, rt, folder(copyDir))
	case spec.GetPredictions() != nil:
		return apply(ctx, spec, rt, folder(copyDir)), nil
	}
	return run.Execute(ctx, spec, rt), nil
}

func makePlan(ctx context.Context, spec *run.Spec, rt run.Runtime, dir folder) (int, *controllerv1.Planned) {
	events := rt.Deps.Events
	if err := Check(spec); err != nil {
		return run.Refuse(ctx, events, err), nil
	}
	p := newPredictor(newPins(dir, nil))
	p.review = newReview()
	predictions := &controllerv1.Predictions{Version: version, Id: rand.Text(), Steps: p.steps, Values: p.pins.values, FirstLooked: p.firstLooked}
	rt.Opened = func(opened *project.Project) error {
		p.review.secrets = opened.Files.Secrets()
		predictions.Hosts = inventory.Names(opened.Inventory.Hosts())
		return nil
	}
	var ended *eventsv1.Event
	rt.Deps.Events = func(e *eventsv1.Event) {
		p.review.see(e)
		if e.GetRunEnded() != nil {
			ended = e // The plan may yet fail.
		} else {
			events(e)
		}
	}
	code := p.run(ctx, spec, rt)
	var planned *controllerv1.Planned
	err := p.tooOld()
	if code == engine.ExitOK && err == nil {
		predictions.Expires = timestamppb.New(time.Now().Add(Life(spec)))
		planned, err = pack(predictions, p.review.finish())
	}
	if err != nil {
		return run.Refuse(ctx, events, err), nil
	}
	if code != engine.ExitOK && ctx.Err() == nil {
		emit.New(events, nil).Error(errors.New("no plan was made, and nothing was changed"))
	}
	events(ended)
	return code, planned
}

func pack(predictions *controllerv1.Predictions, review *controllerv1.Review) (*controllerv1.Planned, error) {
	encoded, err := proto.Marshal(predictions)
	if err != nil {
		return nil, err
	}
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // It fails only on bad options.
	planned := &controllerv1.Planned{Review: review, Predictions: packer.EncodeAll(encoded, nil)}
	if len(encoded) > maxUnpacked || proto.Size(planned) > MaxSize {
		return nil, fmt.Errorf("the plan is over the limit of %d MiB; plan fewer hosts at a time, with --limit", MaxSize>>20)
	}
	return planned, nil
}

func unpack(packed []byte) (*controllerv1.Predictions, error) {
	unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpacked)) // It fails only on bad options.
	defer unpacker.Close()
	predictions := &controllerv1.Predictions{}
	encoded, err := unpacker.DecodeAll(packed, nil)
	if err == nil {
		err = proto.Unmarshal(encoded, predictions)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the plan: %w", err)
	case predictions.GetVersion() != version:
		return nil, errors.New("the plan was made by another release of Drover; make a new one")
	case time.Now().After(predictions.GetExpires().AsTime()):
		return nil, Expired(predictions.GetExpires())
	}
	return predictions, nil
}

// Expired is the error for a plan whose time is over.
func Expired(at *timestamppb.Timestamp) error {
	return fmt.Errorf("the plan expired at %s; make a new one", at.AsTime().Format(time.RFC3339))
}

func apply(ctx context.Context, spec *run.Spec, rt run.Runtime, dir folder) int {
	events := rt.Deps.Events
	predictions, err := unpack(spec.GetPredictions())
	if err != nil {
		return run.Refuse(ctx, events, err)
	}
	rt.Opened = func(opened *project.Project) error { return keepToHosts(opened.Inventory, predictions.GetHosts()) }

	var errs []*eventsv1.Event
	quiet := rt
	quiet.Warn = func(error) {} // The real run gives the same warnings.
	quiet.Deps.Prompter = nobody{}
	quiet.Deps.Events = func(e *eventsv1.Event) {
		if e.GetNotice().GetLevel() == eventsv1.Level_LEVEL_ERROR {
			errs = append(errs, e)
		}
	}
	now := newPredictor(newPins(dir, predictions))
	code := now.run(ctx, spec, quiet)
	if err := now.tooOld(); err != nil || ctx.Err() != nil {
		return run.Refuse(ctx, events, err)
	}
	if len(errs) > 0 {
		for _, e := range errs {
			events(e)
		}
		return engine.Refuse(ctx, events, code, errors.New("the plan was not applied, and nothing was changed"))
	}
	e := newEnforcer(newPins(dir, predictions), predictions, now)
	return e.pins.oversee(ctx, spec, rt, e)
}

// keepToHosts leaves out the hosts that an inventory has gained, as one from a script or a server may.
func keepToHosts(inv *inventory.Inventory, planned []string) error {
	gained := map[string]bool{}
	for _, name := range inventory.Names(inv.Hosts()) {
		gained[name] = true
	}
	lost := slices.DeleteFunc(slices.Clone(planned), func(name string) bool { return gained[name] })
	if len(lost) > 0 {
		return diag.Errorf(diag.Pos{}, "the inventory has lost %s since the plan was made", report.HostList(lost)).WithHint(planAgain)
	}
	for _, name := range planned {
		delete(gained, name)
	}
	inv.Exclude(gained)
	return nil
}
