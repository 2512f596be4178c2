package steward

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/charset"
)

const (
	maxProgramSize = 512 << 20
	checksumsFile  = "SHA256SUMS"
)

// Program is one build of drover-agent.
type Program struct {
	Source  string
	Content []byte
	Digest  []byte
}

// Programs holds one for each architecture.
type Programs map[string]Program

// LoadPrograms reads agent programs, release tarballs, or folders of such tarballs.
// A file is checked against the SHA256SUMS beside it, which a folder must have.
func LoadPrograms(sources []string) (Programs, error) {
	programs := Programs{}
	for _, source := range sources {
		files, inFolder := []string{source}, false
		if info, err := os.Stat(source); err == nil && info.IsDir() {
			names, _ := fs.Glob(os.DirFS(source), "drover_*_linux_*.tar.gz")
			if len(names) == 0 {
				return nil, fmt.Errorf("%s holds no drover_VERSION_linux_ARCH.tar.gz; `make dist` writes those", source)
			}
			files, inFolder = nil, true
			for _, name := range names {
				files = append(files, filepath.Join(source, name))
			}
		}
		for _, file := range files {
			if err := programs.add(file, inFolder); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	return programs, nil
}

func (p Programs) add(file string, mustBeListed bool) error {
	f, err := os.Open(file)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer f.Close()
	content, err := readBounded(f)
	if err != nil {
		return err
	}
	if err := verifyChecksum(file, content, mustBeListed); err != nil {
		return err
	}
	if strings.HasSuffix(file, ".tar.gz") {
		if content, err = unpackAgent(content); err != nil {
			return err
		}
	}
	header, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("it is neither a Linux program nor a release tarball (%w)", err)
	}
	arch, ok := map[elf.Machine]string{
		elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_ARM: "arm", elf.EM_386: "386", elf.EM_RISCV: "riscv64",
	}[header.Machine]
	if !ok {
		return fmt.Errorf("it is a program for %v, which Drover does not support", header.Machine)
	}
	if other, ok := p[arch]; ok {
		return fmt.Errorf("%s is for %s too; give one program for each architecture", other.Source, arch)
	}
	digest := sha256.Sum256(content)
	p[arch] = Program{Source: file, Content: content, Digest: digest[:]}
	return nil
}

func readBounded(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxProgramSize+1))
	if len(content) > maxProgramSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxProgramSize>>20)
	}
	return content, err
}

func verifyChecksum(file string, content []byte, mustBeListed bool) error {
	list := filepath.Join(filepath.Dir(file), checksumsFile)
	text, err := os.ReadFile(list)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	digest := sha256.Sum256(content)
	for line := range strings.Lines(string(charset.UTF8(text))) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == filepath.Base(file) {
			if !strings.EqualFold(fields[0], hex.EncodeToString(digest[:])) {
				return fmt.Errorf("its SHA-256 is not the one in %s; fetch or build it again", list)
			}
			return nil
		}
	}
	if mustBeListed {
		return fmt.Errorf("%s does not list it", list)
	}
	return nil
}

func unpackAgent(tarball []byte) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(unzipped); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("it holds no drover-agent")
		} else if err != nil {
			return nil, err
		}
		// The shell completion of the same name is not executable.
		if entry.Typeflag == tar.TypeReg && path.Base(entry.Name) == "drover-agent" && entry.Mode&0o100 != 0 {
			return readBounded(archive)
		}
	}
}
