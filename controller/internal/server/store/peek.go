package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// A peek goes to the replica that runs the job, and back, in sealed announcements. No table ever holds it.

const (
	// peekTime is how long a job has to answer.
	peekTime = 5 * time.Second
	// maxTails bounds an answer.
	maxTails = 64
	// maxSealed keeps an announcement within PostgreSQL's limit of 8,000 bytes.
	maxSealed = 5500
)

// ErrNoAnswer says that a job's process did not answer a peek.
var ErrNoAnswer = errors.New("the job did not answer")

func peekTopic(jobID string) string { return "peek/" + jobID }

func tailsTopic(jobID, peekID string) string { return "tails/" + jobID + "/" + peekID }

// Peek asks a running job for the last lines of its tasks on hosts.
func (s *Store) Peek(ctx context.Context, jobID string, hosts []string) (tails []*eventsv1.Tail, err error) {
	peek := &controllerv1.Peek{Id: rand.Text(), Request: &controllerv1.PeekRequest{Hosts: hosts}}
	answers := s.Changes.listen(tailsTopic(jobID, peek.GetId()))
	defer answers.Close()
	s.announce(peekTopic(jobID), peek)
	ctx, cancel := context.WithTimeoutCause(ctx, peekTime, ErrNoAnswer)
	defer cancel()
	for {
		var tail eventsv1.Tail
		if err := s.hear(ctx, answers, &tail); err != nil {
			return nil, err
		}
		if tail.GetHost() == "" {
			return tails, nil
		}
		tails = append(tails, &tail)
	}
}

// AwaitPeeks calls asked with each peek at a job, until ctx ends.
func (s *Store) AwaitPeeks(ctx context.Context, jobID string, asked func(*controllerv1.Peek)) {
	peeks := s.Changes.listen(peekTopic(jobID))
	defer peeks.Close()
	for {
		var peek controllerv1.Peek
		if s.hear(ctx, peeks, &peek) != nil {
			return
		}
		asked(&peek)
	}
}

// AnswerPeek sends a job's tails one by one, and then an empty one.
func (s *Store) AnswerPeek(jobID, peekID string, tails []*eventsv1.Tail) {
	for _, tail := range append(tails[:min(len(tails), maxTails)], &eventsv1.Tail{}) {
		s.announce(tailsTopic(jobID, peekID), tail)
	}
}

func (s *Store) announce(topic string, message proto.Message) {
	encoded, err := proto.Marshal(message)
	if err == nil && len(encoded) <= maxSealed {
		s.Changes.Publish(topic + " " + base64.StdEncoding.EncodeToString(s.seal(encoded, topic)))
	}
}

// hear waits for the next announcement that can be read.
func (s *Store) hear(ctx context.Context, from *Subscription, message proto.Message) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case text := <-from.messages:
			sealed, _ := base64.StdEncoding.DecodeString(text) // What is damaged does not unseal.
			encoded, err := s.unseal(sealed, from.topic)
			if err == nil && proto.Unmarshal(encoded, message) == nil {
				return nil
			}
		}
	}
}
