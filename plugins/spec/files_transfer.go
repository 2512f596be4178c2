package spec

import (
	"strings"

	"github.com/drover-project/drover/internal/wire"
)

// Unarchive holds the arguments of unarchive. For an archive on the controller, source 0 is its manifest.
type Unarchive struct {
	Src       Path  `arg:"src,required" doc:"A zip file or a tar file, perhaps compressed. With remote_src it may be a URL."`
	Dest      Path  `arg:"dest,required" doc:"The directory to unpack into, which must exist."`
	RemoteSrc bool  `arg:"remote_src" doc:"src is on the host, not on the controller."`
	Copy      *bool `arg:"copy" doc:"The opposite of remote_src."`
	Creates   Path  `arg:"creates" doc:"Do nothing if this path exists."`

	Include   []string `arg:"include" doc:"Unpack only these members."`
	Exclude   []string `arg:"exclude" doc:"Leave out these members."`
	KeepNewer bool     `arg:"keep_newer" doc:"Leave files that are newer than the archive's."`
	ListFiles bool     `arg:"list_files" doc:"Return the members' names, as files."`
	ExtraOpts []string `arg:"extra_opts" doc:"Options of tar or unzip, such as --strip-components, --transform, --no-same-owner and -j. One that Drover lacks hands the task to Ansible's module."`

	ValidateCerts bool `arg:"validate_certs" default:"true" doc:"Verify the certificate of an https URL."`
	Decrypt       bool `arg:"decrypt" default:"true" doc:"Decrypt an archive that is in a vault."`
	IOBufferSize  int  `arg:"io_buffer_size" default:"65536" doc:"Has no bearing on the outcome: Drover sizes its own buffers."`
	FileAttrs
}

// Rules implements Ruled.
func (Unarchive) Rules() Rules {
	return Rules{Exclusive: [][]string{{"include", "exclude"}, {"copy", "remote_src"}}}
}

// OnHost reports whether the host has, or downloads, the archive itself.
func (a Unarchive) OnHost() bool { return a.RemoteSrc || a.Copy != nil && !*a.Copy }

// The steps of synchronize that run on a host.
const (
	MirrorList    = "list"    // Send the manifest of src.
	MirrorSend    = "send"    // Send the files that source 0 lists.
	MirrorIndex   = "index"   // Send their indexes, for deltas.
	MirrorMatch   = "match"   // Send, in JSON, the ranges that dest lacks of the files whose indexes are offered.
	MirrorPlan    = "plan"    // Send the names of the files in source 0 that dest needs, each ended by NUL.
	MirrorSurvey  = "survey"  // Send, in JSON, what dest has of the files in source 0.
	MirrorReceive = "receive" // Make dest match the manifest in source 0.
)

// AkinMark begins a second name that MirrorPlan gives a file which dest can rebuild from an old one.
const AkinMark = "/"

// FetchDelta is source 0 of fetch, in JSON, when the controller has a large old copy. An older agent ignores it.
type FetchDelta struct {
	// With MirrorList, Size is the old copy's, and the result may have a sample in place of the file.
	// With MirrorIndex and MirrorSend, it is the size that this result gave.
	Step    string
	Size    int64
	Missing wire.Ranges
	// Sample is the old copy's, with MirrorList.
	Sample []byte
}

// Synchronize holds the arguments of synchronize.
type Synchronize struct {
	Src  Path   `arg:"src,required" doc:"The file or directory to mirror. With a final /, only what the directory holds."`
	Dest Path   `arg:"dest,required" doc:"Where it goes."`
	Mode string `arg:"mode" default:"push" choices:"pull,push" doc:"push sends to the host, and pull takes from it."`

	Archive      bool     `arg:"archive" default:"true" doc:"The default of recursive, links, perms, times, owner and group."`
	Recursive    *bool    `arg:"recursive" doc:"Descend into directories."`
	Links        *bool    `arg:"links" doc:"Copy links as links."`
	Perms        *bool    `arg:"perms" doc:"Keep permissions."`
	Times        *bool    `arg:"times" doc:"Keep modification times."`
	Owner        *bool    `arg:"owner" doc:"Keep owners, if writing as root."`
	Group        *bool    `arg:"group" doc:"Keep groups."`
	Dirs         bool     `arg:"dirs" doc:"Copy directories without descending into them."`
	CopyLinks    bool     `arg:"copy_links" doc:"Copy what links lead to."`
	Checksum     bool     `arg:"checksum" doc:"Compare files by content, not by size and time."`
	Delete       bool     `arg:"delete" doc:"Afterwards, delete what src lacks, unless it is excluded."`
	ExistingOnly bool     `arg:"existing_only" doc:"Update files, but make no new ones."`
	RsyncOpts    []string `arg:"rsync_opts" doc:"Options of rsync, such as --exclude, --chmod and --chown. One that can't be honoured is refused."`
	RsyncPath    string   `arg:"rsync_path" doc:"No rsync is run, but sudo or sudo -u USER before its path changes the user, and COMMAND && runs first."`
	LinkDest     []string `arg:"link_dest" doc:"Directories whose files are hard-linked into dest where they equal those of src."`

	Compress     bool   `arg:"compress" default:"true" doc:"Tunes rsync's transport, which is not used."`
	DelayUpdates bool   `arg:"delay_updates" default:"true" doc:"Files are put in place in batches in either case."`
	Partial      bool   `arg:"partial" doc:"A transfer that is cut resumes in either case."`
	RsyncTimeout int    `arg:"rsync_timeout" doc:"A dead link is noticed in either case."`
	DestPort     int    `arg:"dest_port" doc:"For SSH, which is not used."`
	PrivateKey   string `arg:"private_key" doc:"For SSH, which is not used."`
	SetUser      bool   `arg:"set_remote_user" default:"true" doc:"For SSH, which is not used."`
	UseSSHArgs   bool   `arg:"use_ssh_args" doc:"For SSH, which is not used."`
	Multiplexing bool   `arg:"ssh_connection_multiplexing" doc:"For SSH, which is not used."`
	VerifyHost   bool   `arg:"verify_host" doc:"Hosts are verified in either case."`
}

// MirrorResult is the result of synchronize, at whichever end it received, given a line for each change.
func MirrorResult(report []string, diff bool) Values {
	text := ""
	if len(report) > 0 {
		text = strings.Join(report, "\n") + "\n"
	}
	result := NewValues("changed", len(report) > 0, "rc", 0, "msg", text, "stdout_lines", report)
	if diff {
		result.Set("diff", NewValues("prepared", text))
	}
	return result
}
