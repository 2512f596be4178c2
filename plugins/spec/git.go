package spec

// Git holds the arguments of git.
type Git struct {
	Repo    string `arg:"repo,required" alias:"name" doc:"The repository's address."`
	Dest    Path   `arg:"dest" doc:"Where the checkout is. Required unless clone is false."`
	Version string `arg:"version" default:"HEAD" doc:"A branch, a tag, a commit or HEAD."`
	Remote  string `arg:"remote" default:"origin" doc:"The remote's name."`
	Refspec string `arg:"refspec" doc:"A further refspec to fetch."`
	Force   bool   `arg:"force" doc:"Discard changes to tracked files."`
	Clone   bool   `arg:"clone" default:"true" doc:"Clone the repository if it is not there."`
	Update  bool   `arg:"update" default:"true" doc:"Fetch new revisions if it is there."`

	Depth          int    `arg:"depth" doc:"Keep only this many commits of history."`
	SingleBranch   bool   `arg:"single_branch" doc:"Clone only the history of version."`
	Bare           bool   `arg:"bare" doc:"Make a repository with no working tree."`
	Reference      string `arg:"reference" doc:"A repository on the host to borrow objects from."`
	SeparateGitDir Path   `arg:"separate_git_dir" doc:"Keep the repository here, apart from the working tree."`

	Recursive       bool `arg:"recursive" default:"true" doc:"Check out submodules too."`
	TrackSubmodules bool `arg:"track_submodules" doc:"Move submodules to the tips of their branches."`

	VerifyCommit bool     `arg:"verify_commit" doc:"Require a valid GPG signature on version."`
	GPGAllowlist []string `arg:"gpg_allowlist" alias:"gpg_whitelist" doc:"The fingerprints whose signatures count."`

	Archive       Path   `arg:"archive" doc:"Also write the tree to this .zip, .tar, .tar.gz or .tgz file."`
	ArchivePrefix string `arg:"archive_prefix" doc:"What each name in the archive starts with."`

	KeyFile          Path   `arg:"key_file" doc:"The private key on the host for ssh to use."`
	SSHOpts          string `arg:"ssh_opts" doc:"Further options for ssh."`
	AcceptHostkey    bool   `arg:"accept_hostkey" doc:"Accept any host key of the server."`
	AcceptNewHostkey bool   `arg:"accept_newhostkey" doc:"Accept the server's host key if none is known."`

	Executable Path `arg:"executable" doc:"The git program."`
	Umask      Mode `arg:"umask" doc:"The umask under which git runs."`
}

// Rules implements Ruled.
func (Git) Rules() Rules {
	return Rules{Exclusive: [][]string{{"separate_git_dir", "bare"}, {"accept_hostkey", "accept_newhostkey"}}}
}
