package spec

import "reflect"

func packageModules() []Module {
	const plugin = "packages"
	return []Module{
		{Name: "package", Plugin: plugin, Args: Package{}, PassesOn: true, Looks: true, Summary: "Install or remove packages with the host's own manager, whose parameters it takes."},
		{Name: "package_facts", Plugin: plugin, Args: PackageFacts{}, ReadOnly: true, Looks: true, Summary: "List the installed packages, as the fact packages."},
		{Name: "apt", Plugin: plugin, Args: Apt{}, Looks: true, Summary: "Install, upgrade or remove Debian packages."},
		{Name: "apt_repository", Plugin: plugin, Args: AptRepository{}, Looks: true, Summary: "Add or remove a one-line apt source."},
		{Name: "deb822_repository", Plugin: plugin, Args: Deb822Repository{}, Summary: "Add or remove an apt source in a .sources file."},
		{Name: "apt_key", Plugin: plugin, Args: AptKey{}, Summary: "Add or remove a key that apt trusts. It needs neither apt-key nor gpg."},
		{Name: "debconf", Plugin: plugin, Args: Debconf{}, Looks: true, Summary: "Answer a Debian package's question, or list its answers."},
		{Name: "dpkg_selections", Plugin: plugin, Args: DpkgSelections{}, Looks: true, Summary: "Hold a Debian package, or release it."},
		{Name: "dnf", Aliases: []string{"yum"}, Plugin: plugin, Args: Dnf{}, Summary: "Install, upgrade or remove RPM packages with dnf 4."},
		{Name: "yum_repository", Plugin: plugin, Args: YumRepository{}, Summary: "Add or remove a dnf repository."},
		{Name: "rpm_key", Plugin: plugin, Args: RPMKey{}, Summary: "Add or remove a key that rpm trusts."},
		{Name: "pip", Plugin: plugin, Args: Pip{}, Looks: true, Summary: "Install or remove Python packages."},
	}
}

// Package holds the arguments of package. The host checks them against its own manager's.
type Package struct {
	Use   string   `arg:"use" default:"auto" doc:"The manager's module. By default ansible_package_use, or else what the host has."`
	Name  []string `arg:"name" doc:"The packages, as the manager names them."`
	State string   `arg:"state" doc:"present, absent, latest, or another state of the manager's."`
}

// PackageFacts holds the arguments of package_facts.
type PackageFacts struct {
	Manager  []string `arg:"manager" default:"auto" doc:"The managers to ask: auto, apt, or rpm and its aliases dnf, dnf5, yum and zypper."`
	Strategy string   `arg:"strategy" default:"first" choices:"first,all" doc:"Stop at the first manager that has packages, or ask all."`
}

// Pip holds the arguments of pip.
type Pip struct {
	Name         []string `arg:"name" doc:"Requirements, paths or URLs."`
	Version      string   `arg:"version" doc:"The version, if name is one package."`
	Requirements string   `arg:"requirements" doc:"A requirements file on the host."`
	State        string   `arg:"state" default:"present" choices:"absent,forcereinstall,latest,present" doc:"What is to become of the packages."`
	Editable     bool     `arg:"editable" doc:"Install with -e."`
	ExtraArgs    string   `arg:"extra_args" doc:"Further options for pip."`

	Virtualenv   Path   `arg:"virtualenv" doc:"The environment to install into, which is made if missing."`
	VenvCommand  Path   `arg:"virtualenv_command" default:"virtualenv" doc:"The command that makes it, such as python3 -m venv."`
	VenvPython   string `arg:"virtualenv_python" doc:"The Python that virtualenv makes it with."`
	SitePackages bool   `arg:"virtualenv_site_packages" doc:"Let a new environment see the system's packages."`

	Executable          Path   `arg:"executable" doc:"The pip program. By default, that of ansible_python_interpreter."`
	Chdir               Path   `arg:"chdir" doc:"The directory to run in."`
	Umask               string `arg:"umask" doc:"The umask under which pip runs, in octal."`
	BreakSystemPackages bool   `arg:"break_system_packages" doc:"Change a Python that the system's packages manage."`
	Python              string `arg:"_python"`
}

// Rules implements Ruled.
func (Pip) Rules() Rules {
	return Rules{OneOf: [][]string{{"name", "requirements"}}, Exclusive: [][]string{{"name", "requirements"}, {"executable", "virtualenv"}}}
}

// Settings lists the parameters of a struct of arguments that have a value, for a module that writes them all to a file.
func Settings(args any) Values {
	var settings Values
	for _, param := range Params(args) {
		if field := reflect.ValueOf(args).FieldByIndex(param.field); !field.IsZero() {
			settings = append(settings, Pair{param.Name, reflect.Indirect(field).Interface()})
		}
	}
	return settings
}
