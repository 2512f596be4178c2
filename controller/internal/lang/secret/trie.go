package secret

import "strings"

const filterBits = 18

// trie finds the longest of its strings that a text starts with, in time that does not depend on how many it has.
type trie struct {
	root node
	// starts has a bit for the first four bytes of each string, which rules out most places in a text at once.
	starts []uint64
}

type node struct {
	label    string
	ends     bool
	firsts   string // The first byte of each child's label.
	children []*node
}

func startBit(text string) (word uint32, bit uint64) {
	head := uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
	hash := head * 2654435761 >> (32 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

func (t *trie) add(text string) {
	if t.starts == nil {
		t.starts = make([]uint64, 1<<filterBits/64)
	}
	word, bit := startBit(text)
	t.starts[word] |= bit
	at := &t.root
	for text != "" {
		i := strings.IndexByte(at.firsts, text[0])
		if i < 0 {
			at.firsts += text[:1]
			at.children = append(at.children, &node{label: strings.Clone(text), ends: true})
			return
		}
		at = at.children[i]
		shared := 0
		for shared < min(len(text), len(at.label)) && text[shared] == at.label[shared] {
			shared++
		}
		if shared < len(at.label) {
			rest := *at
			rest.label = at.label[shared:]
			*at = node{label: at.label[:shared], firsts: rest.label[:1], children: []*node{&rest}}
		}
		text = text[shared:]
	}
	at.ends = true
}

// longest gives 0 if text starts with none.
func (t *trie) longest(text string) (size int) {
	if t.starts == nil || len(text) < shortest {
		return 0
	}
	if word, bit := startBit(text); t.starts[word]&bit == 0 {
		return 0
	}
	at := &t.root
	for read := 0; read < len(text); {
		i := strings.IndexByte(at.firsts, text[read])
		if i < 0 || !strings.HasPrefix(text[read:], at.children[i].label) {
			break
		}
		at = at.children[i]
		read += len(at.label)
		if at.ends {
			size = read
		}
	}
	return size
}
