package sshargs

import "testing"

func TestForwardAgent(t *testing.T) {
	for arguments, want := range map[string]string{
		"-C -o ControlMaster=auto":                  "",
		"-o ForwardAgent=yes":                       "yes",
		`-o "forwardagent true"`:                    "yes",
		"-oForwardAgent=no -o ForwardAgent=yes":     "",
		"-CA":                                       "yes",
		"-o ForwardAgent=yes -a":                    "",
		"-o ForwardAgent=/run/keys":                 "/run/keys",
		"-o ProxyCommand='ssh -A -W %h:%p bastion'": "",
		"-i /keys/A":                                "",
	} {
		if got := ForwardAgent(arguments); got != want {
			t.Errorf("%s gives %q, want %q", arguments, got, want)
		}
	}
}
