package footprint

func unmapProgram() {}
