package job

import (
	"context"
	"os"
	"strings"
	"syscall"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/job/checkout"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Where a saved job finds its repository and its home, which holds the requirements.
const (
	projectDir  = "/project"
	projectHome = "/home/project"
)

// InProject makes a spec run in the files of a fetched project, and returns it.
func InProject(spec *controllerv1.RunSpec) *controllerv1.RunSpec {
	spec.Dir = []byte(projectDir)
	spec.Home = []byte(projectHome)
	return spec
}

// fetchProject is what the process does in place of a run, if its server asks for a sync.
func (j *Job) fetchProject(ctx context.Context) error {
	go func() { // The server says nothing more. If it is gone, git and ansible-galaxy must not run on.
		_ = j.link.Receive(&controllerv1.ToJob{})
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}()
	synced := checkout.Fetch(ctx, j.GetSync())
	synced.Problem = strings.ToValidUTF8(strings.ReplaceAll(synced.GetProblem(), j.root+projectDir+"/", ""), "")
	j.asOnClient(&synced.Problem)
	files := synced.GetRevision().GetFiles()
	for _, file := range files {
		file.Path = file.GetPath()[len(j.root):]
	}
	err := j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Synced{Synced: synced}})
	for _, file := range files {
		if err == nil && file.GetSha256() != nil {
			err = bundle.Send(j.root+string(file.GetPath()), file.GetSize(), func(part []byte) error {
				return j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
			})
		}
	}
	return err
}
