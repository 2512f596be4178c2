package plan

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/sealed"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// A plan's file starts with a Header, as a line of JSON. For a server's plan that is all. Otherwise sealed parts follow,
// each after its length in four bytes. Together they hold a Plan, the RunSpec that applies it, and its files' content.
const (
	fileFormat  = "drover-plan"
	fileVersion = 1
	maxPart     = bundle.PartSize + 1024
)

// Header is the part of a plan's file that is not encrypted.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Digest  string `json:"digest"`
	// Server is the address of the server that keeps the plan, if one does.
	Server string `json:"server,omitempty"`
	// Folder names the temporary folder in which the plan was made. It is applied in the same, so that paths agree.
	Folder string `json:"folder,omitempty"`
}

// NewFolder gives a name for Header.Folder.
func NewFolder() string { return "drover-plan-" + strings.ToLower(rand.Text()) }

func (h Header) place(part int) string { return fmt.Sprint(h, "/", part) }

// save puts a file in place whole, or not at all.
func (h Header) save(path string, rest func(io.Writer) error) error {
	staged, err := safefile.Stage(path)
	if err != nil {
		return err
	}
	defer staged.Close()
	if err := json.NewEncoder(staged).Encode(h); err != nil {
		return err
	}
	if err := rest(staged); err != nil {
		return err
	}
	return staged.Commit()
}

// SaveReference writes a file that names a plan on a server.
func SaveReference(path, server, digest string) error {
	h := Header{Format: fileFormat, Version: fileVersion, Digest: digest, Server: server}
	return h.save(path, func(io.Writer) error { return nil })
}

// Save writes a plan, with the content of the spec's files.
func Save(path string, key *sealed.Key, folder string, plan *controllerv1.Plan, spec *run.Spec) error {
	h := Header{Format: fileFormat, Version: fileVersion, Digest: plan.GetDigest(), Folder: folder}
	return h.save(path, func(to io.Writer) error {
		out := bufio.NewWriterSize(&sealer{to: to, key: key, header: h}, bundle.PartSize)
		for _, m := range []proto.Message{plan, spec} {
			if _, err := protodelim.MarshalTo(out, m); err != nil {
				return err
			}
		}
		content := bundle.Content(spec.GetFiles())
		defer content.Close()
		_, err := io.Copy(out, content)
		return cmp.Or(err, out.Flush())
	})
}

type sealer struct {
	to     io.Writer
	key    *sealed.Key
	header Header
	parts  int
}

func (s *sealer) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, bundle.PartSize) {
		part = s.key.Seal(nil, part, s.header.place(s.parts))
		s.parts++
		if _, err := s.to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(part))), part...)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// File is a plan's file, open for reading.
type File struct {
	Header
	file *os.File
	in   *bufio.Reader
}

// Open reads the header.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, in: bufio.NewReader(file)}
	line, _ := f.in.ReadSlice('\n') // What can't be read is no header.
	switch err = json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &f.Header); {
	case err != nil || f.Format != fileFormat:
		err = diag.Errorf(diag.Pos{}, "%s is not a plan", path).WithHint("make one with: drover plan PLAYBOOK -o FILE")
	case f.Version != fileVersion:
		err = fmt.Errorf("%s is a plan of version %d, and this drover reads version %d; make a new plan", path, f.Version, fileVersion)
	default:
		return f, nil
	}
	return nil, errors.Join(err, file.Close())
}

// IsFile says whether a file is a plan's, of whichever version.
func IsFile(path string) bool {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := `{"format":"` + fileFormat + `"`
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(start))))
	return string(head) == start
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Unseal reads a plan that no server keeps. content is for bundle.Unpack, and lasts until Close.
func (f *File) Unseal(key *sealed.Key) (plan *controllerv1.Plan, spec *run.Spec, content io.Reader, err error) {
	parts := 0
	in := bufio.NewReader(&bundle.Parts{Next: func() ([]byte, error) {
		part, err := f.readPart(key, parts)
		parts++
		if err != nil {
			return nil, diag.Errorf(diag.Pos{}, "the plan %s can't be read: %w", f.file.Name(), sealed.ErrUnreadable).
				WithHint("a plan opens only with the storage.key of the DROVER_HOME that made it")
		}
		return part, nil
	}})
	plan = &controllerv1.Plan{}
	spec = &run.Spec{}
	for _, m := range []proto.Message{plan, spec} {
		if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(in, m); err != nil {
			return nil, nil, nil, err
		}
	}
	return plan, spec, in, nil
}

func (f *File) readPart(key *sealed.Key, number int) ([]byte, error) {
	var size uint32
	if err := binary.Read(f.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	part := make([]byte, min(size, maxPart))
	if _, err := io.ReadFull(f.in, part); err != nil {
		return nil, err
	}
	return key.Open(nil, part, f.place(number))
}
