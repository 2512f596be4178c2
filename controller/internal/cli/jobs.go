package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/submission"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func jobsCommand() *cobra.Command {
	server := &serverFlag{}
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List, watch, cancel and answer a server's jobs",
		Example: `  id=$(drover play site.yml --detach)
  drover jobs watch "$id"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	server.addOrLocalhost(cmd.PersistentFlags())
	cmd.AddCommand(listJobsCommand(server), showJobCommand(server), watchJobCommand(server), cancelJobCommand(server), answerJobCommand(server))
	return cmd
}

func printJSONLines[M proto.Message](messages ...M) error {
	var lines []byte
	for _, m := range messages {
		lines = append(report.AppendJSON(lines, m.ProtoReflect()), '\n')
	}
	_, err := os.Stdout.Write(report.InertJSON(lines))
	return err
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.ReplaceAll(report.Safe(cell), "\t", " ")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func showJobCommand(server *serverFlag) *cobra.Command {
	var asJSON bool
	var files string
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show who ran a job, what it ran, and how each host did",
		Example: `  drover jobs show 4fj2kq7zrm3a
  drover jobs show 4fj2kq7zrm3a --files ./fetched`,
		Args: cobra.ExactArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			got, err := c.API.GetJob(cmd.Context(), &controllerv1.GetJobRequest{JobId: args[0]})
			if err == nil && files != "" {
				err = submission.Download(cmd.Context(), c, args[0], files, func(err error) { report.PrintWarning(os.Stderr, err) })
			}
			if err != nil {
				return err
			} else if asJSON {
				return printJSONLines(got.GetJob())
			}
			return printJob(got.GetJob())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&files, "files", "", "save the files that the job fetched or wrote under this `FOLDER`")
	return cmd
}

func watchJobCommand(server *serverFlag) *cobra.Command {
	var display displayFlags
	var offset uint64
	cmd := &cobra.Command{
		Use:   "watch ID",
		Short: "Show a job from its start, follow it, and exit with its code",
		Long: `Show a job from its start, follow it to its end, and exit with its code.
On a terminal you can answer its prompts. Ctrl-C stops watching, and leaves the job running.`,
		Example: "  drover jobs watch 4fj2kq7zrm3a --junit report.xml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return onTerminal(cmd.Context(), func(s session) error { return watchJob(s, server, &display, args[0], offset) })
		},
	}
	display.add(cmd.Flags())
	cmd.Flags().Uint64Var(&offset, "offset", 0, "start at the event of this `NUMBER`")
	return cmd
}

func cancelJobCommand(server *serverFlag) *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID...",
		Short:   "Stop jobs and their tasks",
		Example: "  drover jobs cancel 4fj2kq7zrm3a",
		Args:    cobra.MinimumNArgs(1),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, ids []string) (failures error) {
			for _, id := range ids {
				cancelled, err := c.API.Cancel(cmd.Context(), &controllerv1.CancelRequest{JobId: id})
				if failures = errors.Join(failures, err); err != nil {
					continue
				}
				if job := cancelled.GetJob(); job.ExitCode == nil {
					fmt.Fprintln(stdout, job.GetId(), "is stopping")
				} else {
					fmt.Fprintln(stdout, job.GetId(), "is over:", jobState(job))
				}
			}
			return failures
		}),
	}
}

func answerJobCommand(server *serverFlag) *cobra.Command {
	return &cobra.Command{
		Use:   "answer ID [ANSWER]",
		Short: "Answer the prompt that a job is waiting at",
		Long: `Answer the prompt that a job is waiting at. With no ANSWER, it asks on the terminal,
or reads a line of standard input: use either for a secret. An empty answer ends a pause.`,
		Example: `  drover jobs answer 4fj2kq7zrm3a yes
  drover jobs answer 4fj2kq7zrm3a < password.txt`,
		Args: cobra.RangeArgs(1, 2),
		RunE: server.call(func(cmd *cobra.Command, c *client.Client, args []string) error {
			got, err := c.API.GetJob(cmd.Context(), &controllerv1.GetJobRequest{JobId: args[0]})
			if err != nil {
				return err
			}
			job := got.GetJob()
			if job.GetPrompt() == nil {
				return fmt.Errorf("the job is not waiting for an answer; its state is %s", jobState(job))
			}
			req := &controllerv1.AnswerRequest{JobId: job.GetId(), PromptId: job.GetPrompt().GetId()}
			if len(args) == 2 {
				req.Answer = []byte(args[1])
			} else if req.Answer, err = readAnswer(cmd, job); err != nil {
				return err
			}
			_, err = c.API.Answer(cmd.Context(), req)
			return err
		}),
	}
}

func readAnswer(cmd *cobra.Command, job *controllerv1.Job) ([]byte, error) {
	term := terminal.Open(os.Stdin, os.Stdout, os.Stderr)
	defer term.Close()
	if term.Interactive() {
		answer, err := ask(term.Interruptible(cmd.Context()), term, job.GetPrompt())
		return []byte(answer), err
	}
	input, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	line, _, _ := bytes.Cut(bytes.TrimPrefix(input, []byte("\ufeff")), []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), err
}
