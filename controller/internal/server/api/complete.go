package api

import (
	"crypto/sha256"
	"sync"
	"time"
)

// completeBundles remembers the lists of files of which an owner has had all the content, since looking up
// thousands takes longer than a short job. Content outlasts its last use by days, so the answer holds for an hour.
type completeBundles struct {
	mu    sync.Mutex
	known map[bundleKey]bool
	since time.Time
}

type bundleKey struct {
	owner string
	files [sha256.Size]byte
	list  string // The spec's FileList, if it has one.
}

const maxCompleteBundles = 10_000

func (b *completeBundles) has(key bundleKey) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known[key] && time.Since(b.since) < time.Hour
}

func (b *completeBundles) add(key bundleKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.since) >= time.Hour || len(b.known) >= maxCompleteBundles {
		b.known = map[bundleKey]bool{}
		b.since = time.Now()
	}
	b.known[key] = true
}
