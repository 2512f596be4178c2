package spec

func systemModules() []Module {
	const posix, general = "ansible.posix", "community.general"
	modules := []Module{
		{Name: "service", Args: Service{}, Disruptive: stopsService, Looks: true, Summary: "Start, stop or enable a service, under systemd or SysV init."},
		{Name: "systemd_service", Aliases: []string{"systemd"}, Args: Systemd{}, Disruptive: stopsService, Looks: true, Summary: "Start, stop, enable or mask a systemd unit."},
		{Name: "service_facts", Args: struct{}{}, ReadOnly: true, Looks: true, Summary: "Gather the state of every service."},
		{Name: "cron", Args: Cron{}, Quick: true, Looks: true, Summary: "Keep a job or a variable in a crontab."},
		{Name: "user", Args: User{}, Looks: true, Summary: "Make, change or remove a user."},
		{Name: "group", Args: Group{}, Quick: true, Looks: true, Summary: "Make, change or remove a group."},
		{Name: "getent", Args: Getent{}, ReadOnly: true, Looks: true, Summary: "Gather facts from a name service database."},
		{Name: "authorized_key", Collection: posix, Args: AuthorizedKey{}, Looks: true, Summary: "Add or remove the SSH keys that may log in as a user."},
		{Name: "known_hosts", Args: KnownHosts{}, Quick: true, Looks: true, Summary: "Add or remove a host's keys in a known_hosts file."},
		{Name: "sysctl", Collection: posix, Args: Sysctl{}, Quick: true, Looks: true, Summary: "Keep a kernel setting in a file, and apply it."},
		{Name: "mount", Collection: posix, Args: Mount{}, Summary: "Mount a file system, and keep its line in fstab."},
		{Name: "hostname", Args: Hostname{}, Looks: true, Summary: "Set the host's name."},
		{Name: "timezone", Collection: general, Args: Timezone{}, Looks: true, Summary: "Set the time zone."},
		{Name: "alternatives", Collection: general, Args: Alternatives{}, Quick: true, Looks: true, Summary: "Install, select or remove an alternative."},
		{Name: "iptables", Args: Iptables{}, Quick: true, Summary: "Change a rule, chain or policy of the running firewall."},
	}
	for i := range modules {
		modules[i].Plugin = "system"
	}
	return modules
}

// Presence is the state of most modules.
type Presence struct {
	State string `arg:"state" default:"present" choices:"absent,present" doc:"Whether it should be there."`
}

// Absent reports whether the thing is to be removed.
func (p Presence) Absent() bool { return p.State == "absent" }

// Systemd holds the arguments of systemd_service.
type Systemd struct {
	Name         string `arg:"name" alias:"service,unit" doc:"The unit. With no suffix, a service."`
	State        string `arg:"state" choices:"reloaded,restarted,started,stopped" doc:"restarted and reloaded always act, and start what is stopped."`
	Enabled      *bool  `arg:"enabled" doc:"Whether it starts at boot."`
	Masked       *bool  `arg:"masked" doc:"Whether systemd refuses to start it."`
	DaemonReload bool   `arg:"daemon_reload" alias:"daemon-reload" doc:"First have systemd read its unit files again."`
	DaemonReexec bool   `arg:"daemon_reexec" alias:"daemon-reexec" doc:"First have systemd execute itself again."`
	Force        bool   `arg:"force" doc:"Replace links that are in the way."`
	NoBlock      bool   `arg:"no_block" doc:"Queue the job, and don't wait for it."`
	Scope        string `arg:"scope" default:"system" choices:"system,user,global" doc:"The system's units, this user's or every user's."`
}

// Service holds the arguments of service. Under systemd it takes those of systemd_service too.
type Service struct {
	Systemd
	Use       string `arg:"use" default:"auto" doc:"systemd or sysvinit, in place of the one that is detected."`
	Arguments string `arg:"arguments" alias:"args" doc:"More words for an init script."`
	Pattern   string `arg:"pattern" doc:"For an init script with no status: text in the running service's command line."`
	Sleep     int    `arg:"sleep" doc:"Seconds between an init script's stop and start, in a restart."`
	Runlevel  string `arg:"runlevel" doc:"Belongs to OpenRC. Other managers warn of it."`
}

// Cron holds the arguments of cron.
type Cron struct {
	Name string `arg:"name,required" doc:"The comment that marks the job, or the variable's name."`
	Presence
	Job          *string `arg:"job" alias:"value" doc:"The command, or the variable's value."`
	User         string  `arg:"user" doc:"Whose crontab it is or, in a cron_file, who runs the job."`
	CronFile     Path    `arg:"cron_file" doc:"A file, relative to /etc/cron.d, in place of the user's crontab."`
	Minute       string  `arg:"minute" default:"*" doc:"The minutes at which it runs."`
	Hour         string  `arg:"hour" default:"*" doc:"The hours."`
	Day          string  `arg:"day" alias:"dom" default:"*" doc:"The days of the month."`
	Month        string  `arg:"month" default:"*" doc:"The months."`
	Weekday      string  `arg:"weekday" alias:"dow" default:"*" doc:"The days of the week."`
	SpecialTime  string  `arg:"special_time" choices:"annually,daily,hourly,monthly,reboot,weekly,yearly" doc:"A schedule by name, in place of the five fields."`
	Disabled     bool    `arg:"disabled" doc:"Keep the job as a comment."`
	Env          bool    `arg:"env" doc:"Keep a variable, not a job."`
	InsertAfter  string  `arg:"insertafter" doc:"Put a new variable after this one, not at the top."`
	InsertBefore string  `arg:"insertbefore" doc:"Put a new variable before this one."`
	Backup       bool    `arg:"backup" doc:"Keep the old crontab in a temporary file, returned as backup_file."`
}

// Rules implements Ruled.
func (Cron) Rules() Rules { return Rules{Exclusive: [][]string{{"insertafter", "insertbefore"}}} }
