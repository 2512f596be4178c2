package pyrandom

const stateSize = 624

// twister is the Mersenne Twister, MT19937.
type twister struct {
	state [stateSize]uint32
	index int
}

func newTwister(key []uint32) *twister {
	t := new(twister)
	s := &t.state
	s[0] = 19650218
	spread := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	for i := 1; i < stateSize; i++ {
		s[i] = 1812433253*spread(i) + uint32(i)
	}
	i := 1
	advance := func() {
		if i++; i == stateSize {
			s[0], i = s[stateSize-1], 1
		}
	}
	for round := range max(stateSize, len(key)) {
		j := round % len(key)
		s[i] = (s[i] ^ spread(i)*1664525) + key[j] + uint32(j)
		advance()
	}
	for range stateSize - 1 {
		s[i] = (s[i] ^ spread(i)*1566083941) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
	return t
}

// next renews one word of the state and returns it tempered.
func (t *twister) next() uint32 {
	s, i := &t.state, t.index
	t.index = (i + 1) % stateSize
	y := s[i]&(1<<31) | s[t.index]&(1<<31-1)
	y = s[(i+397)%stateSize] ^ y>>1 ^ (y&1)*0x9908B0DF
	s[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9D2C5680
	y ^= y << 15 & 0xEFC60000
	return y ^ y>>18
}
