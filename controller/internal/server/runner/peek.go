package runner

import (
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// passPeeks hands the job each peek, one at a time.
func (r *run) passPeeks(fed <-chan struct{}) {
	r.Store.AwaitPeeks(r.held, r.claim.GetId(), func(peek *controllerv1.Peek) {
		<-fed
		r.peeks.Store(peek.GetId(), nil)
		_ = r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Peek{Peek: peek}}) // read notices a broken link.
	})
}

// answerPeek passes on only what was asked for, so that a job can't flood the replicas.
func (r *run) answerPeek(peek *controllerv1.Peek) {
	if _, asked := r.peeks.LoadAndDelete(peek.GetId()); asked {
		r.Store.AnswerPeek(r.claim.GetId(), peek.GetId(), peek.GetResponse().GetTails())
	}
}
