package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// resumption is one `drover resume`, as it was typed.
type resumption struct {
	invocation
	choices controllerv1.Resume
	unknown []string
	inputs  inputFlags
}

func resumeCommand() *cobra.Command {
	r := &resumption{}
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Continue a run that failed or was stopped",
		Long: `Continue a run of 'drover play' where it stopped, with the flags that it had.
Finished tasks don't run again. You may first mend the task that failed, and what follows it.
If a task would now differ on a host that has finished it, resume says so and stops.
RUN is a run's id, or a job's. By default it is the last unfinished one that was started in this folder.`,
		Example: `  drover resume
  drover resume --unknown run --unknown db1=skip`,
		Args: cobra.MaximumNArgs(1),
		RunE: r.resume,
	}
	flags := cmd.Flags()
	r.flags = flags
	flags.SortFlags = false
	flags.StringArrayVar(&r.unknown, "unknown", nil, "for a task whose outcome is unknown: `[HOST=]run|skip`; skip takes it as done")
	flags.BoolVar(&r.choices.KeepFinished, "keep-finished", false, "go on although finished tasks would now differ; they don't run again")
	r.inputs.add(flags)
	r.project.vaultFlags.add(flags)
	r.display.add(flags)
	r.submit.add(flags)
	addUnusedFlags(flags)
	return cmd
}

func (r *resumption) resume(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		r.choices.Id = args[0]
	}
	if strings.HasPrefix(r.choices.GetId(), journal.LocalPrefix) {
		r.submit.address = ""
	}
	if err := cmp.Or(r.submit.checkLocal(), r.display.check(), r.readUnknown()); err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if r.submit.address != "" {
		return r.resumeJob(cmd, dir)
	}
	r.resumed, err = r.openJournal(dir)
	if err != nil {
		return err
	}
	defer r.resumed.Close()
	if err := r.resumed.CheckWhole(&r.choices); err != nil {
		return err
	}
	if err := os.Chdir(string(r.resumed.Origin.GetDir())); err != nil {
		return fmt.Errorf("go to the run's folder: %w", err)
	}
	return r.start(cmd, r.resumed.Origin)
}

func (r *resumption) readUnknown() error {
	r.choices.RunUnknown = map[string]bool{}
	r.choices.SkipCount = map[string]uint32{}
	for _, given := range r.unknown {
		at := strings.LastIndexByte(given, '=')
		hosts, choice := given[:max(at, 0)], given[at+1:]
		count, err := strconv.ParseUint(strings.TrimPrefix(choice, "skip:"), 10, 32)
		if err == nil && count > 0 && strings.HasPrefix(choice, "skip:") {
			choice = "skip"
		}
		if choice != "run" && choice != "skip" || at >= 0 && slices.Contains(strings.Split(hosts, ","), "") {
			return exitWith(exitUsage, fmt.Errorf("--unknown takes run, skip or skip:N, alone or after HOST=, not %q", given))
		}
		for host := range strings.SplitSeq(hosts, ",") {
			r.choices.RunUnknown[host] = choice == "run"
			r.choices.SkipCount[host] = uint32(count)
		}
	}
	return nil
}

func (r *resumption) openJournal(dir string) (file *journal.File, err error) {
	missing := "there is no unfinished run " + r.choices.GetId() + " in " + home.Dir()
	if r.choices.GetId() == "" {
		missing = "no unfinished run was started in this folder"
		r.choices.Id, err = journal.Last(home.Dir(), dir)
	}
	if err == nil {
		file, err = journal.Open(home.Dir(), r.choices.GetId())
	}
	if errors.Is(err, journal.ErrNotFound) {
		return nil, diag.Errorf(diag.Pos{}, "%s", missing).
			WithHint("a run can be resumed for a week, or until it has succeeded; for a server's job, add --server")
	}
	return file, err
}

// resumeJob sends the project as it is now: from this folder if it has the playbook, as another checkout does.
func (r *resumption) resumeJob(cmd *cobra.Command, dir string) error {
	c, err := r.submit.dial(warnOnStderr)
	if err != nil {
		return err
	}
	found, err := c.API.GetOrigin(cmd.Context(), &controllerv1.GetOriginRequest{JobId: r.choices.GetId(), Dir: []byte(dir)})
	c.Close()
	if err != nil {
		return err
	}
	r.choices.Id = found.GetJobId()
	origin := found.GetOrigin()
	if origin.GetSavedJob() != "" {
		return r.resumeLaunched(cmd)
	}
	if err := proto.Unmarshal(origin.GetSpec(), &r.spec); err != nil || len(r.spec.GetPlaybooks()) == 0 {
		return errors.New("the job was not started by drover play")
	}
	if _, err := os.Stat(r.spec.GetPlaybooks()[0]); err != nil {
		return diag.Errorf(diag.Pos{}, "the job's playbook is not here: %w", err).
			WithHint("resume it from its project's folder, which was %s", origin.GetDir())
	}
	return r.start(cmd, origin)
}

// start runs what the origin says. Flags that are given now add to it.
func (r *resumption) start(cmd *cobra.Command, origin *controllerv1.Origin) error {
	if r.inputs.any() {
		return exitWith(exitUsage, errors.New("a resumed run keeps its variables; -e is only for the secret inputs of a saved job"))
	}
	if err := proto.Unmarshal(origin.GetSpec(), &r.spec); err != nil {
		return err
	}
	r.spec.Origin = origin
	r.spec.Resume = &r.choices
	r.spec.Verbosity = uint32(r.display.verbosity)
	r.spec.AllValues = r.display.output == "json"
	if vault := &r.project.vaultFlags; len(vault.ids)+len(vault.passwordFiles) == 0 && !vault.ask {
		vault.ids = origin.GetVaultIds()
		vault.ask = origin.GetAskVaultPassword()
	}
	r.askBecomePass = origin.GetAskBecomePassword()
	if file := r.flags.Lookup("become-password-file").Value; file.String() == "" {
		_ = file.Set(origin.GetBecomePasswordFile()) // It takes any text.
	}
	r.submit.paths = append(r.submit.paths, origin.GetBundle()...)
	r.submit.env = append(r.submit.env, origin.GetSendEnv()...)
	r.submit.receive = append(r.submit.receive, origin.GetReceive()...)
	fmt.Fprintln(os.Stderr, report.Safe(fmt.Sprintf("resuming %s: %s", r.choices.GetId(), strings.Join(r.spec.GetPlaybooks(), " "))))
	return r.invocation.start(cmd)
}

// noteOrigin has a run that changes hosts keep a journal. It must come before the spec gets passwords or files.
func (in *invocation) noteOrigin() error {
	if in.spec.GetTask() != nil || in.spec.GetCheck() || in.noJournal {
		return nil
	}
	dir, _ := os.Getwd() // A run in a folder that is gone can still be tried.
	encoded, err := proto.Marshal(&in.spec)
	if err != nil && in.submit.address == "" { // A local run may have flags that are not UTF-8.
		return nil
	}
	vault := in.project.vaultFlags
	in.spec.Origin = &controllerv1.Origin{
		Dir: []byte(dir), Spec: encoded,
		VaultIds: slices.Concat(vault.ids, vault.passwordFiles), AskVaultPassword: vault.ask,
		BecomePasswordFile: cmp.Or(in.flags.Lookup("become-password-file").Value.String(), in.flags.Lookup("become-pass-file").Value.String()),
		AskBecomePassword:  in.askBecomePass,
		Bundle:             in.submit.paths, SendEnv: in.submit.env, Receive: in.submit.receive,
	}
	return err
}

// localJournal gives the journal of a run in this process, or nil. One that can't be written does not stop the run.
func (in *invocation) localJournal() (j *journal.Journal, release func(), err error) {
	if file := in.resumed; file != nil {
		j, err = journal.Resume(file.ID, file, file.Records, in.spec.GetResume())
		file.Records = nil
		return j, func() {}, err
	}
	if in.spec.GetOrigin() == nil {
		return nil, func() {}, nil
	}
	file, err := journal.Create(home.Dir(), journal.NewID(), in.spec.GetOrigin())
	if err != nil {
		return journal.New("", nil, fmt.Errorf("its journal could not be written: %w", err)), func() {}, nil
	}
	return journal.New(file.ID, file, nil), file.Close, nil
}
