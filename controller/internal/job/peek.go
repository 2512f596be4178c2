package job

import controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"

func (j *Job) answerPeek(peek *controllerv1.Peek) {
	peek.Response = &controllerv1.PeekResponse{Tails: j.tails.Peek(peek.GetRequest().GetHosts())}
	_ = j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Peek{Peek: peek}}) // listen notices a broken link.
}
