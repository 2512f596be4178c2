package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-project/drover/controller/internal/ui/terminal"
	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

type shellFlags struct {
	sessionFlags
	terminal, noTerminal, noInput bool
}

func shellCommand() *cobra.Command {
	var f shellFlags
	cmd := &cobra.Command{
		Use:   "shell [-u USER] HOST [COMMAND...]",
		Short: "Open a terminal on a host, or run a command as ssh does",
		Long: `Log in on a host, or run one command there with its input, output and exit status.
The exit status is 255 if Drover itself fails. Enter, ~ and . hang up on a terminal.
When the session ends, so does every process that it started.`,
		Example: `  drover shell web1
  drover shell -u postgres db1 pg_dump shop > shop.sql
  drover shell -t web1 top
  rsync -a -e 'drover shell' site/ web1:/srv/site/`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the host")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			code, err := f.run(cmd.Context(), args[0], args[1:])
			if err != nil {
				code = exitNoSession
			}
			return exitWith(code, f.explain(args[0], err))
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // What follows the host is the command's.
	f.add(flags)
	flags.StringVarP(&f.user, "login", "l", "", "the same as --user, for rsync and others that expect ssh")
	flags.BoolVarP(&f.terminal, "tty", "t", false, "give the command a terminal")
	flags.BoolVarP(&f.noTerminal, "no-tty", "T", false, "give the shell no terminal")
	flags.BoolVarP(&f.noInput, "no-input", "n", false, "don't read standard input")
	return cmd
}

func (f *shellFlags) run(ctx context.Context, name string, words []string) (int, error) {
	hosts, done, err := f.hosts(ctx, identity.ActionShell, name)
	if err != nil {
		return 0, err
	}
	defer done()
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	start := &agentv1.ShellStart{Command: []byte(strings.Join(words, " "))}
	typed := !f.noInput && term.IsTerminal(int(os.Stdin.Fd()))
	onTerminal := !f.noTerminal && (f.terminal || typed && len(words) == 0)
	if onTerminal {
		start.Terminal = windowSize()
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "LANG=") || strings.HasPrefix(entry, "LC_") || onTerminal && strings.HasPrefix(entry, "TERM=") {
			start.Env = append(start.Env, []byte(entry))
		}
	}
	ctx, hangUp := signal.NotifyContext(ctx, endingSignals()...)
	defer hangUp()
	shell, err := hosts[0].Shell(ctx, start)
	if err != nil {
		return exitNoSession, unlessEnded(ctx, err)
	}
	defer shell.Close()

	var input io.Reader = os.Stdin
	if f.noInput {
		input = strings.NewReader("")
	}
	if typed && onTerminal {
		restore, err := terminal.Raw(os.Stdin)
		if err != nil {
			return 0, err
		}
		defer restore()
		input = &terminal.Escapes{Keys: os.Stdin, HangUp: hangUp}
		terminal.OnResize(ctx, func() { shell.Resize(windowSize()) })
	}
	go shell.Feed(input)
	// A reader that goes away must not end this process before it has put the terminal back.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ended := make(chan error, 1)
	var exit *agentv1.ShellExit
	go func() {
		var err error
		exit, err = shell.Wait(ctx, os.Stdout, os.Stderr)
		ended <- err
	}()
	select {
	case <-ctx.Done(): // Wait may be stuck on a reader that has stalled.
		return exitNoSession, nil
	case err = <-ended:
	}
	if errors.Is(err, syscall.EPIPE) || exit.GetSignal() != "" {
		return exitNoSession, nil
	} else if err != nil {
		return exitNoSession, unlessEnded(ctx, err)
	}
	return int(exit.GetStatus()), nil
}

// endingSignals leaves out HUP under nohup.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// unlessEnded drops an error that only comes of the user's own hanging up.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func windowSize() *agentv1.WindowSize {
	columns, rows, err := term.GetSize(int(os.Stdin.Fd()))
	if err != nil {
		columns, rows = 80, 24
	}
	return &agentv1.WindowSize{Rows: uint32(rows), Columns: uint32(columns)}
}
