package spec

func families() [][]Module {
	return [][]Module{
		engineModules(),
		shellModules(),
		rebootModules(),
		fileModules(),
		factModules(),
		systemModules(),
		netModules(),
		packageModules(),
	}
}
