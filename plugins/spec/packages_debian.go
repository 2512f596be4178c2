package spec

// Apt holds the arguments of apt.
type Apt struct {
	Name    []string `arg:"name" alias:"package,pkg" doc:"Packages, as foo, foo=1.0 or foo>=1.0. A name or an exact version may hold wildcards."`
	State   string   `arg:"state" default:"present" choices:"absent,build-dep,fixed,latest,present" doc:"What is to become of the packages."`
	Deb     Path     `arg:"deb" doc:"A .deb file on the host, or its URL, to install with its dependencies."`
	Upgrade string   `arg:"upgrade" default:"no" choices:"dist,full,no,safe,yes" doc:"Upgrade everything; dist and full may also remove packages."`

	UpdateCache    bool `arg:"update_cache" alias:"update-cache" doc:"Refresh the lists of packages first."`
	CacheValidTime int  `arg:"cache_valid_time" doc:"Refresh them only if they are older than this many seconds."`
	AptRetries

	DefaultRelease    string `arg:"default_release" alias:"default-release" doc:"The release to prefer, as for apt-get -t."`
	InstallRecommends *bool  `arg:"install_recommends" alias:"install-recommends" doc:"Install recommended packages too. By default, as the host is set up."`
	OnlyUpgrade       bool   `arg:"only_upgrade" doc:"Leave out packages that are not installed."`
	Purge             bool   `arg:"purge" doc:"Remove configuration files with their packages."`
	Autoremove        bool   `arg:"autoremove" doc:"Remove dependencies that nothing needs any more."`
	Autoclean         bool   `arg:"autoclean" doc:"Delete downloaded packages that are no longer offered."`
	Clean             bool   `arg:"clean" doc:"Delete all downloaded packages first."`

	AllowDowngrade       bool `arg:"allow_downgrade" alias:"allow-downgrade,allow_downgrades,allow-downgrades" doc:"Let an older version replace a newer."`
	AllowUnauthenticated bool `arg:"allow_unauthenticated" alias:"allow-unauthenticated" doc:"Install packages whose source is not signed."`
	AllowChangeHeld      bool `arg:"allow_change_held_packages" doc:"Change packages that are on hold."`
	FailOnAutoremove     bool `arg:"fail_on_autoremove" doc:"Fail if an install would remove anything."`
	Force                bool `arg:"force" doc:"Pass --force-yes, which turns off apt's safeguards."`

	DpkgOptions string `arg:"dpkg_options" default:"force-confdef,force-confold" doc:"Options for dpkg, with commas between and no dashes before."`
	PolicyRcD   *int   `arg:"policy_rc_d" doc:"What /usr/sbin/policy-rc.d answers meanwhile; 101 keeps services from starting."`
	LockTimeout int    `arg:"lock_timeout" default:"60" doc:"Seconds to wait for another run of apt or dpkg."`

	ForceAptGet     bool `arg:"force_apt_get" doc:"apt-get is used in either case."`
	AutoInstallDeps bool `arg:"auto_install_module_deps" default:"true" doc:"The module needs nothing installed in either case."`
}

// Rules implements Ruled.
func (Apt) Rules() Rules { return Rules{Exclusive: [][]string{{"deb", "name", "upgrade"}}} }

// AptRetries says how a refresh of apt's lists is retried.
type AptRetries struct {
	Retries  int `arg:"update_cache_retries" default:"5" doc:"How often to try to refresh the lists."`
	MaxDelay int `arg:"update_cache_retry_max_delay" default:"12" doc:"The most seconds between two tries."`
}

// AptRepository holds the arguments of apt_repository.
type AptRepository struct {
	Repo        string `arg:"repo,required" doc:"A line for sources.list, or ppa:OWNER/NAME."`
	State       string `arg:"state" default:"present" choices:"absent,present" doc:"Whether apt is to have the source."`
	Filename    string `arg:"filename" doc:"The file in sources.list.d for a new source, without .list. By default it is named after the URL."`
	Mode        Mode   `arg:"mode" doc:"The permissions of the file. A new one gets 0644 by default."`
	Codename    string `arg:"codename" doc:"The release to take from a PPA. By default, the host's."`
	UpdateCache bool   `arg:"update_cache" alias:"update-cache" default:"true" doc:"Refresh the lists after a change, and undo the change if that fails."`
	AptRetries
	ValidateCerts    bool `arg:"validate_certs" default:"true" doc:"Verify certificates when looking up a PPA."`
	InstallPythonApt bool `arg:"install_python_apt" default:"true" doc:"The module needs nothing installed in either case."`
}

// Deb822Repository holds the arguments of deb822_repository.
type Deb822Repository struct {
	Deb822Fields
	State               string `arg:"state" default:"present" choices:"absent,present" doc:"Whether apt is to have the source."`
	Mode                Mode   `arg:"mode" default:"0644" doc:"The permissions of the file."`
	InstallPythonDebian bool   `arg:"install_python_debian" doc:"The module needs nothing installed in either case."`
}

// Deb822Fields are the parameters that become fields of the file; see sources.list(5).
type Deb822Fields struct {
	Name          string   `arg:"name,required" doc:"Names the source, its file and its key's file."`
	Types         []string `arg:"types" default:"deb" choices:"deb,deb-src" doc:"Binary packages, source packages or both."`
	URIs          []string `arg:"uris" doc:"Where the archive is."`
	Suites        []string `arg:"suites" doc:"Releases, or a path that ends in /."`
	Components    []string `arg:"components" doc:"Parts of a release, such as main."`
	SignedBy      string   `arg:"signed_by" doc:"The key: a URL to download it from, a path on the host, fingerprints, or its armoured text."`
	Enabled       *bool    `arg:"enabled" doc:"Whether apt uses the source."`
	Architectures []string `arg:"architectures" doc:"The architectures to fetch lists for."`
	Languages     []string `arg:"languages" doc:"The languages to fetch descriptions in."`
	Targets       []string `arg:"targets" doc:"The kinds of list to fetch."`

	Trusted                  *bool  `arg:"trusted" doc:"Trust the source, or distrust it, whatever its signature."`
	AllowInsecure            *bool  `arg:"allow_insecure" doc:"Accept it unsigned."`
	AllowWeak                *bool  `arg:"allow_weak" doc:"Accept a weak signature."`
	AllowDowngradeToInsecure *bool  `arg:"allow_downgrade_to_insecure" doc:"Accept it if it stops being signed."`
	ByHash                   *bool  `arg:"by_hash" doc:"Fetch lists by their digests."`
	Pdiffs                   *bool  `arg:"pdiffs" doc:"Fetch only the changes to lists."`
	CheckDate                *bool  `arg:"check_date" doc:"Check the release's dates against the clock."`
	CheckValidUntil          *bool  `arg:"check_valid_until" doc:"Refuse a release that has expired."`
	DateMaxFuture            *int   `arg:"date_max_future" doc:"Seconds by which a release may be ahead of the clock."`
	InReleasePath            string `arg:"inrelease_path" doc:"Where InRelease is, from its usual place."`
}

// AptKey holds the arguments of apt_key.
type AptKey struct {
	ID            string `arg:"id" doc:"The key's fingerprint, or its last 8 or 16 digits. With it, a key that is there is not fetched."`
	URL           string `arg:"url" doc:"Where to download the key."`
	Data          string `arg:"data" doc:"The key's armoured text."`
	File          Path   `arg:"file" doc:"The key's file on the host."`
	Keyserver     string `arg:"keyserver" doc:"The server to ask for id."`
	Keyring       Path   `arg:"keyring" doc:"The one keyring to look in and to change."`
	State         string `arg:"state" default:"present" choices:"absent,present" doc:"Whether apt is to trust the key."`
	ValidateCerts bool   `arg:"validate_certs" default:"true" doc:"Verify the server's certificate."`
}

// Rules implements Ruled.
func (AptKey) Rules() Rules {
	return Rules{Exclusive: [][]string{{"data", "file", "keyserver", "url"}}}
}

// Debconf holds the arguments of debconf.
type Debconf struct {
	Name     string `arg:"name,required" alias:"pkg" doc:"The package."`
	Question string `arg:"question" alias:"selection,setting" doc:"The question's name."`
	Value    any    `arg:"value" alias:"answer" doc:"The answer; for a multiselect, perhaps a list."`
	VType    string `arg:"vtype" choices:"boolean,error,multiselect,note,password,seen,select,string,text,title" doc:"The question's type."`
	Unseen   bool   `arg:"unseen" doc:"Don't mark the question as seen."`
}

// Rules implements Ruled.
func (Debconf) Rules() Rules { return Rules{Together: [][]string{{"question", "vtype", "value"}}} }

// DpkgSelections holds the arguments of dpkg_selections.
type DpkgSelections struct {
	Name      string `arg:"name,required" doc:"The package."`
	Selection string `arg:"selection,required" choices:"install,hold,deinstall,purge" doc:"What dpkg is to want for it. Nothing is installed or removed."`
}
