package agent

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/sys/account"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// users works out, afresh for each task, how it is to run.
type users struct {
	defaultName string
	ownEnv      []string
	ownDir      string // Where the agent's own user starts, if not at home.
	self        func() account.User
}

type taskUser struct {
	account.User
	switchTo *pool.User // Nil to stay as the agent is.
	isSelf   bool
}

func newUsers(config Config) *users {
	return &users{defaultName: config.DefaultUser, ownEnv: config.Env, self: sync.OnceValue(account.Current)}
}

func (u *users) resolve(name string) (taskUser, error) {
	self := u.self()
	name = cmp.Or(name, u.defaultName, self.Name)
	if name == self.Name && self.UID != 0 {
		return taskUser{User: self, isSelf: true}, nil
	}
	found, err := account.Lookup(name)
	if err != nil && name == self.Name {
		found, err = self, nil
	}
	if err != nil {
		return taskUser{}, fmt.Errorf("%w; check become_user, remote_user and ansible_user", err)
	}
	user := taskUser{User: found, isSelf: found.UID == self.UID}
	if self.UID != 0 {
		if !user.isSelf {
			return user, fmt.Errorf("can't run as %s: Drover runs here as %s, and only root can change user", found.Name, self.Name)
		}
		return user, nil
	}
	groups := found.Groups()
	// Root with nothing to add stays as it is, since a user namespace may forbid setting groups.
	if !user.isSelf || !slices.Equal(groups, []uint32{0}) || os.Getegid() != 0 {
		user.switchTo = &pool.User{UID: found.UID, GID: found.GID, Groups: groups}
	}
	return user, nil
}

// environment is what a login would give the user, then what the task adds.
func (u *users) environment(user taskUser, added [][]byte) [][]byte {
	entries := append([]string{
		"PATH=" + defaultPath, "HOME=" + user.Home, "USER=" + user.Name, "LOGNAME=" + user.Name, "SHELL=" + cmp.Or(user.Shell, "/bin/sh"),
	}, account.SystemEnvironment()...)
	if lang := os.Getenv("LANG"); lang != "" {
		entries = slices.Insert(entries, 0, "LANG="+lang)
	}
	if user.isSelf {
		entries = append(entries, u.ownEnv...)
	}
	env := make([][]byte, 0, len(entries)+len(added))
	for _, entry := range entries {
		env = append(env, []byte(entry))
	}
	return append(env, added...)
}

func (u *users) dir(user taskUser) string { return cmp.Or(u.ownDir, user.Home) }
