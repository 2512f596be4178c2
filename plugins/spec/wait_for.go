package spec

// WaitFor holds the arguments of wait_for.
type WaitFor struct {
	Host        string  `arg:"host" default:"127.0.0.1" doc:"The host whose port is meant."`
	Port        *int    `arg:"port" doc:"The TCP port to wait for."`
	Path        *Path   `arg:"path" doc:"The file to wait for."`
	State       string  `arg:"state" default:"started" choices:"absent,drained,present,started,stopped" doc:"Wait until it is there, until it is gone, or until the port has no connections."`
	SearchRegex *string `arg:"search_regex" doc:"Wait for this in the file, or in what the port sends."`
	Msg         string  `arg:"msg" doc:"The message if time runs out."`

	Timeout        int `arg:"timeout" default:"300" doc:"Seconds to wait at most. With no port or path, just wait that long."`
	Delay          int `arg:"delay" doc:"Seconds to wait before the first look."`
	Sleep          int `arg:"sleep" default:"1" doc:"Seconds between looks."`
	ConnectTimeout int `arg:"connect_timeout" default:"5" doc:"Seconds that one attempt to connect may take."`

	ActiveConnectionStates []string `arg:"active_connection_states" default:"ESTABLISHED,FIN_WAIT1,FIN_WAIT2,SYN_RECV,SYN_SENT,TIME_WAIT" doc:"The TCP states that count as a connection, for drained."`
	ExcludeHosts           []string `arg:"exclude_hosts" doc:"Hosts whose connections don't count, for drained."`
}
