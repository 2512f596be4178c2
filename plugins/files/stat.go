package files

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func planStat(ctx context.Context, t *sdk.Task, a spec.Stat) (sdk.Plan, error) {
	path := string(a.Path)
	look := os.Lstat
	if a.Follow {
		look = os.Stat // Only the kernel can follow the links in /proc.
	}
	info, err := look(path)
	if errors.Is(err, fs.ErrNotExist) {
		return sdk.Plan{Values: sdk.NewValues("stat", sdk.NewValues("exists", false))}, nil
	} else if errno, failed := errors.AsType[unix.Errno](err); failed {
		return sdk.Plan{}, sdk.Fail(sdk.Strerror(errno))
	}
	found := &fileops.File{Path: path, Info: info}
	owners, status := fileops.Owners(t), safefile.Stat(found.Info)
	stat := append(sdk.NewValues("exists", true), statValues(path, found.Info)...)
	stat.Update(sdk.NewValues("blocks", status.Blocks, "block_size", status.BlockSize, "device_type", status.DeviceType,
		"readable", unix.Access(path, unix.R_OK) == nil,
		"writeable", unix.Access(path, unix.W_OK) == nil,
		"executable", unix.Access(path, unix.X_OK) == nil))
	if found.IsLink() {
		target, _ := os.Readlink(path)
		source, err := safefile.RealPath(path)
		if err != nil {
			source = path // It leads in a circle.
		}
		stat.Update(sdk.NewValues("lnk_source", source, "lnk_target", target))
	}
	if name := owners.UserName(ctx, status.UID); name != "" {
		stat.Set("pw_name", name)
	}
	if name := owners.GroupName(ctx, status.GID); name != "" {
		stat.Set("gr_name", name)
	}
	if a.GetChecksum && found.IsRegular() {
		if sum, err := checksum(ctx, path, a.ChecksumAlgorithm); err == nil {
			stat.Set("checksum", sum)
		} else if !errors.Is(err, fs.ErrPermission) {
			return sdk.Plan{}, err
		}
	}
	if a.GetMime {
		mimetype, charset := mime(ctx, t, path)
		stat.Update(sdk.NewValues("mimetype", mimetype, "charset", charset))
	}
	if a.GetAttributes {
		stat.Update(flagValues(found))
	}
	if a.GetSELinuxContext {
		parts := make([]any, 4)
		for i, part := range strings.SplitN(fileops.Label(found.Path), ":", 4) {
			if part != "" {
				parts[i] = part
			}
		}
		stat.Set("selinux_context", parts)
	}
	return sdk.Plan{Values: sdk.NewValues("stat", stat)}, nil
}

// statValues is what both stat and find say of a file.
func statValues(path string, info fs.FileInfo) sdk.Values {
	s := safefile.Stat(info)
	is := func(kind uint32) bool { return s.Mode&unix.S_IFMT == kind }
	has := func(bit uint32) bool { return s.Mode&bit != 0 }
	return sdk.NewValues("path", path, "mode", fmt.Sprintf("%04o", s.Mode&safefile.PermBits),
		"isdir", is(unix.S_IFDIR), "ischr", is(unix.S_IFCHR), "isblk", is(unix.S_IFBLK), "isreg", is(unix.S_IFREG),
		"isfifo", is(unix.S_IFIFO), "islnk", is(unix.S_IFLNK), "issock", is(unix.S_IFSOCK),
		"uid", s.UID, "gid", s.GID, "size", info.Size(), "inode", s.Inode, "dev", s.Device, "nlink", s.Links,
		"atime", seconds(s.Accessed), "mtime", seconds(s.Modified), "ctime", seconds(s.Changed),
		"wusr", has(0o200), "rusr", has(0o400), "xusr", has(0o100),
		"wgrp", has(0o020), "rgrp", has(0o040), "xgrp", has(0o010),
		"woth", has(0o002), "roth", has(0o004), "xoth", has(0o001),
		"isuid", has(unix.S_ISUID), "isgid", has(unix.S_ISGID))
}

func checksum(ctx context.Context, path, algorithm string) (string, error) {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[algorithm]()
	_, err = filetree.Copy(&meter{ctx: ctx, to: sum}, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// mime asks the file program, unless the kind of file settles the answer.
func mime(ctx context.Context, t *sdk.Task, path string) (mimetype, charset string) {
	if info, err := os.Lstat(path); err == nil {
		switch {
		case info.IsDir():
			return "inode/directory", "binary"
		case info.Mode()&fs.ModeSymlink != 0:
			return "inode/symlink", "binary"
		case info.Mode().IsRegular() && info.Size() == 0:
			return "inode/x-empty", "binary"
		}
	}
	answer, err := t.Output(ctx, "file", "--brief", "--mime-type", "--mime-encoding", "--", path)
	mimetype, charset, ok := strings.Cut(strings.TrimSpace(string(answer)), "; charset=")
	if err != nil || !ok {
		return "unknown", "unknown"
	}
	return mimetype, charset
}

func flagValues(found *fileops.File) sdk.Values {
	var flags uint32
	var version any
	if found.IsRegular() || found.IsDir() {
		if bits, generation, err := safefile.Flags(found.Path); err == nil && generation != nil {
			flags, version = bits, spec.Text(*generation)
		} else if err == nil {
			flags = bits
		}
	}
	return sdk.NewValues("version", version, "attributes", fileops.FlagNames(flags), "attr_flags", fileops.FlagLetters(flags))
}
