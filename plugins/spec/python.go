package spec

// The python plugin's modules. Only the controller's bridge calls them, so they are not among All.
const (
	BridgedModule = "bridged_module"
	BridgedExec   = "bridged_exec"
	BridgedPut    = "bridged_put"
	BridgedFetch  = "bridged_fetch"
)

// How a bridged module gets its arguments.
const (
	// StylePython is a module on ansible.module_utils. Its payload is a zip; the others' is the file itself.
	StylePython = "python"
	// StyleEmbedded has them put in place of EmbeddedArgs in its text.
	StyleEmbedded = "embedded"
	// StyleJSON and StyleKeyValue get the path of a file that holds them.
	StyleJSON     = "json"
	StyleKeyValue = "key_value"

	EmbeddedArgs = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"
)

// Payload describes a module's code, which is source 0 unless the host has it already.
type Payload struct {
	Hash  string `arg:"hash,required" json:"hash"`
	Style string `arg:"style,required" json:"style" choices:"python,embedded,json,key_value"`
	// Main is the name that a Python module is imported by, and Profile its dialect of JSON.
	Main    string `arg:"main" json:"main"`
	Profile string `arg:"profile" json:"profile"`
	// Origins gives the controller's path for each file in the zip that is the user's or a collection's.
	Origins map[string]string `arg:"origins" json:"origins"`
}

// BackgroundVariable is set in the environment of a bridged module that runs as a background job.
const BackgroundVariable = "DROVER_BACKGROUND"

// Bridged holds the arguments of BridgedModule.
type Bridged struct {
	Name    string  `arg:"name,required"`
	Payload Payload `arg:"payload,required"`
	// Interpreter is empty for a binary, and for a Python that is to be discovered.
	Interpreter []string `arg:"interpreter"`
	Discover    bool     `arg:"discover"`
	Candidates  []string `arg:"candidates"`
	// Report adds the discovered Python to the facts.
	Report bool   `arg:"report"`
	Args   Values `arg:"args"`
	// StoreOnly readies the payload for a background job, which can pull nothing.
	StoreOnly bool `arg:"store_only"`
}

// Pythons lists the interpreters in the order in which Ansible would pick them, unless the user gives candidates.
func Pythons(candidates []string) []string {
	if len(candidates) > 0 {
		return candidates
	}
	return []string{"python3.14", "python3.13", "python3.12", "python3.11", "python3.10", "python3.9", "/usr/bin/python3", "python3"}
}
