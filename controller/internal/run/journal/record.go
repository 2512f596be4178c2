package journal

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
)

// Version is that of the records' format. Each record starts with it.
const Version = 1

// Key names one step: a host at a task, or at one item of its loop. With no host, it is a step of the play itself.
type Key struct {
	Host string
	// Play, Task and Pass are as in a task.Key.
	Play int
	Task string
	Pass int
	Item string
}

// ItemsKey is the Item of the step that works out a loop's items.
const ItemsKey = "items"

// whole is the key of the task that the step belongs to.
func (k Key) whole() Key {
	k.Item = ""
	return k
}

// state is what a record says. A later record of a step replaces an earlier one.
type state byte

const (
	// begun: a call that may change the host is going out. If nothing follows, its outcome is unknown.
	begun state = iota + 1
	// undone: the step is to run again.
	undone
	done
	// failed: the step is to run again if it was the host's last task, and else is history, as after a rescue.
	failed

	// The rest are not a step's own.

	// failedLater: a step that was done has failed after all, as an include does whose file is missing.
	failedLater
	// reverted: the host has taken back what the task did, so it failed, and what has been done since is in doubt.
	reverted
	// rewound: the host's steps after sequence are undone.
	rewound
	// opened: what follows is from a new process. The title is when the run first started.
	opened
)

// Record is what is known of a step.
type Record struct {
	Key
	Title string
	// Request, Environment and Content are digests of what was asked of the host.
	Request, Environment, Content string
	// Reply is what came back, encoded. It is empty if no host or person was asked.
	Reply string
	// Tries counts those that until asked for, and GaveUp says that the last did not satisfy it.
	Tries  int
	GaveUp bool
	// Assumed says that the outcome was unknown, and that the user took the step as done.
	Assumed bool
	// Shared says that the host ran the step for all of its batch.
	Shared bool

	state    state
	sequence int
	// hadBegun says, of one that was read, that its step may have changed the host. doubted says that a rollback may have undone that.
	hadBegun, doubted bool
	answers           []answer
	// secrets lists those that the record holds, since a replay may not come across their source.
	secrets []string
}

// answer is what a lookup, the clock or the like gave: a value, encoded, or else an error's text.
// With neither, it could not be kept.
type answer struct{ question, value, failure string }

// Failed reports whether the step ended in a failure that was not ignored.
func (r *Record) Failed() bool { return r.state == failed }

func (r *Record) finished() bool { return r != nil && (r.state == done || r.state == failed) }

// lengthSize is that of the number before each record.
const lengthSize = 4

func (r *Record) appendTo(data []byte) []byte {
	start := len(data)
	e := encoder{data: append(data, 0, 0, 0, 0, Version, byte(r.state))}
	for _, n := range [...]int{r.sequence, r.Play, r.Pass, r.Tries, len(r.answers), len(r.secrets)} {
		e.number(n)
	}
	for _, text := range r.texts() {
		e.text(*text)
	}
	e.flag(r.GaveUp)
	e.flag(r.Assumed)
	e.flag(r.Shared)
	for _, a := range r.answers {
		e.text(a.question)
		e.text(a.value)
		e.text(a.failure)
	}
	for _, secret := range r.secrets {
		e.text(secret)
	}
	binary.BigEndian.PutUint32(e.data[start:], uint32(len(e.data)-start-lengthSize))
	return e.data
}

func (r *Record) texts() [8]*string {
	return [...]*string{&r.Host, &r.Task, &r.Item, &r.Title, &r.Request, &r.Environment, &r.Content, &r.Reply}
}

func parseRecord(data []byte) (*Record, error) {
	d := decoder{data: string(data)}
	if version := d.tag(); version != Version {
		return nil, fmt.Errorf("it has format version %d, and this drover reads version %d", version, Version)
	}
	r := &Record{state: state(d.tag())}
	r.sequence = d.number()
	r.Play = d.number()
	r.Pass = d.number()
	r.Tries = d.number()
	r.answers = make([]answer, d.count())
	r.secrets = make([]string, d.count())
	for _, text := range r.texts() {
		*text = d.text()
	}
	r.GaveUp = d.flag()
	r.Assumed = d.flag()
	r.Shared = d.flag()
	for i := range r.answers {
		r.answers[i] = answer{question: d.text(), value: d.text(), failure: d.text()}
	}
	for i := range r.secrets {
		r.secrets[i] = d.text()
	}
	return r, d.err
}

// appendFrame adds a record after its length.
func appendFrame(data, record []byte) []byte {
	return append(binary.BigEndian.AppendUint32(data, uint32(len(record))), record...)
}

// frames yields each whole record, with all that follows it.
func frames(data []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(record, rest []byte) bool) {
		for len(data) >= lengthSize {
			end := lengthSize + int(binary.BigEndian.Uint32(data))
			if end > len(data) || !yield(slices.Clip(data[lengthSize:end]), data[end:]) {
				return
			}
			data = data[end:]
		}
	}
}
