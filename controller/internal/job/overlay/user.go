package overlay

import "os"

// User is whom a tree is lent to. Always Close it.
type User struct {
	uid       int
	namespace *os.File
}

// NewUser makes nothing yet.
func NewUser(uid int) *User { return &User{uid: uid} }

// Prepare does ahead of Lend the part of its work that takes longest.
func (u *User) Prepare() (err error) {
	if u.namespace == nil {
		u.namespace, err = userNamespace(u.uid)
	}
	return err
}

// Close leaves what has been lent as it is.
func (u *User) Close() { _ = u.namespace.Close() }
