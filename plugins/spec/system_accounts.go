package spec

// User holds the arguments of user.
type User struct {
	Name string `arg:"name,required" alias:"user" doc:"The user's name."`
	Presence
	UID       *int     `arg:"uid" doc:"The user's id."`
	NonUnique bool     `arg:"non_unique" doc:"Allow an id that another user has."`
	UIDMin    *int     `arg:"uid_min" doc:"The lowest id for a new user."`
	UIDMax    *int     `arg:"uid_max" doc:"The highest id for a new user."`
	System    bool     `arg:"system" doc:"Make a new user a system account."`
	Group     string   `arg:"group" doc:"The primary group."`
	Groups    []string `arg:"groups" doc:"The other groups. The user leaves any that are not listed, unless append is set."`
	Append    bool     `arg:"append" doc:"Only add to the user's groups."`
	Comment   *string  `arg:"comment" doc:"The description (GECOS)."`
	Shell     *Path    `arg:"shell" doc:"The login shell."`

	Home       Path   `arg:"home" doc:"The home directory."`
	CreateHome bool   `arg:"create_home" alias:"createhome" default:"true" doc:"Make the home if it is missing."`
	MoveHome   bool   `arg:"move_home" doc:"Move the old home to the new."`
	Skeleton   string `arg:"skeleton" doc:"The folder that a new home is a copy of."`
	Umask      string `arg:"umask" doc:"The umask that a new user's home is made with."`
	Remove     bool   `arg:"remove" doc:"Remove the home and mail with the user."`
	Force      bool   `arg:"force" doc:"Remove a user who is logged in. With generate_ssh_key, replace the key."`

	Password       *string  `arg:"password,secret" doc:"The password's hash."`
	UpdatePassword string   `arg:"update_password" default:"always" choices:"always,on_create" doc:"When to set the password."`
	PasswordLock   *bool    `arg:"password_lock" doc:"Whether the password is locked."`
	Expires        *float64 `arg:"expires" doc:"When the account ends, in seconds since 1970. Negative is never."`
	ExpireMin      *int     `arg:"password_expire_min" doc:"Days before the password may change again."`
	ExpireMax      *int     `arg:"password_expire_max" doc:"Days until it must."`
	ExpireWarn     *int     `arg:"password_expire_warn" doc:"Days of warning before that."`
	ExpireDisable  *int     `arg:"password_expire_account_disable" doc:"Days after that until the account is disabled."`

	GenerateSSHKey   bool    `arg:"generate_ssh_key" doc:"Make an SSH key if there is none."`
	SSHKeyType       string  `arg:"ssh_key_type" default:"rsa" doc:"The key's type."`
	SSHKeyBits       int     `arg:"ssh_key_bits" doc:"The key's size."`
	SSHKeyFile       Path    `arg:"ssh_key_file" doc:"The key's path, relative to the home. The default is .ssh/id_TYPE."`
	SSHKeyComment    *string `arg:"ssh_key_comment" doc:"The key's comment. The default is 'ansible-generated on HOSTNAME'."`
	SSHKeyPassphrase string  `arg:"ssh_key_passphrase,secret" doc:"The key's passphrase."`
}

// Group holds the arguments of group.
type Group struct {
	Name string `arg:"name,required" doc:"The group's name."`
	Presence
	GID       *int `arg:"gid" doc:"The group's id."`
	NonUnique bool `arg:"non_unique" doc:"Allow an id that another group has."`
	GIDMin    *int `arg:"gid_min" doc:"The lowest id for a new group."`
	GIDMax    *int `arg:"gid_max" doc:"The highest id for a new group."`
	System    bool `arg:"system" doc:"Make a new group a system group."`
	Force     bool `arg:"force" doc:"Remove it though it is a user's primary group."`
}

// Rules implements Ruled.
func (Group) Rules() Rules {
	return Rules{If: []RequiredIf{{Param: "non_unique", Is: true, Needs: []string{"gid"}}}}
}

// Getent holds the arguments of getent.
type Getent struct {
	Database string `arg:"database,required" doc:"The database, such as passwd, group or hosts."`
	Key      string `arg:"key" doc:"The entry. Without one, all of them."`
	Service  string `arg:"service" doc:"Ask only this source, such as files."`
	Split    string `arg:"split" doc:"What separates the fields. The default suits the database."`
	FailKey  bool   `arg:"fail_key" default:"true" doc:"Fail if the key is missing."`
}

// AuthorizedKey holds the arguments of authorized_key.
type AuthorizedKey struct {
	User string `arg:"user,required" doc:"The user whose file it is."`
	Key  string `arg:"key,required" doc:"Public keys, one a line, or an http, https or file URL that holds them."`
	Presence
	Path          *Path   `arg:"path" doc:"The file, in place of ~USER/.ssh/authorized_keys."`
	ManageDir     bool    `arg:"manage_dir" default:"true" doc:"Make the file's folder, and keep it private to the user."`
	KeyOptions    *string `arg:"key_options" doc:"Options to put before each key, in place of its own."`
	Comment       *string `arg:"comment" doc:"The comment for each key, in place of its own."`
	Exclusive     bool    `arg:"exclusive" doc:"Remove everything else from the file."`
	Follow        bool    `arg:"follow" doc:"Write to where a link leads, instead of replacing the link."`
	ValidateCerts bool    `arg:"validate_certs" default:"true" doc:"Verify the certificate of an https URL."`
}

// KnownHosts holds the arguments of known_hosts.
type KnownHosts struct {
	Name string  `arg:"name,required" alias:"host" doc:"The host, or [HOST]:PORT."`
	Key  *string `arg:"key" doc:"Lines as in the file. Without any, absent removes all of the host's keys."`
	Presence
	Path     Path `arg:"path" default:"~/.ssh/known_hosts" doc:"The file."`
	HashHost bool `arg:"hash_host" doc:"Write a hash in place of the host's name."`
}

// Rules implements Ruled.
func (KnownHosts) Rules() Rules {
	return Rules{If: []RequiredIf{{Param: "state", Is: "present", Needs: []string{"key"}}}}
}
