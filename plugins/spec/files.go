package spec

func fileModules() []Module {
	const plugin = "files"
	return []Module{
		{Name: "copy", Plugin: plugin, Quick: true, Args: Copy{}, Foreground: true, Looks: true, Summary: "Put a file, a tree or given content on the host."},
		{Name: "template", Plugin: plugin, Quick: true, Args: Template{}, Foreground: true, Looks: true, Summary: "Render a Jinja template into a file on the host."},
		{Name: "assemble", Plugin: plugin, Args: Assemble{}, Foreground: true, Summary: "Join a directory's files into one."},
		{Name: "file", Plugin: plugin, Quick: true, Args: File{}, Looks: true, Summary: "Make, remove or set the attributes of a file, directory or link."},
		{Name: "stat", Plugin: plugin, Quick: true, Args: Stat{}, ReadOnly: true, Looks: true, Summary: "Report on a file."},
		{Name: "fetch", Plugin: plugin, Args: Fetch{}, Foreground: true, ReadOnly: true, Summary: "Bring a file from the host to the controller."},
		{Name: "slurp", Plugin: plugin, Args: Slurp{}, ReadOnly: true, Looks: true, Summary: "Return a file's content, in base64."},
		{Name: "tempfile", Plugin: plugin, Args: Tempfile{}, Summary: "Make a temporary file or directory."},
		{Name: "find", Plugin: plugin, Args: Find{}, ReadOnly: true, Looks: true, Summary: "List the files that meet given conditions."},
		{Name: "lineinfile", Plugin: plugin, Quick: true, Args: LineInFile{}, Looks: true, Summary: "Add, replace or remove a line of a file."},
		{Name: "blockinfile", Plugin: plugin, Quick: true, Args: BlockInFile{}, Looks: true, Summary: "Add, update or remove lines between two markers."},
		{Name: "replace", Plugin: plugin, Quick: true, Args: Replace{}, Looks: true, Summary: "Replace every match of a regular expression in a file."},
		{Name: "unarchive", Plugin: plugin, Args: Unarchive{}, Foreground: true, Summary: "Unpack a tar or zip file."},
		{Name: "synchronize", Collection: "ansible.posix", Plugin: plugin, Args: Synchronize{}, Foreground: true, Summary: "Mirror a tree as rsync does, over Drover's own connection."},
		{Name: "git", Plugin: plugin, Args: Git{}, Summary: "Check out a version of a Git repository."},
		{Name: "wait_for", Plugin: plugin, Args: WaitFor{}, ReadOnly: true, Summary: "Wait for a port, a file or some time."},
		{Name: "ini_file", Collection: "community.general", Plugin: plugin, Quick: true, Args: IniFile{}, Looks: true, Summary: "Set or remove an option or section of an INI file."},
	}
}

// Placement is how copy and template put a file in place.
type Placement struct {
	Dest   Path `arg:"dest,required" doc:"The path on the host. If it ends in / or is a directory, the file goes into it."`
	Force  bool `arg:"force" default:"true" doc:"Replace a file whose content differs. If false, only a missing file is written."`
	Follow bool `arg:"follow" doc:"Write to where a link at dest leads, instead of replacing the link."`

	DirectoryMode Mode   `arg:"directory_mode" doc:"Permissions for the directories that are made."`
	Checksum      string `arg:"checksum" doc:"The SHA-1 that the content must have."`
	Registered    bool   `arg:"_registered" doc:"The result is kept in a variable."`
	Safeguards
	FileAttrs
}

// Copy holds the arguments of copy. Unless RemoteSrc is set, source 0 is the manifest of what is sent.
type Copy struct {
	Src         Path    `arg:"src" doc:"The file or directory to copy. With a final /, only what the directory holds."`
	Content     *string `arg:"content" doc:"The content itself, in place of src. A list or dictionary is written as JSON."`
	RemoteSrc   bool    `arg:"remote_src" doc:"src is on the host, not on the controller."`
	LocalFollow *bool   `arg:"local_follow" doc:"Copy what links in the source tree lead to. The default is true, but false with remote_src."`
	Decrypt     bool    `arg:"decrypt" default:"true" doc:"Decrypt sources that are in a vault."`
	Placement
}

// Template holds the arguments of template.
type Template struct {
	Src Path `arg:"src,required" doc:"The template on the controller."`
	Placement
	NewlineSequence     string `arg:"newline_sequence" doc:"What ends a line: \\n (the default), \\r or \\r\\n."`
	TrimBlocks          bool   `arg:"trim_blocks" default:"true" doc:"Drop the newline after a block tag."`
	LstripBlocks        bool   `arg:"lstrip_blocks" doc:"Drop the spaces before a block tag."`
	BlockStartString    string `arg:"block_start_string" default:"{%" doc:"What opens a block tag."`
	BlockEndString      string `arg:"block_end_string" default:"%}" doc:"What closes a block tag."`
	VariableStartString string `arg:"variable_start_string" default:"{{" doc:"What opens an expression."`
	VariableEndString   string `arg:"variable_end_string" default:"}}" doc:"What closes an expression."`
	CommentStartString  string `arg:"comment_start_string" default:"{#" doc:"What opens a comment."`
	CommentEndString    string `arg:"comment_end_string" default:"#}" doc:"What closes a comment."`
	OutputEncoding      string `arg:"output_encoding" default:"utf-8" doc:"The encoding of the file that is written."`
	// Ansible hands template's other arguments to copy, and playbooks rely on that for these.
	RemoteSrc   bool `arg:"remote_src" doc:"Has no effect, as under Ansible: templates are read on the controller."`
	LocalFollow bool `arg:"local_follow" doc:"Has no bearing on a single file."`
	Decrypt     bool `arg:"decrypt" default:"true" doc:"A template in a vault is always decrypted."`
}

// Assemble holds the arguments of assemble.
type Assemble struct {
	Src          Path   `arg:"src,required" doc:"The directory of fragments."`
	Dest         Path   `arg:"dest,required" doc:"The file to write."`
	Delimiter    string `arg:"delimiter" doc:"A line to put between fragments."`
	Regexp       string `arg:"regexp" doc:"Take only the files whose names match."`
	IgnoreHidden bool   `arg:"ignore_hidden" doc:"Leave out names that start with a dot."`
	RemoteSrc    bool   `arg:"remote_src" default:"true" doc:"src is on the host, not on the controller."`
	Decrypt      bool   `arg:"decrypt" default:"true" doc:"Decrypt fragments on the controller that are in a vault."`
	Follow       bool   `arg:"follow" doc:"Write to where a link at dest leads, instead of replacing the link."`
	Safeguards
	FileAttrs
}

// File holds the arguments of file.
type File struct {
	Path    Path   `arg:"path,required" alias:"dest,name" doc:"The file to manage."`
	State   string `arg:"state" choices:"absent,directory,file,hard,link,touch" doc:"What it should be. The default is what it is."`
	Src     Path   `arg:"src" doc:"What a link leads to."`
	Recurse bool   `arg:"recurse" doc:"Set the attributes of all that a directory holds too."`
	Force   bool   `arg:"force" doc:"Make a link even if src is missing or a file is in the way."`
	Follow  bool   `arg:"follow" default:"true" doc:"Set attributes on where a link leads, not on the link."`

	ModificationTime       string `arg:"modification_time" doc:"A time, now or preserve. The default is now for touch, else preserve."`
	ModificationTimeFormat string `arg:"modification_time_format" default:"%Y%m%d%H%M.%S" doc:"The strftime format of modification_time."`
	AccessTime             string `arg:"access_time" doc:"A time, now or preserve. The default is now for touch, else preserve."`
	AccessTimeFormat       string `arg:"access_time_format" default:"%Y%m%d%H%M.%S" doc:"The strftime format of access_time."`

	// Action plugins pass these.
	DiffPeek         *bool  `arg:"_diff_peek" doc:"Only report whether the file seems to be binary."`
	OriginalBasename string `arg:"_original_basename" doc:"The file's name, if path is a directory."`
	FileAttrs
}

// Hashing picks the algorithm of a reported checksum.
type Hashing struct {
	ChecksumAlgorithm string `arg:"checksum_algorithm" alias:"checksum,checksum_algo" default:"sha1" choices:"md5,sha1,sha224,sha256,sha384,sha512" doc:"The checksum's algorithm."`
}

// Stat holds the arguments of stat.
type Stat struct {
	Path              Path `arg:"path,required" alias:"dest,name" doc:"The file to report on."`
	Follow            bool `arg:"follow" doc:"Report on where a link leads."`
	GetChecksum       bool `arg:"get_checksum" default:"true" doc:"Report the content's checksum."`
	GetMime           bool `arg:"get_mime" alias:"mime,mime_type,mime-type" default:"true" doc:"Report mimetype and charset, as the file program sees them."`
	GetAttributes     bool `arg:"get_attributes" alias:"attr,attributes" default:"true" doc:"Report the flags that lsattr shows."`
	GetSELinuxContext bool `arg:"get_selinux_context" doc:"Report the SELinux context."`
	Hashing
}

// Fetch holds the arguments of fetch.
type Fetch struct {
	Src              Path   `arg:"src,required" doc:"The file on the host."`
	Dest             string `arg:"dest,required" doc:"The directory on the controller. The file goes to dest/HOST/src."`
	Flat             bool   `arg:"flat" doc:"dest is the file itself or, if it ends in /, the directory that holds it."`
	FailOnMissing    bool   `arg:"fail_on_missing" default:"true" doc:"Fail if the file can't be read."`
	ValidateChecksum bool   `arg:"validate_checksum" default:"true" doc:"What arrives is checked against what was read in either case."`
}

// Slurp holds the arguments of slurp.
type Slurp struct {
	Src Path `arg:"src,required" alias:"path" doc:"The file to read."`
}

// Tempfile holds the arguments of tempfile.
type Tempfile struct {
	State  string `arg:"state" default:"file" choices:"directory,file" doc:"What to make."`
	Path   Path   `arg:"path" doc:"The directory to make it in. The default is the system's temporary directory."`
	Prefix string `arg:"prefix" default:"ansible." doc:"The start of its name."`
	Suffix string `arg:"suffix" doc:"The end of its name."`
}

// Find holds the arguments of find.
type Find struct {
	Paths    []Path   `arg:"paths,required" alias:"name,path" doc:"The directories to search."`
	Patterns []string `arg:"patterns" alias:"pattern" doc:"Take names that match one of these."`
	Excludes []string `arg:"excludes" alias:"exclude" doc:"Leave out names that match one of these."`
	UseRegex bool     `arg:"use_regex" doc:"The patterns are regular expressions, not shell patterns."`
	FileType string   `arg:"file_type" default:"file" choices:"any,directory,file,link" doc:"The kind of file to take."`
	Hidden   bool     `arg:"hidden" doc:"Take names that start with a dot too."`
	Recurse  bool     `arg:"recurse" doc:"Search the directories below too."`
	Depth    int      `arg:"depth" doc:"How many levels to search."`
	Follow   bool     `arg:"follow" doc:"Descend into links to directories."`
	Limit    *int     `arg:"limit" doc:"Stop after this many matches."`

	Age       string `arg:"age" doc:"At least this old, or at most if negative: a number and s, m, h, d or w."`
	AgeStamp  string `arg:"age_stamp" default:"mtime" choices:"atime,ctime,mtime" doc:"The time that age goes by."`
	Size      string `arg:"size" doc:"At least this large, or at most if negative: a number and b, k, m, g or t."`
	Mode      any    `arg:"mode" doc:"Take files with these permissions, given as text."`
	ExactMode bool   `arg:"exact_mode" default:"true" doc:"The permissions must equal mode. If false, sharing any bit with it is enough."`

	Contains      *string `arg:"contains" doc:"A regular expression that the start of some line must match."`
	ReadWholeFile bool    `arg:"read_whole_file" doc:"Search the whole content for contains, not line by line."`
	Encoding      string  `arg:"encoding" doc:"The encoding of the files that contains searches."`
	GetChecksum   bool    `arg:"get_checksum" doc:"Report each file's checksum."`
	Hashing
}
