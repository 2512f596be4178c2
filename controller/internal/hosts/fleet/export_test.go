package fleet

// Connections counts the open connections.
func (f *Fleet) Connections() int { return int(f.open.Load()) }

// ForgetEpochs makes each connection as it is before its first answer.
func (f *Fleet) ForgetEpochs() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.conns {
		c.epoch = nil
	}
}
