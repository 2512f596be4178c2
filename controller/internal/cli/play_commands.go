package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func playCommands() []*cobra.Command {
	return []*cobra.Command{playCommand(&invocation{}), runCommand(&invocation{}), resumeCommand(), planCommand(), approveCommand(), applyCommand()}
}

func playCommand(in *invocation) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "play PLAYBOOK...",
		Short: "Run playbooks, as ansible-playbook does",
		Long: `Run playbooks, with the flags, ansible.cfg and exit codes of ansible-playbook.
Flags that concern only SSH or sudo are accepted and have no effect.`,
		Example: `  drover play -i inventory site.yml
  drover play site.yml --limit web --check --diff
  drover play deploy.yml -e version=1.4 --stream --junit report.xml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the playbook to run")
			}
			in.spec.Playbooks = slices.Clone(args)
			return nil
		},
		RunE: in.execute,
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&in.tags, "tags", "t", nil, "run only the tasks with one of these `TAGS`")
	flags.StringArrayVar(&in.skipTags, "skip-tags", nil, "leave out the tasks with one of these `TAGS`")
	flags.StringVar(&in.spec.StartAtTask, "start-at-task", "", "start at the task of this `NAME`")
	flags.BoolVar(&in.spec.Step, "step", false, "ask before each task")
	flags.BoolVar(&in.spec.ForceHandlers, "force-handlers", false, "run notified handlers even on a host that has failed")
	flags.BoolVar(&in.syntaxCheck, "syntax-check", false, "only read the playbooks; 'drover check' looks deeper")
	flags.BoolVar(&in.list.tasks, "list-tasks", false, "only list the tasks that would run")
	flags.BoolVar(&in.list.tags, "list-tags", false, "only list the tags")
	flags.BoolVar(&in.stream, "stream", false, "print the output of commands as it happens, as -v does too")
	flags.BoolVar(&in.noJournal, "no-journal", false, "keep no journal, so that the run can't be resumed")
	in.addFlags(cmd)
	return cmd
}

func runCommand(in *invocation) *cobra.Command {
	task := &controllerv1.AdHocTask{}
	in.spec.Task = task
	in.display.adHoc = true
	cmd := &cobra.Command{
		Use:   "run PATTERN [-m MODULE] [-a ARGS]",
		Short: "Run one task, as ansible does",
		Long: `Run one task on the hosts that match PATTERN, with the flags of ansible.
A command's output is printed as it happens, each line after its host's name.`,
		Example: `  drover run all -a uptime
  drover run web -m shell -a 'journalctl -f -u app | grep ERROR'
  drover run db -b -m copy -a 'src=my.cnf dest=/etc/my.cnf' --check --diff`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one host pattern, and the command in quotes, as in: drover run all -a 'df -h'")
			}
			task.Pattern = args[0]
			return nil
		},
		RunE: in.execute,
	}
	flags := cmd.Flags()
	flags.StringVarP(&task.Module, "module-name", "m", "", "the `MODULE` to run (default command)")
	flags.StringVarP(&task.Args, "args", "a", "", "the module's `ARGUMENTS`: a command, KEY=VALUE pairs or JSON")
	flags.StringVar(&task.PlaybookDir, "playbook-dir", "", "the `FOLDER` that holds group_vars, roles and files")
	flags.Uint32VarP(&task.BackgroundSeconds, "background", "B", 0, "run in the background, for at most this many `SECONDS`")
	flags.Uint32VarP(&in.poll, "poll", "P", 15, "with -B, look every so many `SECONDS`; 0 doesn't wait")
	flags.Uint32Var(&in.spec.TaskTimeoutSeconds, "task-timeout", 0, "end the task after this many `SECONDS`")
	flags.BoolVarP(&in.display.oneLine, "one-line", "o", false, "print one line for each host")
	flags.BoolVar(&in.display.group, "group", false, "print equal answers once with their hosts, the odd ones last")
	flags.StringVarP(&in.display.tree, "tree", "t", "", "also keep each host's result in this `FOLDER`")
	flags.BoolVar(&in.stream, "stream", true, "print output as it happens; --stream=false prints each host's in one piece")
	in.addFlags(cmd)
	return cmd
}
