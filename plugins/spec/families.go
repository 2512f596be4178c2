package spec

func families() [][]Module {
	return [][]Module{
		shellModules(),
		fileModules(),
	}
}
