// Package config reads ansible.cfg and the ANSIBLE_* variables.
package config

import "time"

// Config is the settings of one run. Each tagged field is one of Ansible's:
//
//   - name is Ansible's name for it, which Get takes.
//   - env and ini list where it is set, strongest first. Both default to the name
//     without DEFAULT_ or ANSIBLE_. A variable gets the prefix ANSIBLE_ unless it
//     starts with $, and a key is in [defaults] unless it names a section.
//   - kind says how to read the text: a path, a pathspec (paths between colons),
//     a pathlist (between commas), or the name of a plugin.
//   - choices lists the allowed values, the default first.
//   - plugins makes it the search path for that folder of plugins.
type Config struct {
	// File is the ansible.cfg that was read, if any.
	File string
	// Warnings are for the user to see once.
	Warnings []error
	// BecomePassword is the answer to -K, if it was piped in.
	BecomePassword string
	// BecomeUserFlag is --become-user, which beats a method's own setting too.
	BecomeUserFlag string

	// Where things are.
	Home                   string   `name:"ANSIBLE_HOME" kind:"path" default:"~/.ansible"`
	RolesPath              []string `name:"DEFAULT_ROLES_PATH" kind:"pathspec" default:"{home}/roles:/usr/share/ansible/roles:/etc/ansible/roles"`
	CollectionsPath        []string `name:"COLLECTIONS_PATHS" env:"COLLECTIONS_PATH" ini:"collections_path" kind:"pathspec" default:"{home}/collections:/usr/share/ansible/collections"`
	CollectionsScanSysPath bool     `name:"COLLECTIONS_SCAN_SYS_PATH" default:"true"`
	ModulePath             []string `name:"DEFAULT_MODULE_PATH" env:"LIBRARY" ini:"library" plugins:"modules"`
	ModuleUtilsPath        []string `name:"DEFAULT_MODULE_UTILS_PATH" env:"MODULE_UTILS" ini:"module_utils" plugins:"module_utils"`
	ActionPluginPath       []string `name:"DEFAULT_ACTION_PLUGIN_PATH" env:"ACTION_PLUGINS" ini:"action_plugins" plugins:"action"`
	FilterPluginPath       []string `name:"DEFAULT_FILTER_PLUGIN_PATH" env:"FILTER_PLUGINS" ini:"filter_plugins" plugins:"filter"`
	TestPluginPath         []string `name:"DEFAULT_TEST_PLUGIN_PATH" env:"TEST_PLUGINS" ini:"test_plugins" plugins:"test"`
	LookupPluginPath       []string `name:"DEFAULT_LOOKUP_PLUGIN_PATH" env:"LOOKUP_PLUGINS" ini:"lookup_plugins" plugins:"lookup"`
	InventoryPluginPath    []string `name:"DEFAULT_INVENTORY_PLUGIN_PATH" env:"INVENTORY_PLUGINS" ini:"inventory_plugins" plugins:"inventory"`
	VarsPluginPath         []string `name:"DEFAULT_VARS_PLUGIN_PATH" env:"VARS_PLUGINS" ini:"vars_plugins" plugins:"vars"`
	CallbackPluginPath     []string `name:"DEFAULT_CALLBACK_PLUGIN_PATH" env:"CALLBACK_PLUGINS" ini:"callback_plugins" plugins:"callback"`
	PlaybookDir            string   `name:"PLAYBOOK_DIR" kind:"path"`
	LocalTmp               string   `name:"DEFAULT_LOCAL_TMP" env:"LOCAL_TEMP" kind:"path" default:"{home}/tmp"`

	// Containers and chroots.
	DockerArgs       string `name:"DOCKER_EXTRA_ARGS" ini:"docker_connection.extra_cli_args"`
	DockerDir        string `name:"DOCKER_WORKING_DIR" ini:"docker_connection.working_dir"`
	DockerPrivileged bool   `name:"DOCKER_PRIVILEGED" ini:"docker_connection.privileged"`
	PodmanProgram    string `name:"PODMAN_EXECUTABLE" default:"podman"`
	PodmanArgs       string `name:"PODMAN_EXTRA_ARGS"`
	BuildahProgram   string `name:"BUILDAH_EXECUTABLE" default:"buildah"`
	BuildahArgs      string `name:"BUILDAH_EXTRA_ARGS"`
	BuildahDir       string `name:"BUILDAH_WORKING_DIRECTORY"`
	ChrootProgram    string `name:"CHROOT_EXE" ini:"chroot_connection.exe" default:"chroot"`

	// Inventory.
	Inventory               []string `name:"DEFAULT_HOST_LIST" env:"INVENTORY" ini:"inventory" kind:"pathlist" default:"/etc/ansible/hosts"`
	InventoryEnabled        []string `name:"INVENTORY_ENABLED" ini:"inventory.enable_plugins" default:"host_list,script,auto,yaml,ini,toml"`
	InventoryIgnoreExts     []string `name:"INVENTORY_IGNORE_EXTS" env:"INVENTORY_IGNORE" ini:"inventory.ignore_extensions,inventory_ignore_extensions" default:".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry"`
	InventoryIgnorePatterns []string `name:"INVENTORY_IGNORE_PATTERNS" env:"INVENTORY_IGNORE_REGEX" ini:"inventory.ignore_patterns,inventory_ignore_patterns"`
	InventoryExport         bool     `name:"INVENTORY_EXPORT" ini:"inventory.export"`
	UnparsedIsFailed        bool     `name:"INVENTORY_UNPARSED_IS_FAILED" env:"INVENTORY_UNPARSED_FAILED" ini:"inventory.unparsed_is_failed"`
	ShowScriptStderr        bool     `name:"INVENTORY_PLUGIN_SCRIPT_STDERR" ini:"inventory_plugin_script.always_show_stderr" default:"true"`
	AnyUnparsedIsFailed     bool     `name:"INVENTORY_ANY_UNPARSED_IS_FAILED" ini:"inventory.any_unparsed_is_failed"`
	UnparsedWarning         bool     `name:"INVENTORY_UNPARSED_WARNING" ini:"inventory.inventory_unparsed_warning" default:"true"`
	LocalhostWarning        bool     `name:"LOCALHOST_WARNING" default:"true"`
	HostPatternMismatch     string   `name:"HOST_PATTERN_MISMATCH" ini:"inventory.host_pattern_mismatch" choices:"warning,error,ignore"`
	ForceValidGroupNames    string   `name:"TRANSFORM_INVALID_GROUP_CHARS" ini:"force_valid_group_names" choices:"never,always,ignore,silently"`

	// Variables and templates.
	HashBehaviour           string   `name:"DEFAULT_HASH_BEHAVIOUR" choices:"replace,merge"`
	Precedence              []string `name:"VARIABLE_PRECEDENCE" env:"PRECEDENCE" ini:"precedence" default:"all_inventory,groups_inventory,all_plugins_inventory,all_plugins_play,groups_plugins_inventory,groups_plugins_play"`
	VarsPluginsEnabled      []string `name:"VARIABLE_PLUGINS_ENABLED" env:"VARS_ENABLED" ini:"vars_plugins_enabled" default:"host_group_vars"`
	PlaybookVarsRoot        string   `name:"PLAYBOOK_VARS_ROOT" choices:"top,bottom,all"`
	PrivateRoleVars         bool     `name:"DEFAULT_PRIVATE_ROLE_VARS"`
	YAMLExtensions          []string `name:"YAML_FILENAME_EXTENSIONS" env:"YAML_FILENAME_EXT" ini:"yaml_valid_extensions" default:".yml,.yaml,.json"`
	DuplicateDictKey        string   `name:"DUPLICATE_YAML_DICT_KEY" ini:"duplicate_dict_key" choices:"warn,error,ignore"`
	AllowBrokenConditionals bool     `name:"ALLOW_BROKEN_CONDITIONALS"`
	AllowEmbeddedTemplates  bool     `name:"ALLOW_EMBEDDED_TEMPLATES" default:"true"`
	Jinja2Extensions        []string `name:"DEFAULT_JINJA2_EXTENSIONS"`
	AnsibleManaged          string   `name:"DEFAULT_MANAGED_STR" env:"-" ini:"ansible_managed" default:"Ansible managed"`

	// Facts.
	Gathering             string        `name:"DEFAULT_GATHERING" choices:"implicit,explicit,smart"`
	GatherTimeout         time.Duration `name:"DEFAULT_GATHER_TIMEOUT"`
	FactsModules          []string      `name:"FACTS_MODULES" default:"smart"`
	InjectFactsAsVars     bool          `name:"INJECT_FACTS_AS_VARS" env:"INJECT_FACT_VARS" default:"true"`
	FactCaching           string        `name:"CACHE_PLUGIN" ini:"fact_caching" kind:"plugin" default:"memory"`
	FactCachingConnection string        `name:"CACHE_PLUGIN_CONNECTION" ini:"fact_caching_connection" kind:"path"`
	FactCachingPrefix     string        `name:"CACHE_PLUGIN_PREFIX" ini:"fact_caching_prefix"`
	FactCachingTimeout    time.Duration `name:"CACHE_PLUGIN_TIMEOUT" ini:"fact_caching_timeout" default:"86400"`

	// Running. Forks is 0 unless it is set, which means all hosts at once.
	Forks                      int           `name:"DEFAULT_FORKS"`
	Strategy                   string        `name:"DEFAULT_STRATEGY" kind:"plugin" default:"linear"`
	ForceHandlers              bool          `name:"DEFAULT_FORCE_HANDLERS"`
	AnyErrorsFatal             bool          `name:"ANY_ERRORS_FATAL"`
	ErrorOnMissingHandler      bool          `name:"ERROR_ON_MISSING_HANDLER" default:"true"`
	InvalidTaskAttributeFailed bool          `name:"INVALID_TASK_ATTRIBUTE_FAILED" default:"true"`
	TaskTimeout                time.Duration `name:"TASK_TIMEOUT"`
	PollInterval               time.Duration `name:"DEFAULT_POLL_INTERVAL" default:"15"`
	NoLog                      bool          `name:"DEFAULT_NO_LOG"`
	Tags                       []string      `name:"TAGS_RUN" env:"RUN_TAGS" ini:"tags.run"`
	SkipTags                   []string      `name:"TAGS_SKIP" env:"SKIP_TAGS" ini:"tags.skip"`
	ModuleName                 string        `name:"DEFAULT_MODULE_NAME" env:"-" default:"command"`
	ModuleArgs                 string        `name:"DEFAULT_MODULE_ARGS"`
	Executable                 string        `name:"DEFAULT_EXECUTABLE" default:"/bin/sh"`
	InterpreterPython          string        `name:"INTERPRETER_PYTHON" env:"PYTHON_INTERPRETER" default:"auto"`
	RemoteTmp                  string        `name:"REMOTE_TMP" env:"REMOTE_TMP,REMOTE_TEMP" default:"~/.ansible/tmp"`
	SyslogFacility             string        `name:"DEFAULT_SYSLOG_FACILITY" default:"LOG_USER"`
	NoTargetSyslog             bool          `name:"DEFAULT_NO_TARGET_SYSLOG"`
	SELinuxSpecialFS           []string      `name:"DEFAULT_SELINUX_SPECIAL_FS" ini:"selinux.special_context_filesystems" default:"fuse,nfs,vboxsf,ramfs,9p,vfat"`
	RetryFilesEnabled          bool          `name:"RETRY_FILES_ENABLED"`
	RetryFilesSavePath         string        `name:"RETRY_FILES_SAVE_PATH" kind:"path"`
	PluginFilters              string        `name:"PLUGIN_FILTERS_CFG" kind:"path"`
	EnableTaskDebugger         bool          `name:"ENABLE_TASK_DEBUGGER"`

	// Reaching hosts.
	Transport     string        `name:"DEFAULT_TRANSPORT" kind:"plugin" default:"ssh"`
	Timeout       time.Duration `name:"DEFAULT_TIMEOUT" env:"SSH_TIMEOUT,TIMEOUT" ini:"ssh_connection.timeout,timeout" default:"10"`
	Retries       int           `name:"SSH_RETRIES" ini:"ssh_connection.retries,connection.retries"`
	SSHArgs       string        `name:"SSH_ARGS" ini:"ssh_connection.ssh_args"`
	SSHCommonArgs string        `name:"SSH_COMMON_ARGS" ini:"ssh_connection.ssh_common_args"`
	SSHExtraArgs  string        `name:"SSH_EXTRA_ARGS" ini:"ssh_connection.ssh_extra_args"`
	RemoteUser    string        `name:"DEFAULT_REMOTE_USER"`
	Become        bool          `name:"DEFAULT_BECOME" ini:"privilege_escalation.become"`
	BecomeUser    string        `name:"DEFAULT_BECOME_USER" ini:"privilege_escalation.become_user" default:"root"`
	BecomeMethod  string        `name:"DEFAULT_BECOME_METHOD" ini:"privilege_escalation.become_method" kind:"plugin" default:"sudo"`
	BecomeFlags   string        `name:"DEFAULT_BECOME_FLAGS" ini:"privilege_escalation.become_flags"`
	BecomeExe     string        `name:"DEFAULT_BECOME_EXE" ini:"privilege_escalation.become_exe"`
	SudoChdir     string        `name:"SUDO_CHDIR" ini:"sudo_become_plugin.chdir"`
	// LookAhead is Drover's own. With auto, a run looks ahead only on slow links.
	LookAhead string `name:"DROVER_LOOK_AHEAD" env:"$DROVER_LOOK_AHEAD" ini:"drover.look_ahead" choices:"auto,always,never" default:"auto"`
	// These two are for the processes of tasks.
	ValidateActionGroups bool   `name:"VALIDATE_ACTION_GROUP_METADATA" default:"true"`
	AsyncDir             string `name:"ASYNC_DIR" default:"~/.ansible_async"`
	ModuleOpenFiles      int    `name:"PYTHON_MODULE_RLIMIT_NOFILE"`
	// These two are for sudo on the controller's own machine.
	BecomeAskPass      bool   `name:"DEFAULT_BECOME_ASK_PASS" ini:"privilege_escalation.become_ask_pass"`
	BecomePasswordFile string `name:"BECOME_PASSWORD_FILE" kind:"path"`

	// Vault.
	VaultPasswordFile    string   `name:"DEFAULT_VAULT_PASSWORD_FILE" kind:"path"`
	VaultIdentityList    []string `name:"DEFAULT_VAULT_IDENTITY_LIST"`
	VaultIdentity        string   `name:"DEFAULT_VAULT_IDENTITY" default:"default"`
	VaultEncryptIdentity string   `name:"DEFAULT_VAULT_ENCRYPT_IDENTITY"`
	VaultEncryptSalt     string   `name:"VAULT_ENCRYPT_SALT"`
	VaultIDMatch         bool     `name:"DEFAULT_VAULT_ID_MATCH"`
	AskVaultPass         bool     `name:"DEFAULT_ASK_VAULT_PASS"`
	Editor               string   `name:"EDITOR" env:"$EDITOR,EDITOR" default:"vi"`

	// Output.
	Verbosity           int      `name:"DEFAULT_VERBOSITY"`
	Diff                bool     `name:"DIFF_ALWAYS" ini:"diff.always"`
	DiffContext         int      `name:"DIFF_CONTEXT" ini:"diff.context" default:"3"`
	MaxDiffSize         int      `name:"MAX_FILE_SIZE_FOR_DIFF" env:"MAX_DIFF_SIZE" ini:"max_diff_size" default:"104448"`
	LogPath             string   `name:"DEFAULT_LOG_PATH" kind:"path"`
	LogVerbosity        int      `name:"LOG_VERBOSITY"`
	StdoutCallback      string   `name:"DEFAULT_STDOUT_CALLBACK" kind:"plugin" default:"default"`
	CallbacksEnabled    []string `name:"CALLBACKS_ENABLED"`
	AdHocCallbacks      bool     `name:"DEFAULT_LOAD_CALLBACK_PLUGINS" ini:"bin_ansible_callbacks"`
	CallbackTreeDir     string   `name:"CALLBACK_TREE_DIR" ini:"callback_tree.directory" kind:"path" default:"~/.ansible/tree"`
	JSONIndent          int      `name:"JSON_INDENT" default:"4"`
	ResultFormat        string   `name:"CALLBACK_RESULT_FORMAT" choices:"json,yaml"`
	ResultIndent        int      `name:"CALLBACK_RESULT_INDENTATION" default:"4"`
	FormatPretty        bool     `name:"CALLBACK_FORMAT_PRETTY"`
	DisplayOKHosts      bool     `name:"DISPLAY_OK_HOSTS" default:"true"`
	DisplaySkippedHosts bool     `name:"DISPLAY_SKIPPED_HOSTS" default:"true"`
	DisplayFailedStderr bool     `name:"DISPLAY_FAILED_STDERR"`
	DisplayArgsToStdout bool     `name:"DISPLAY_ARGS_TO_STDOUT"`
	CheckModeMarkers    bool     `name:"CHECK_MODE_MARKERS"`
	ShowPerHostStart    bool     `name:"SHOW_PER_HOST_START"`
	ShowTaskPath        bool     `name:"SHOW_TASK_PATH_ON_FAILURE"`
	ShowCustomStats     bool     `name:"SHOW_CUSTOM_STATS"`
	ForceColor          bool     `name:"ANSIBLE_FORCE_COLOR"`
	NoColor             bool     `name:"ANSIBLE_NOCOLOR" env:"$NO_COLOR,NOCOLOR"`
	DeprecationWarnings bool     `name:"DEPRECATION_WARNINGS" default:"true"`

	// Without effect, since there is no SSH, but there for Get.
	HostKeyChecking bool   `name:"HOST_KEY_CHECKING" default:"true"`
	Pipelining      bool   `name:"ANSIBLE_PIPELINING" ini:"connection.pipelining,pipelining"`
	RemotePort      int    `name:"DEFAULT_REMOTE_PORT"`
	PrivateKeyFile  string `name:"DEFAULT_PRIVATE_KEY_FILE" kind:"path"`
	AskPass         bool   `name:"DEFAULT_ASK_PASS"`
	KeepRemoteFiles bool   `name:"DEFAULT_KEEP_REMOTE_FILES"`
	Jinja2Native    bool   `name:"DEFAULT_JINJA2_NATIVE" default:"true"`
	Debug           bool   `name:"DEFAULT_DEBUG"`

	origins map[string]origin // Of the settings that the user made.
	methods map[string]Become // The settings of each become method.
	ignored error             // Why a file that the user meant was not read.
}

// MergeHashes reports whether mappings from different levels of precedence are merged.
func (c *Config) MergeHashes() bool { return c.HashBehaviour == "merge" }
