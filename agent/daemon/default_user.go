package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/account"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	// userFile is beside the credentials, so that a new agent.yml can't turn a user's tasks into root's by leaving the setting out.
	userFile        = "default-user.json"
	userFileVersion = 1
)

type userRecord struct {
	Version int    `json:"version"`
	User    string `json:"user"`
}

// enrolledUser is empty for a host whose enrolment recorded none.
func enrolledUser(identityDir string) (string, error) {
	path := filepath.Join(identityDir, userFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var record userRecord
	if json.Unmarshal(text, &record) != nil || record.Version != userFileVersion || record.User == "" {
		return "", fmt.Errorf("%s is damaged, or was written by a newer agent; set default_user, or remove the file and enrol again", path)
	}
	return record.User, nil
}

// userToEnroll is the configured or recorded user. On a new host it is otherwise whoever has logged in to enrol it.
func (c *config) userToEnroll() (string, error) {
	name := c.DefaultUser
	_, err := identity.Load(c.IdentityDir)
	if isNew := err != nil; isNew && os.Geteuid() == 0 {
		name = cmp.Or(name, os.Getenv("SUDO_USER"))
	}
	if name == "" {
		return account.Current().Name, nil
	}
	if _, err := account.Lookup(name); err != nil && name != account.Current().Name {
		return "", fmt.Errorf("%w; name the user of tasks with --default-user", err)
	}
	return name, nil
}

func recordUser(identityDir, name string) error {
	text, err := json.Marshal(userRecord{Version: userFileVersion, User: name})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(identityDir, 0o700); err != nil {
		return err
	}
	return safefile.Write(filepath.Join(identityDir, userFile), append(text, '\n'), 0o644)
}
