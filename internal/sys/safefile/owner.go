package safefile

import (
	"context"
	"fmt"
	"os/user"
	"strconv"
	"strings"
)

// Owners turns the names of users and groups into ids and back. It remembers its answers,
// so one should last no longer than a task. It is not safe for concurrent use.
type Owners struct {
	// Getent, if set, runs getent, which knows the accounts that are not in /etc, such as those of LDAP.
	Getent func(ctx context.Context, database, key string) string

	known map[[2]string]account
}

type account struct{ name, id string }

// UserID returns the id of a user, which may be given as a number.
func (o *Owners) UserID(ctx context.Context, name string) (int, error) {
	return o.id(ctx, "passwd", name, "chown failed: failed to look up user %s")
}

// GroupID returns the id of a group, which may be given as a number.
func (o *Owners) GroupID(ctx context.Context, name string) (int, error) {
	return o.id(ctx, "group", name, "chgrp failed: failed to look up group %s")
}

// UserName returns the name of a user, or "".
func (o *Owners) UserName(ctx context.Context, uid int) string {
	return o.find(ctx, "passwd", strconv.Itoa(uid)).name
}

// GroupName returns the name of a group, or "".
func (o *Owners) GroupName(ctx context.Context, gid int) string {
	return o.find(ctx, "group", strconv.Itoa(gid)).name
}

func (o *Owners) id(ctx context.Context, database, name, failure string) (int, error) {
	id, err := strconv.Atoi(name)
	if err != nil {
		id, err = strconv.Atoi(o.find(ctx, database, name).id)
	}
	if err != nil {
		return -1, fmt.Errorf(failure, name)
	}
	return id, nil
}

func (o *Owners) find(ctx context.Context, database, key string) account {
	found, known := o.known[[2]string{database, key}]
	if known {
		return found
	}
	if found = local(database, key); found.id == "" && o.Getent != nil && !strings.HasPrefix(key, "-") {
		if fields := strings.Split(o.Getent(ctx, database, key), ":"); len(fields) > 2 {
			found = account{fields[0], fields[2]}
		}
	}
	if o.known == nil {
		o.known = map[[2]string]account{}
	}
	o.known[[2]string{database, key}] = found
	return found
}

func local(database, key string) account {
	findUser, findGroup := user.Lookup, user.LookupGroup
	if _, err := strconv.Atoi(key); err == nil {
		findUser, findGroup = user.LookupId, user.LookupGroupId
	}
	if database == "group" {
		if group, err := findGroup(key); err == nil {
			return account{group.Name, group.Gid}
		}
	} else if found, err := findUser(key); err == nil {
		return account{found.Username, found.Uid}
	}
	return account{}
}
