package spec

func factModules() []Module {
	return []Module{
		{Name: "setup", Plugin: "facts", Args: Setup{}, GathersFacts: true, ReadOnly: true, Summary: "Gather facts about a host."},
	}
}

// Setup holds the arguments of setup.
type Setup struct {
	GatherSubset      []string `arg:"gather_subset" default:"all" doc:"Families of facts to gather beside 'min', or with ! before them to leave out."`
	GatherTimeout     int      `arg:"gather_timeout" default:"10" doc:"Seconds that each family of facts may take."`
	Filter            []string `arg:"filter" doc:"Return only the facts whose names match one of these shell patterns."`
	FactPath          Path     `arg:"fact_path" default:"/etc/ansible/facts.d" doc:"Folder of *.fact files and programs, for ansible_local."`
	Parallel          *bool    `arg:"parallel" doc:"Accepted for gather_facts. The families are always gathered side by side."`
	PythonInterpreter string   `arg:"python_interpreter" doc:"The Python that ansible_python describes. By default, the newest in PATH."`
	PythonCandidates  []string `arg:"python_candidates" doc:"The Pythons to choose from, as in ansible_interpreter_python_fallback."`
}
