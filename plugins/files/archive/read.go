// Package archive unpacks tar and zip files, and writes only what differs.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
)

// Format is a kind of archive, by the name that Ansible gives its handler.
type Format string

// The formats.
const (
	Zip     Format = "ZipArchive"
	Tar     Format = "TarArchive"
	TarGzip Format = "TgzArchive"
	TarBzip Format = "TarBzipArchive"
	TarXz   Format = "TarXzArchive"
	TarZstd Format = "TarZstdArchive"
)

const zipBzip2 = 12

var zipMethods = []uint16{zip.Store, zip.Deflate, zipBzip2}

// Detect tells an archive's format from its content.
func Detect(content *io.SectionReader) (Format, error) {
	head := make([]byte, 8)
	n, _ := content.ReadAt(head, 0)
	for magic, format := range map[string]Format{"\x1f\x8b": TarGzip, "BZh": TarBzip, "\xfd7zXZ": TarXz, "\x28\xb5\x2f\xfd": TarZstd} {
		if bytes.HasPrefix(head[:n], []byte(magic)) {
			return format, nil
		}
	}
	if _, err := tar.NewReader(io.NewSectionReader(content, 0, content.Size())).Next(); err == nil {
		return Tar, nil
	}
	if zipped, err := zip.NewReader(content, content.Size()); err == nil {
		if slices.ContainsFunc(zipped.File, func(file *zip.File) bool { return !slices.Contains(zipMethods, file.Method) }) {
			return "", fmt.Errorf("its kind of compression %w", ErrUnsupported)
		}
		return Zip, nil
	}
	for _, magic := range []string{"\x1f\x9d", "LZIP", "\x5d\x00\x00", "\x89LZO"} { // compress, lzip, lzma and lzop.
		if bytes.HasPrefix(head[:n], []byte(magic)) {
			return "", fmt.Errorf("its kind of compression %w", ErrUnsupported)
		}
	}
	return "", errors.New("it is neither a zip file nor a tar file, plain or compressed with gzip, bzip2, xz or zstd")
}

// visitor is given each member, described as in a tar file, and its content.
type visitor func(member *tar.Header, content io.Reader) error

func walk(ctx context.Context, t *sdk.Task, format Format, content *io.SectionReader, visit visitor) (err error) {
	var stream io.Reader = bufio.NewReaderSize(content, 256<<10)
	switch format {
	case Zip:
		return walkZip(content, visit)
	case TarGzip:
		if stream, err = gzip.NewReader(stream); err != nil {
			return damaged(err)
		}
	case TarBzip:
		stream = bzip2.NewReader(stream)
	case TarXz, TarZstd:
		plain, wait := expand(ctx, t, map[Format]string{TarXz: "xz", TarZstd: "zstd"}[format], stream)
		defer wait()
		stream = plain
	case Tar:
	}
	members := tar.NewReader(stream)
	for {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // The compressor's checksum comes last.
			return damaged(err)
		} else if err != nil {
			return damaged(err)
		}
		if member.Typeflag == tar.TypeCont {
			member.Typeflag = tar.TypeReg
		}
		if member.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(member, members); err != nil {
			return err
		}
	}
}

// isSparse reports whether the member was stored with holes, in GNU's format or in any version of the POSIX one.
func isSparse(member *tar.Header) bool {
	records := member.PAXRecords
	return member.Typeflag == tar.TypeGNUSparse || records["GNU.sparse.realsize"] != "" || records["GNU.sparse.size"] != ""
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read the archive: %w", err)
}

// expand decompresses with the host's own program, which Ansible needs too.
func expand(ctx context.Context, t *sdk.Task, program string, packed io.Reader) (plain io.Reader, wait func()) {
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		exit, err := t.Run(ctx, sdk.Command{Argv: []string{program, "-dc"}, Stdin: packed, Stdout: writer})
		if err == nil {
			err = exit.Err(program)
		}
		writer.CloseWithError(err)
	}()
	return reader, func() {
		reader.Close()
		<-done
	}
}

func walkZip(content *io.SectionReader, visit visitor) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return damaged(err)
	}
	archive.RegisterDecompressor(zipBzip2, func(packed io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(packed)) })
	for _, file := range archive.File {
		if err := visitZipped(file, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipped(file *zip.File, visit visitor) error {
	const encrypted, madeOnUnix, maxTarget = 1, 3, 4096
	if file.Flags&encrypted != 0 {
		return fmt.Errorf("%s is encrypted, which is not supported", file.Name)
	}
	content, err := file.Open()
	if err != nil {
		return damaged(fmt.Errorf("%s: %w", file.Name, err))
	}
	defer content.Close()
	member := &tar.Header{Typeflag: tar.TypeReg, Name: file.Name, Size: int64(file.UncompressedSize64), Mode: int64(file.Mode().Perm()), ModTime: file.Modified}
	if at := file.Modified; at.Location() == time.UTC { // With no time zone on record, it is local time.
		member.ModTime = time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), 0, time.Local)
	}
	usual := uint32(0o666)
	switch {
	case file.Mode().IsDir():
		member.Typeflag, usual = tar.TypeDir, 0o777
	case file.Mode()&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, maxTarget))
		if err != nil {
			return damaged(err)
		}
		member.Typeflag, member.Linkname = tar.TypeSymlink, string(target)
	}
	if file.CreatorVersion>>8 != madeOnUnix || member.Mode == 0 {
		member.Mode = int64(usual &^ safefile.Umask())
	}
	return visit(member, content)
}
