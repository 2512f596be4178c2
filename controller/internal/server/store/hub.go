package store

import (
	"context"
	"strings"
	"sync"
	"time"
)

// LocksTopic tells that hosts may have come free.
const LocksTopic = "locks"

// EventsTopic tells of a job's new events, and of its end.
func EventsTopic(jobID string) string { return "events/" + jobID }

// ControlTopic tells of a job's cancellation, and of answers.
func ControlTopic(jobID string) string { return "control/" + jobID }

// pollInterval bounds what a lost announcement costs.
const pollInterval = time.Second

// Hub wakes those who wait for a change. The database holds the truth; a wake-up only says to look.
type Hub struct {
	// Forward, if set, passes a topic to other replicas, which call Wake. It must not block.
	Forward func(topic string)

	mu      sync.Mutex
	waiting map[string]map[*Subscription]bool
}

// Subscription remembers whether its topic was announced since the last Wait.
type Subscription struct {
	hub      *Hub
	topic    string
	woken    chan struct{}
	messages chan string
}

// Publish announces a topic here and on other replicas.
func (h *Hub) Publish(topic string) {
	h.Wake(topic)
	if h.Forward != nil {
		h.Forward(topic)
	}
}

// Wake announces a topic in this process. A message may follow the topic, after a space.
func (h *Hub) Wake(topic string) {
	topic, message, _ := strings.Cut(topic, " ")
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.waiting[topic] {
		select {
		case s.woken <- struct{}{}:
		default:
		}
		select {
		case s.messages <- message:
		default:
		}
	}
}

// Subscribe comes before the first look at the database, so that no change falls between.
func (h *Hub) Subscribe(topic string) *Subscription { return h.subscribe(topic, nil) }

// listen is Subscribe for a topic's messages. Those that find no room are lost.
func (h *Hub) listen(topic string) *Subscription {
	return h.subscribe(topic, make(chan string, maxTails+1))
}

func (h *Hub) subscribe(topic string, messages chan string) *Subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting = map[string]map[*Subscription]bool{}
	}
	if h.waiting[topic] == nil {
		h.waiting[topic] = map[*Subscription]bool{}
	}
	s := &Subscription{hub: h, topic: topic, woken: make(chan struct{}, 1), messages: messages}
	h.waiting[topic][s] = true
	return s
}

// Wait returns when it is time to look again, or with the context's error.
func (s *Subscription) Wait(ctx context.Context) error {
	select {
	case <-s.woken:
	case <-time.After(pollInterval):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	delete(s.hub.waiting[s.topic], s)
	if len(s.hub.waiting[s.topic]) == 0 {
		delete(s.hub.waiting, s.topic)
	}
}
