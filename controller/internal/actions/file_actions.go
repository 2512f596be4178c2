package actions

func fileActions() map[string]Func {
	return map[string]Func{}
}
