package spec

// Dnf holds the arguments of dnf.
type Dnf struct {
	Name       []string `arg:"name" alias:"pkg" doc:"Packages, perhaps with versions or wildcards; @groups; or paths and URLs of .rpm files."`
	State      string   `arg:"state" choices:"absent,installed,latest,present,removed" doc:"What is to become of them: by default present or, with autoremove, absent."`
	Autoremove bool     `arg:"autoremove" doc:"Remove dependencies that nothing needs any more."`
	UpdateOnly bool     `arg:"update_only" doc:"With latest, leave out packages that are not installed."`
	Security   bool     `arg:"security" doc:"With latest, take only security updates."`
	Bugfix     bool     `arg:"bugfix" doc:"With latest, take only bug fixes."`

	AllowDowngrade  bool  `arg:"allow_downgrade" doc:"Let an older version replace a newer."`
	AllowErasing    bool  `arg:"allowerasing" doc:"Remove packages that are in the way."`
	SkipBroken      bool  `arg:"skip_broken" doc:"Leave out packages that are missing or can't be installed."`
	Best            *bool `arg:"best" doc:"Fail if the newest version can't be installed. By default, as the host is set up."`
	NoBest          *bool `arg:"nobest" doc:"The opposite of best."`
	InstallWeakDeps bool  `arg:"install_weak_deps" default:"true" doc:"Install recommended packages too."`

	UpdateCache     bool     `arg:"update_cache" alias:"expire-cache" doc:"Refresh the lists of packages first."`
	CacheOnly       bool     `arg:"cacheonly" doc:"Download nothing."`
	EnableRepo      []string `arg:"enablerepo" doc:"Repositories to use for this task."`
	DisableRepo     []string `arg:"disablerepo" doc:"Repositories to leave out for this task."`
	Exclude         []string `arg:"exclude" doc:"Packages to leave out."`
	DisableExcludes string   `arg:"disable_excludes" doc:"Ignore the excludes of all, main or one repository."`
	EnablePlugin    []string `arg:"enable_plugin" doc:"Plugins of dnf to use for this task."`
	DisablePlugin   []string `arg:"disable_plugin" doc:"Plugins of dnf to leave out for this task."`

	DisableGPGCheck bool `arg:"disable_gpg_check" doc:"Don't check the packages' signatures."`
	SSLVerify       bool `arg:"sslverify" default:"true" doc:"Verify the repositories' certificates."`
	ValidateCerts   bool `arg:"validate_certs" default:"true" doc:"Verify the certificate of a URL in name."`

	DownloadOnly bool   `arg:"download_only" doc:"Download the packages, and install nothing."`
	DownloadDir  string `arg:"download_dir" doc:"Where download_only puts them."`
	ConfFile     string `arg:"conf_file" doc:"The configuration file on the host."`
	InstallRoot  string `arg:"installroot" default:"/" doc:"The root to install into."`
	ReleaseVer   string `arg:"releasever" doc:"The release to take packages from."`
	LockTimeout  int    `arg:"lock_timeout" default:"30" doc:"Seconds to wait for another run of dnf."`
	UseBackend   string `arg:"use_backend" default:"auto" choices:"auto,dnf,dnf4,dnf5,yum,yum4" doc:"The version of dnf. dnf5 is left to Ansible's module."`
}

// Rules implements Ruled.
func (Dnf) Rules() Rules { return Rules{Exclusive: [][]string{{"best", "nobest"}}} }

// RPMKey holds the arguments of rpm_key.
type RPMKey struct {
	Key           string   `arg:"key,required" doc:"The key's URL, its file on the host or, if rpm has it, its id."`
	Fingerprint   []string `arg:"fingerprint" doc:"The key must have one of these fingerprints."`
	State         string   `arg:"state" default:"present" choices:"absent,present" doc:"Whether rpm is to trust the key."`
	ValidateCerts bool     `arg:"validate_certs" default:"true" doc:"Verify the server's certificate."`
}

// YumRepository holds the arguments of yum_repository.
type YumRepository struct {
	Name     string `arg:"name,required" doc:"The repository's id."`
	State    string `arg:"state" default:"present" choices:"absent,present" doc:"Whether dnf is to have the repository."`
	File     string `arg:"file" doc:"The file's name, without .repo. By default, name."`
	ReposDir Path   `arg:"reposdir" default:"/etc/yum.repos.d" doc:"The directory of the file."`
	YumOptions
	FileAttrs
}

// Rules implements Ruled.
func (YumRepository) Rules() Rules {
	return Rules{If: []RequiredIf{
		{Param: "state", Is: "present", Needs: []string{"baseurl", "mirrorlist", "metalink"}, Any: true},
		{Param: "state", Is: "present", Needs: []string{"description"}},
	}}
}

// YumOptions are the parameters that become options in the file; see dnf.conf(5).
type YumOptions struct {
	Description string   `arg:"description" doc:"The repository's name for people."`
	BaseURL     []string `arg:"baseurl" doc:"Where it is."`
	MirrorList  string   `arg:"mirrorlist" doc:"The URL of a list of its mirrors."`
	Metalink    string   `arg:"metalink" doc:"The URL of a metalink for it."`
	Enabled     *bool    `arg:"enabled" doc:"Whether dnf uses it."`
	Priority    string   `arg:"priority" doc:"From 1 to 99; the lowest wins."`
	Cost        string   `arg:"cost" doc:"Among equal priorities, the lowest wins."`
	Exclude     []string `arg:"exclude" alias:"excludepkgs" doc:"Packages not to take from it."`
	IncludePkgs []string `arg:"includepkgs" doc:"The only packages to take from it."`
	Include     string   `arg:"include" doc:"A further configuration file."`

	GPGCheck     *bool    `arg:"gpgcheck" doc:"Check the packages' signatures."`
	RepoGPGCheck *bool    `arg:"repo_gpgcheck" doc:"Check the lists' signature."`
	GPGKey       []string `arg:"gpgkey" doc:"The URLs of its keys."`
	SSLVerify    *bool    `arg:"sslverify" alias:"validate_certs" doc:"Verify its certificate."`
	SSLCACert    string   `arg:"sslcacert" alias:"ca_cert" doc:"The CAs to verify it with."`
	ClientCert   string   `arg:"sslclientcert" alias:"client_cert" doc:"The client's certificate."`
	ClientKey    string   `arg:"sslclientkey" alias:"client_key" doc:"The client's key."`
	Username     string   `arg:"username" doc:"The user to log in as."`
	Password     string   `arg:"password,secret" doc:"That user's password."`

	Proxy         string `arg:"proxy" doc:"The proxy's URL, or _none_."`
	ProxyUsername string `arg:"proxy_username" doc:"The user for the proxy."`
	ProxyPassword string `arg:"proxy_password,secret" doc:"That user's password."`
	IPResolve     string `arg:"ip_resolve" choices:"4,6,IPv4,IPv6,whatever" doc:"The kind of address to use."`
	Bandwidth     string `arg:"bandwidth" doc:"The link's bytes a second, for throttle."`
	Throttle      string `arg:"throttle" doc:"The most to use of the link, as a rate or a percentage."`
	Timeout       string `arg:"timeout" doc:"Seconds to wait for a connection."`
	Retries       string `arg:"retries" doc:"How often to try a download."`

	MetadataExpire     string `arg:"metadata_expire" doc:"How long its lists stay fresh."`
	SkipIfUnavailable  *bool  `arg:"skip_if_unavailable" doc:"Go on without it if it can't be reached."`
	ModuleHotfixes     *bool  `arg:"module_hotfixes" doc:"Offer its packages even where a module hides them."`
	EnableGroups       *bool  `arg:"enablegroups" doc:"Use its groups."`
	CountMe            *bool  `arg:"countme" doc:"Let its owner count this host."`
	S3Enabled          *bool  `arg:"s3_enabled" doc:"It is in S3, for the plugin of that name."`
	DeltaRPMPercentage string `arg:"deltarpm_percentage" doc:"The largest delta to use, against the whole package."`

	Async                   *bool  `arg:"async" doc:"For yum; dnf does not read it."`
	DeltaRPMMetadata        string `arg:"deltarpm_metadata_percentage" doc:"For yum; dnf does not read it."`
	FailoverMethod          string `arg:"failovermethod" choices:"roundrobin,priority" doc:"For yum; dnf does not read it."`
	GPGCAKey                string `arg:"gpgcakey" doc:"For yum; dnf does not read it."`
	HTTPCaching             string `arg:"http_caching" choices:"all,packages,none" doc:"For yum; dnf does not read it."`
	Keepalive               *bool  `arg:"keepalive" doc:"For yum; dnf does not read it."`
	MetadataExpireFilter    string `arg:"metadata_expire_filter" choices:"never,read-only:past,read-only:present,read-only:future" doc:"For yum; dnf does not read it."`
	MirrorListExpire        string `arg:"mirrorlist_expire" doc:"For yum; dnf does not read it."`
	Protect                 *bool  `arg:"protect" doc:"For yum; dnf does not read it."`
	SSLCheckCertPermissions *bool  `arg:"ssl_check_cert_permissions" doc:"For yum; dnf does not read it."`
	UIRepoIDVars            string `arg:"ui_repoid_vars" doc:"For yum; dnf does not read it."`
}
