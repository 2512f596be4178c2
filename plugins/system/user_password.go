package system

import (
	"context"
	"errors"
	"strings"
)

const secondsPerDay = 24 * 60 * 60

func (u *userTask) checkPassword() error {
	if u.Password == nil || u.Absent() {
		return nil
	}
	if strings.ContainsAny(*u.Password, ":\r\n") {
		return errors.New("password holds a colon or a line break, so it is not a hash; make one with the password_hash filter")
	}
	const desLength = 13
	if hash := strings.TrimLeft(*u.Password, "!*"); hash != "" && hash[0] != '$' && len(hash) != desLength {
		u.task.Warn("password doesn't look like a hash, so no login will match it; make one with the password_hash filter")
	}
	return nil
}

// planPassword plans the changes to the user's line of shadow, which is read only if the task is about it.
func (u *userTask) planPassword(ctx context.Context) error {
	if u.Password == nil && u.PasswordLock == nil && u.Expires == nil &&
		u.ExpireMin == nil && u.ExpireMax == nil && u.ExpireWarn == nil && u.ExpireDisable == nil {
		return nil
	}
	var shadow record
	isNew := u.now == nil
	if !isNew {
		var err error
		if shadow, err = findRecord(ctx, u.task, "shadow", fieldName, u.Name); err != nil {
			return err
		}
	}
	current := shadow.field(fieldPassword)
	hash, lock := strings.TrimLeft(current, "!"), u.PasswordLock != nil && *u.PasswordLock
	switch {
	case u.Password != nil && (isNew || u.UpdatePassword == "always" && strings.TrimLeft(*u.Password, "!") != hash):
		// On a command line, every user of the host could read the hash.
		line := u.Name + ":" + pick(lock, "!", "") + *u.Password + "\n"
		u.changes = append(u.changes, newTool(u.task, "chpasswd", "-e").input(line).change())
	case isNew || u.PasswordLock == nil:
	case lock && hash == current:
		u.do(newTool(u.task, "usermod", "-L"))
	case !lock && hash != current && hash != "": // usermod won't unlock an account into having no password.
		u.do(newTool(u.task, "usermod", "-U"))
	}
	u.do(u.ageing(shadow))
	return nil
}

func (u *userTask) ageing(shadow record) *tool {
	c := newTool(u.task, "chage")
	set := func(flag string, days *int, field int) {
		if differs(days, shadow.field(field)) || shadow == nil {
			c.number(flag, "", days)
		}
	}
	set("-m", u.ExpireMin, fieldMinDays)
	set("-M", u.ExpireMax, fieldMaxDays)
	set("-W", u.ExpireWarn, fieldWarnDays)
	set("-I", u.ExpireDisable, fieldInactive)
	if u.Expires != nil {
		set("-E", new(pick(*u.Expires < 0, -1, int(*u.Expires/secondsPerDay))), fieldEnd)
	}
	return c
}
