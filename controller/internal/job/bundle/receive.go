package bundle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Receivable says why a client would not take a file from a job, if so. It takes those in dirs, but for hidden ones below them
// and anything of git's: a server has no business with a client's keys or hooks. With no dirs it takes everything.
func Receivable(dirs []string, file *controllerv1.File) error {
	if len(dirs) == 0 {
		return nil
	}
	name := string(file.GetPath())
	if err := CheckLinkBack(file); err != nil {
		return err
	}
	if strings.Contains(name+"/", "/.git/") {
		return fmt.Errorf("a job may not change %s, or anything else of git's; run this without a server", name)
	}
	if !slices.ContainsFunc(dirs, func(dir string) bool {
		return dir != "/" && Within(name, dir) && !strings.Contains(name[len(dir):], "/.")
	}) {
		return fmt.Errorf("a job may not change %s, which is hidden or outside the project; allow it with --receive %[1]s", name)
	}
	return nil
}

// CheckLinkBack refuses a link through which a later job could write where it may not.
func CheckLinkBack(file *controllerv1.File) error {
	if target := string(file.GetLink()); path.IsAbs(target) || strings.Contains("/"+target, "/.") {
		return fmt.Errorf("a job may not make %s a link to %s: its links may lead only below their own folder", file.GetPath(), target)
	}
	return nil
}

// Unchanged says whether a file is still as Unpack made it from sent.
func Unchanged(sent, now *controllerv1.File) bool {
	switch {
	case sent.GetLink() != nil:
		return bytes.Equal(sent.GetLink(), now.GetLink())
	case sent == nil || sent.GetLeftOut() != nil || sent.GetFolder() != now.GetFolder() || unpackedMode(sent) != now.GetMode():
		return false
	case sent.GetFolder():
		return true
	}
	return SameContent(sent, now) && (sent.GetModified() == 0 || sent.GetModified() == now.GetModified())
}

// SameContent compares a file, link or folder of a bundle with one that a job has described.
func SameContent(sent, now *controllerv1.File) bool {
	switch {
	case sent.GetLink() != nil:
		return bytes.Equal(sent.GetLink(), now.GetLink())
	case sent.GetFolder():
		return now.GetFolder()
	case sent.GetSha256() != nil:
		return bytes.Equal(sent.GetSha256(), now.GetSha256())
	}
	sum := sha256.Sum256(sent.GetContent())
	return bytes.Equal(sum[:], now.GetSha256())
}
