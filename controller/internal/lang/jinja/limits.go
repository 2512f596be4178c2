package jinja

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

const (
	// MaxText is the most bytes that one string may grow to.
	MaxText = 128 << 20
	// MaxItems is the most items that one list may grow to.
	MaxItems = 4 << 20

	maxNesting   = 1000 // Of syntax, and of values.
	maxRecursion = 400  // Of variables, macros and files within one another.
	maxSteps     = 50_000_000
	maxIntBits   = 1 << 16
	bytesPerStep = 32
	bytesPerItem = 16
	// Making a value is mostly copying, which is far cheaper than evaluating.
	copiedPerStep = 256
	itemsPerStep  = 4
	stepsPerPoll  = 4096
)

type limitError string

func (e limitError) Error() string { return string(e) }

const (
	errHugeText    limitError = "the text would be longer than the limit of 128 MiB"
	errHugeList    limitError = "the list would be longer than the limit of 4,194,304 items"
	errHugeInt     limitError = "the integer would be longer than the limit of 65,536 bits"
	errDeepValue   limitError = "recursive loop detected: the value holds itself, or is nested deeper than the limit of 1,000 levels"
	errRecursion   limitError = "recursive loop detected: variables, macros or files use one another deeper than the limit of 400 levels"
	errOutOfMemory limitError = "the template holds more than the limit of 256 MiB"
	errOutOfSteps  limitError = "the template needs more than the limit of 50 million steps"
)

// budget bounds one call from outside, across all the renderers that it reaches.
// A nil budget bounds nothing.
type budget struct {
	ctx      context.Context
	depth    int
	steps    int
	nextPoll int
	// fatal stays set, so that no lazy container can swallow it and carry on.
	fatal error
	// volatile changes whenever remembered values may have gone stale.
	volatile     int
	hideWarnings bool
	// notices is nil until KeepNotices.
	notices *[]Value
	// marked is set once a value.Markup or value.Bytes has been made.
	marked bool
	// quoted holds each quotedTemplate that was evaluated.
	quoted map[textID]bool
	// copied is the bytes of new values that steps does not reflect.
	copied int
	memory memoryWatch

	growing recent[strings.Builder]
	indexes recent[characterIndex]
}

// enter starts a level of recursion. Call leave even if it fails.
func (b *budget) enter() error {
	if b.depth == 0 {
		b.steps, b.nextPoll, b.fatal = 0, stepsPerPoll, nil
		b.copied = 0
		b.memory = memoryWatch{}
		b.volatile++
	}
	if b.depth++; b.depth > maxRecursion && b.fatal == nil {
		b.fatal = errRecursion
	}
	return b.spend(4)
}

func (b *budget) leave() {
	b.depth--
	if b.depth == 0 {
		b.growing = nil
		b.indexes = nil
		b.quoted = nil
	}
}

func (b *budget) spend(steps int) error {
	if b == nil {
		return nil
	}
	if b.steps += steps; b.steps >= b.nextPoll && b.fatal == nil {
		b.nextPoll = b.steps + stepsPerPoll
		if b.steps > maxSteps {
			b.fatal = errOutOfSteps
		} else if err := b.ctx.Err(); err != nil {
			b.fatal = fmt.Errorf("the template was stopped: %w", err)
		} else if b.memory.exceeded(b.steps*bytesPerStep + b.copied) {
			b.fatal = errOutOfMemory
		}
	}
	return b.fatal
}

func (b *budget) spendOnCopy(bytes int) error {
	if b != nil {
		b.copied += bytes
	}
	return b.spend(1 + bytes/copiedPerStep)
}

// spendOn charges for a value that was just made.
func (b *budget) spendOn(v Value) error {
	switch v := v.(type) {
	case string:
		if len(v) > MaxText {
			return errHugeText
		}
		return b.spendOnCopy(len(v))
	case value.Markup, value.Bytes:
		return b.spendOn(value.AsString(v))
	case *value.List:
		if v.Len() > MaxItems {
			return errHugeList
		}
		if !v.Frozen() {
			return b.spendOnCopy(v.Len() * bytesPerItem)
		}
	case *value.Dict:
		if !v.Frozen() {
			return b.spendOnCopy(v.Len() * 2 * bytesPerItem)
		}
	case value.Tuple:
		return b.spendOnCopy(len(v) * bytesPerItem)
	}
	return b.spend(1)
}

// spendOnSearch charges for looking through v, which is far cheaper than making it.
func (b *budget) spendOnSearch(v Value) error {
	const discount = 16
	switch v := v.(type) {
	case string:
		return b.spend(len(v) / (bytesPerStep * discount))
	case *value.List:
		return b.spend(v.Len() / discount)
	}
	return nil
}

// walk visits v and all that it holds, other than in frozen containers, which
// hold only plain data, and in mappings such as hostvars.
func (b *budget) walk(v Value, depth int, visit func(Value) error) error {
	switch v.(type) {
	case string, int, bool, nil:
		return nil
	}
	if depth > maxNesting {
		return errDeepValue
	}
	if err := visit(v); err != nil || value.IsFrozen(v) {
		return err
	}
	if dict, ok := v.(*value.Dict); ok {
		for _, item := range dict.All() {
			if err := b.walk(item, depth+1, visit); err != nil {
				return err
			}
		}
		return b.spend(1 + dict.Len()/itemsPerStep)
	}
	items, _ := value.Sequence(v)
	for _, item := range items {
		if err := b.walk(item, depth+1, visit); err != nil {
			return err
		}
	}
	return b.spend(1 + len(items)/itemsPerStep)
}

func (b *budget) definedThroughout(v Value, depth int) error { return b.walk(v, depth, Defined) }
