package store

// WorkKind is something that the server's queue has a worker for.
type WorkKind string

// The kinds of work. Their names are those of River's queues.
const (
	RunJob       WorkKind = "default"
	FireSchedule WorkKind = "schedules"
	FollowUpJob  WorkKind = "follow_ups"
	Deliver      WorkKind = "deliveries"
)

// Work is what a transaction has left to be done.
type Work struct {
	Kind WorkKind
	ID   string
}

// leave has the queue told of work once the transaction is committed.
func (q session) leave(kind WorkKind, id string) {
	*q.left = append(*q.left, Work{Kind: kind, ID: id})
}
