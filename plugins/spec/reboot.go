package spec

func rebootModules() []Module {
	return []Module{{Name: "reboot", Plugin: AgentPlugin, Args: Reboot{}, Foreground: true, Disruptive: always, Summary: "Reboot a host, and wait until it runs tasks again."}}
}

// Reboot holds the arguments of reboot, which the controller carries out with shell tasks.
type Reboot struct {
	Msg             string   `arg:"msg" default:"Reboot initiated by Ansible" doc:"What to tell the users who are logged in."`
	PreRebootDelay  int      `arg:"pre_reboot_delay" alias:"pre_reboot_delay_sec" doc:"Seconds before the reboot, rounded down to minutes."`
	PostRebootDelay int      `arg:"post_reboot_delay" alias:"post_reboot_delay_sec" doc:"Seconds to wait after the reboot command, before looking for the host."`
	RebootTimeout   int      `arg:"reboot_timeout" alias:"reboot_timeout_sec" default:"600" doc:"Seconds to wait for a new boot, and as long again for test_command."`
	ConnectTimeout  int      `arg:"connect_timeout" alias:"connect_timeout_sec" doc:"Seconds to give each attempt to reach the host."`
	RebootCommand   string   `arg:"reboot_command" doc:"The command line to run in place of shutdown."`
	SearchPaths     []string `arg:"search_paths" default:"/sbin,/bin,/usr/sbin,/usr/bin,/usr/local/sbin" doc:"The folders to look for the command in."`
	BootTimeCommand string   `arg:"boot_time_command" doc:"A command whose output is new after each boot. By default, the boot id and the start of PID 1."`
	TestCommand     string   `arg:"test_command" default:"whoami" doc:"A command that must succeed before the host counts as ready."`
}
