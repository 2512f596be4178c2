package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// makeHome gives an existing user the home that useradd would have.
func (u *userTask) makeHome(ctx context.Context) error {
	home := filepath.Clean(u.home())
	if fileops.Exists(home) { // usermod has moved it there.
		return nil
	}
	user, err := u.lookUp(ctx)
	if err := errors.Join(err, fileops.MakeDirs(ctx, filepath.Dir(home), nil)); err != nil {
		return err
	}
	if skeleton := cmp.Or(u.Skeleton, "/etc/skel"); fileops.IsDir(skeleton) {
		err = newTool(u.task, "cp", "-RPp", "--", skeleton+"/.", home).run(ctx)
	} else {
		err = os.Mkdir(home, 0o700)
	}
	if err := errors.Join(err, os.Chmod(home, homeMode())); err != nil {
		return err
	}
	return newTool(u.task, "chown", "-hR", "--", user.field(fieldID)+":"+user.field(fieldPrimary), home).run(ctx)
}

func homeMode() fs.FileMode {
	text, _ := os.ReadFile("/etc/login.defs") // Without it, the default stands.
	mode := fs.FileMode(0o755)
	for _, row := range rows(string(text), 2) {
		switch bits, err := strconv.ParseUint(row[1], 8, 9); {
		case err != nil:
		case row[0] == "HOME_MODE":
			return fs.FileMode(bits)
		case row[0] == "UMASK":
			mode = fs.ModePerm &^ fs.FileMode(bits)
		}
	}
	return mode
}

func (u *userTask) keyFile(home string) string {
	path := cmp.Or(string(u.SSHKeyFile), ".ssh/id_"+u.SSHKeyType)
	return pick(filepath.IsAbs(path), path, filepath.Join(home, path))
}

func (u *userTask) planKey() error {
	if !u.GenerateSSHKey {
		return nil
	}
	if strings.ContainsAny(u.SSHKeyPassphrase, "\r\n") {
		return errors.New("ssh_key_passphrase must be one line")
	}
	if u.now == nil || u.Force || !fileops.Exists(u.keyFile(u.home())) {
		u.changes = append(u.changes, sdk.Change{What: "generate an SSH key", Apply: u.generateKey})
	}
	return nil
}

// generateKey has ssh-keygen write where the user can't interfere, and then hands the pair over.
func (u *userTask) generateKey(ctx context.Context) error {
	user, err := u.lookUp(ctx)
	if err != nil {
		return err
	}
	path := u.keyFile(user.field(fieldHome))
	if !u.Force && (fileops.Exists(path) || fileops.Exists(path+".pub")) {
		return nil
	}
	if err := checkLinks(user, filepath.Dir(path)); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "drover-key")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	host, _ := os.Hostname()
	c := newTool(u.task, "ssh-keygen", "-q", "-t", u.SSHKeyType, "-f", scratch+"/key", "-C", *cmp.Or(u.SSHKeyComment, new("ansible-generated on "+host))).
		addIf(u.SSHKeyBits > 0, "-b", strconv.Itoa(u.SSHKeyBits)).addIf(u.SSHKeyPassphrase == "", "-N", "").
		input(strings.Repeat(u.SSHKeyPassphrase+"\n", 2))
	c.env = []string{"SSH_ASKPASS_REQUIRE=never", "DISPLAY="}
	owned, err := ownedBy(ctx, u.task, user)
	if err == nil {
		err = errors.Join(c.run(ctx), fileops.MakeDirs(ctx, filepath.Dir(path), owned.WithPerm(0o700)))
	}
	install := func(suffix string, perm uint32) error {
		key, err := os.ReadFile(scratch + "/key" + suffix)
		if err != nil {
			return err
		}
		return writeText(ctx, fileops.Absent(u.task, path+suffix), string(key), fileops.Write{Attrs: owned.WithPerm(perm)})
	}
	if err != nil {
		return err
	}
	return errors.Join(install("", 0o600), install(".pub", 0o644))
}

func (u *userTask) describeKey(ctx context.Context, user record, values *sdk.Values) error {
	path := u.keyFile(user.field(fieldHome))
	values.Update(sdk.NewValues("ssh_fingerprint", "", "ssh_key_file", path, "ssh_public_key", nil))
	if !fileops.Exists(path + ".pub") {
		return nil
	}
	if err := checkLinks(user, filepath.Dir(path), path+".pub"); err != nil {
		return err
	}
	public, err := fileops.ReadFile(path+".pub", 1<<20)
	if err != nil {
		return err
	}
	fingerprint, err := newTool(u.task, "ssh-keygen", "-l", "-f", path+".pub").output(ctx)
	values.Set("ssh_fingerprint", strings.TrimSpace(fingerprint))
	values.Set("ssh_public_key", strings.TrimSpace(string(public)))
	return err
}

// ownedBy returns the attributes of a user's keys. sshd can read them only under the SELinux policy's label.
func ownedBy(ctx context.Context, t *sdk.Task, user record) (*fileops.Attrs, error) {
	owned, err := fileops.Resolve(ctx, t, spec.FileAttrs{Owner: user.field(fieldID), Group: user.field(fieldPrimary)})
	if err != nil {
		return nil, err
	}
	return owned.WithPolicyLabel(), nil
}

// checkLinks refuses a link that a user has made to what is not theirs. Following it would hand that over to them.
func checkLinks(user record, paths ...string) error {
	for _, path := range paths {
		link, err := os.Lstat(path)
		if err != nil || link.Mode()&fs.ModeSymlink == 0 || safefile.MetaOf(link).UID == os.Geteuid() || safefile.MetaOf(link).UID == 0 {
			continue
		}
		if target, err := os.Stat(path); err != nil || safefile.MetaOf(target).UID != atoi(user.field(fieldID)) {
			return fmt.Errorf("%s is a user's link to something that %s doesn't own; remove it, or name the real path", path, user.field(fieldName))
		}
	}
	return nil
}
