package bundle

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func byPath(a, b *controllerv1.File) int { return bytes.Compare(a.GetPath(), b.GetPath()) }

// Encode gives files as a FileList, in the order of their paths.
func Encode(files []*controllerv1.File) ([]byte, error) {
	sorted := slices.Clone(files)
	slices.SortFunc(sorted, byPath)
	return proto.Marshal(&controllerv1.FileList{Files: sorted})
}

// Decode reads a FileList. It counts the files first, since two bytes make one.
func Decode(encoded []byte) ([]*controllerv1.File, error) {
	count := 0
	for rest := encoded; len(rest) > 0; count++ {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		rest = rest[size:]
	}
	if err := checkSize(count, 0); err != nil {
		return nil, err
	}
	var list controllerv1.FileList
	err := proto.Unmarshal(encoded, &list)
	return list.GetFiles(), err
}

// Index finds files by path, and decodes only those, since a job asks for few of thousands. It is safe for concurrent use.
type Index struct {
	encoded []byte
	starts  []int32  // Where each file's field begins.
	decoded sync.Map // By start.
}

// NewIndex takes what Encode gave for files that have passed Check.
func NewIndex(encoded []byte) *Index {
	x := &Index{encoded: encoded}
	for start := 0; start < len(encoded); {
		x.starts = append(x.starts, int32(start))
		_, size := firstField(encoded[start:])
		start += size
	}
	return x
}

// firstField gives the bytes of a message's first field, and its size with its tag.
func firstField(message []byte) (value []byte, size int) {
	const tagSize = 1
	value, size = protowire.ConsumeBytes(message[tagSize:])
	if size < 0 {
		panic("the list of files is damaged")
	}
	return value, tagSize + size
}

func (x *Index) pathAt(start int32) []byte {
	file, _ := firstField(x.encoded[start:])
	path, _ := firstField(file)
	return path
}

func (x *Index) search(path string) (place int, found bool) {
	return slices.BinarySearchFunc(x.starts, []byte(path), func(start int32, path []byte) int {
		return bytes.Compare(x.pathAt(start), path)
	})
}

// Find gives the same pointer for a path each time, or nil.
func (x *Index) Find(path string) *controllerv1.File {
	place, found := x.search(path)
	if !found {
		return nil
	}
	start := x.starts[place]
	known, ok := x.decoded.Load(start)
	if !ok {
		encoded, _ := firstField(x.encoded[start:])
		file := &controllerv1.File{}
		_ = proto.Unmarshal(encoded, file) // Encode wrote it.
		known, _ = x.decoded.LoadOrStore(start, file)
	}
	return known.(*controllerv1.File)
}

// Outside gives the listed paths, but for those in skipped and all below them.
func (x *Index) Outside(skipped map[string]bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for place := 0; place < len(x.starts); {
			path := x.pathAt(x.starts[place])
			if folder := skippedFolder(path, skipped); folder != "" {
				place, _ = x.search(folder + string('/'+1)) // The first path after all that start with a slash there.
				continue
			}
			if !skipped[string(path)] && !yield(string(path)) {
				return
			}
			place++
		}
	}
}

func skippedFolder(path []byte, skipped map[string]bool) string {
	for end := 1; end < len(path); end++ {
		if path[end] == '/' && skipped[string(path[:end])] {
			return string(path[:end])
		}
	}
	return ""
}
