package spec

// EnginePlugin stands for the controller, which carries out these actions by itself.
const EnginePlugin = "controller"

func engineModules() []Module {
	modules := []Module{
		{Name: "add_host", Args: AddHost{}, Open: true, OncePerBatch: true, Summary: "Add a host to the inventory for the rest of the run."},
		{Name: "assert", Args: Assert{}, Expression: "that", Pure: true, Summary: "Fail unless conditions hold."},
		{Name: "debug", Args: Debug{}, Expression: "var", Prints: true, Pure: true, Summary: "Show a message, or the value of an expression."},
		{Name: "fail", Args: Fail{}, Pure: true, Summary: "Fail with a message."},
		{Name: "group_by", Args: GroupBy{}, Ordered: true, Summary: "Put the host in a group for the rest of the run."},
		{Name: "include_vars", Args: IncludeVars{}, FreeForm: true, Pure: true, Summary: "Load variables from a file or a folder."},
		{Name: "pause", Args: Pause{}, Prompts: true, OncePerBatch: true, Summary: "Wait for some time, or for an answer."},
		{Name: "set_fact", Args: SetFact{}, Open: true, SetsVariables: true, Pure: true, Summary: "Set variables of the host for the rest of the run."},
		{Name: "set_stats", Args: SetStats{}, Ordered: true, Summary: "Record figures to show after the recap."},
		{Name: "validate_argument_spec", Args: ValidateArgumentSpec{}, Pure: true, Summary: "Check variables against a specification."},
		{Name: "wait_for_connection", Args: WaitForConnection{}, WaitsForHost: true, Summary: "Wait until the host's agent runs tasks."},
	}
	for i := range modules {
		modules[i].Plugin = EnginePlugin
		modules[i].Foreground = true
		modules[i].ReadOnly = true
	}
	return modules
}

// AddHost holds the arguments of add_host.
type AddHost struct {
	Name   string   `arg:"name,required" alias:"host,hostname" doc:"The host's name in the inventory."`
	Groups []string `arg:"groups" alias:"group,groupname" doc:"The groups to put it in."`
}

// Assert holds the arguments of assert.
type Assert struct {
	That       []string `arg:"that,required" doc:"Conditions, written as for when."`
	FailMsg    any      `arg:"fail_msg" alias:"msg" doc:"The message if one of them is false."`
	SuccessMsg any      `arg:"success_msg" doc:"The message if all hold."`
	Quiet      bool     `arg:"quiet" doc:"Show no result if all hold."`
}

// Debug holds the arguments of debug.
type Debug struct {
	Msg       any    `arg:"msg" default:"Hello world!" doc:"What to show."`
	Var       string `arg:"var" doc:"An expression to show in place of msg, written without {{ }}."`
	Verbosity int    `arg:"verbosity" doc:"Skip the task unless the run has this many -v."`
}

// Fail holds the arguments of fail.
type Fail struct {
	Msg any `arg:"msg" default:"Failed as requested from task" doc:"The reason to give."`
}

// GroupBy holds the arguments of group_by.
type GroupBy struct {
	Key     string   `arg:"key,required" doc:"The group's name. Spaces become hyphens."`
	Parents []string `arg:"parents" default:"all" doc:"The groups that it belongs to."`
}

// IncludeVars holds the arguments of include_vars.
type IncludeVars struct {
	File          Path   `arg:"file" alias:"_raw_params" doc:"The file, looked for under vars/ first."`
	Dir           Path   `arg:"dir" doc:"A folder whose files are loaded in order of name, before those of its folders."`
	Name          string `arg:"name" doc:"Put all that is loaded under this one variable."`
	HashBehaviour string `arg:"hash_behaviour" choices:"replace,merge" doc:"With merge, a dict is laid over the one that the variable holds."`

	Depth                   int      `arg:"depth" doc:"How many levels of dir to read. 0 means all."`
	FilesMatching           string   `arg:"files_matching" doc:"Read only the files whose names match this regular expression."`
	IgnoreFiles             []string `arg:"ignore_files" doc:"Regular expressions for the ends of names to pass over."`
	Extensions              []string `arg:"extensions" default:"json,yaml,yml" doc:"The extensions that files in dir may have."`
	IgnoreUnknownExtensions bool     `arg:"ignore_unknown_extensions" doc:"Pass over other files instead of failing."`
}

// Pause holds the arguments of pause.
type Pause struct {
	Seconds *int   `arg:"seconds" doc:"How long to wait. With no length, it waits for an answer if there is a terminal."`
	Minutes *int   `arg:"minutes" doc:"The same, in minutes."`
	Prompt  string `arg:"prompt" doc:"The text to show. The answer is returned as user_input."`
	Echo    bool   `arg:"echo" default:"true" doc:"Show the answer as it is typed."`
}

// SetFact holds the arguments of set_fact.
type SetFact struct {
	Cacheable bool `arg:"cacheable" doc:"Keep the variables as facts too, and so in the fact cache."`
}

// SetStats holds the arguments of set_stats.
type SetStats struct {
	Data      Values `arg:"data,required" doc:"The names and their values."`
	PerHost   bool   `arg:"per_host" doc:"Keep them for this host, not for the whole run."`
	Aggregate bool   `arg:"aggregate" default:"true" doc:"Add to earlier values instead of replacing them."`
}

// ValidateArgumentSpec holds the arguments of validate_argument_spec.
type ValidateArgumentSpec struct {
	ArgumentSpec      Values `arg:"argument_spec,required" doc:"The options, as in a role's argument_specs."`
	ProvidedArguments Values `arg:"provided_arguments" doc:"Values to check in place of the variables of those names."`
	Context           Values `arg:"validate_args_context" doc:"Returned as it is, to say what was checked."`
}

// WaitForConnection holds the arguments of wait_for_connection.
type WaitForConnection struct {
	Timeout        int `arg:"timeout" default:"600" doc:"Seconds to wait at most."`
	Delay          int `arg:"delay" doc:"Seconds to wait before the first attempt."`
	Sleep          int `arg:"sleep" default:"1" doc:"Seconds between attempts."`
	ConnectTimeout int `arg:"connect_timeout" default:"5" doc:"Seconds that one attempt may take."`
}
