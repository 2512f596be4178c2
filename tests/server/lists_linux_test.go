package server

import (
	"crypto/sha256"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	"github.com/drover-project/drover/tests/proc"
)

// credentialsOf gives those that a folder's commands call the server with.
func credentialsOf(d proc.Dir) identity.Credentials {
	credentials, err := identity.Load(filepath.Join(strings.TrimSpace(d.Run(0, "echo $DROVER_HOME")), "identity"))
	proc.Must(d.T, err)
	return credentials
}

func TestAnUnchangedProjectIsNamedAndAChangedOneIsSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", ".droverignore", "hidden\n", "hidden", "",
		"site.yml", onLocalhost(`echo "{{ lookup('env', 'WORD') }} $(cat many/0/1)"; {{ more | default('') }}`))
	fillProject(r)
	r.Dir = r.With("XDG_CACHE_HOME="+t.TempDir(), "WORD=word")
	time.Sleep(2 * time.Second) // A client keeps nothing of a file that has only just changed.
	const line = play + "site.yml --stream "
	first := r.detach("site.yml --request-key one")
	r.Run(0, "ls $XDG_CACHE_HOME/drover/*/*-*")
	if again := r.detach("site.yml --request-key one"); again != first {
		t.Errorf("one key made the jobs %s and %s", first, again)
	}
	proc.Match(t, r.Run(0, line), `\] word 1`)
	proc.Match(t, r.Run(2, line+`-e '{"more": "{{ lookup(\"file\", \"hidden\") }}"}'`), `--bundle \S+/hidden`)
	r.Run(0, line+`-e 'more="echo 7 > many/0/1; rm many/0/2"' && test ! -e many/0/2`)
	proc.Match(t, r.Run(0, line), `\] word 7`)
	proc.Match(t, r.Run(1, play+"site.yml --request-key one --detach"), `other flags, variables or files`)
}

func TestAListIsCheckedAndIsItsCallersOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rules:\n  - {name: other, certificate: client/other, actions: [play, view], hosts: ['*'], users: ['*']}\n")
	ctx, own := testkit.Context(t), r.dial(r.admin())
	submit := func(list []byte) (*controllerv1.SubmitRequest, error) {
		req, sum := playRequest("/site.yml"), sha256.Sum256(list)
		req.Spec.FileList = sum[:]
		job, err := own.SubmitListed(ctx, req, func() ([]byte, error) { return list, nil })
		if err != nil {
			return nil, err
		}
		if _, code, err := follow(ctx, own, job.GetId()); err != nil || code != 0 {
			t.Fatalf("the job ended with %d: %v", code, err)
		}
		return req, nil
	}
	encode := func(path string) []byte {
		list, err := proto.Marshal(&controllerv1.FileList{Files: []*controllerv1.File{inline(path, onLocalhost("true"))}})
		proc.Must(t, err)
		return list
	}
	req, err := submit(encode("/site.yml"))
	proc.Must(t, err)
	if _, err := submit(encode("/../site.yml")); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a list that leads out gave %v", err)
	}

	response, err := r.dial(credentialsOf(r.as("client", "other"))).API.Submit(ctx, req)
	if err != nil || response.GetJob() != nil || len(response.GetMissing()) != 1 {
		t.Errorf("another caller got %v, %v", response, err)
	}
}
