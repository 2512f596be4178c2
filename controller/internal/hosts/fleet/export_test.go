package fleet

// Connections counts the open connections.
func (f *Fleet) Connections() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.conns)
}

// ForgetEpochs makes each connection as it is before its first answer.
func (f *Fleet) ForgetEpochs() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.conns {
		c.epoch = nil
	}
}
