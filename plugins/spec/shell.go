package spec

func shellModules() []Module {
	return []Module{
		{Name: "command", Plugin: "shell", FreeForm: true, Args: Command{}, Disruptive: commandStopsService, Looks: true, Command: true, Summary: "Run a program, with no shell."},
		{Name: "shell", Plugin: "shell", FreeForm: true, Args: Shell{}, UsesShell: true, Disruptive: commandStopsService, Looks: true, Command: true, Summary: "Run a command line in a shell."},
		{Name: "raw", Plugin: "shell", FreeForm: true, Args: Raw{}, Disruptive: commandStopsService, Summary: "Run a command line and keep its output exactly."},
		{Name: "script", Disruptive: commandStopsService, Plugin: "shell", FreeForm: true, Args: Script{}, Foreground: true, Summary: "Run a script from the controller on the host."},
		{Name: "ping", Plugin: "shell", Args: Ping{}, ReadOnly: true, Summary: "Check that a host can run tasks."},
		{Name: JobStatusModule, Plugin: AgentPlugin, Args: AsyncStatus{}, ReadsJobs: true, Summary: "Report on a background job, or forget it."},
	}
}

// AgentPlugin stands for the agent itself, which keeps the background jobs.
const AgentPlugin = "agent"

// Guards are the parameters that say where a command runs, and whether it must.
type Guards struct {
	Chdir   Path `arg:"chdir" doc:"Folder to run in."`
	Creates Path `arg:"creates" doc:"Don't run if this path or pattern exists."`
	Removes Path `arg:"removes" doc:"Run only if this path or pattern exists."`
}

// Shell holds the arguments of shell.
type Shell struct {
	Cmd  string   `arg:"cmd" alias:"_raw_params" doc:"The command line, which may also be given as free-form text."`
	Argv []string `arg:"argv" doc:"The program and its arguments, as a list."`
	Guards
	Executable      string `arg:"executable" doc:"The shell to use in place of /bin/sh."`
	Stdin           string `arg:"stdin" doc:"Text for the command's standard input."`
	StdinAddNewline bool   `arg:"stdin_add_newline" default:"true" doc:"End stdin with a newline."`
	StripEmptyEnds  bool   `arg:"strip_empty_ends" default:"true" doc:"Drop line endings from the end of stdout and stderr."`
}

// Rules implements Ruled.
func (Shell) Rules() Rules { return Rules{Exclusive: [][]string{{"cmd", "argv"}}} }

// Command holds the arguments of command.
type Command struct {
	Shell
	ExpandArgumentVars bool `arg:"expand_argument_vars" default:"true" doc:"Expand $VARIABLES and ~ in the arguments."`
}

// Raw holds the arguments of raw.
type Raw struct {
	Cmd        string `arg:"_raw_params,required" doc:"The command line."`
	Executable string `arg:"executable" doc:"The shell to use in place of /bin/sh."`
}

// Script holds the arguments of script. The script's content is source 0.
type Script struct {
	Cmd string `arg:"cmd,required" alias:"_raw_params" doc:"The script's path on the controller, then its arguments."`
	Guards
	Executable string `arg:"executable" doc:"The interpreter to run the script with."`
	Decrypt    bool   `arg:"decrypt" default:"true" doc:"Decrypt a script that is in a vault."`
}

// Ping holds the arguments of ping.
type Ping struct {
	Data string `arg:"data" default:"pong" doc:"The text to answer with. 'crash' makes the module crash."`
}

// AsyncStatus holds the arguments of async_status.
type AsyncStatus struct {
	Jid  string  `arg:"jid,required" doc:"The job's ansible_job_id."`
	Mode string  `arg:"mode" default:"status" choices:"status,cleanup,cancel" doc:"Report on the job, erase its record, or end it."`
	Wait float64 `arg:"wait" doc:"Seconds to wait for the job to finish before reporting."`
}
