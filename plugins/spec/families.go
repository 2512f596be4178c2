package spec

func families() [][]Module {
	return [][]Module{
		shellModules(),
		rebootModules(),
		fileModules(),
		factModules(),
		systemModules(),
		netModules(),
		packageModules(),
	}
}
