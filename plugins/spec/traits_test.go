package spec_test

import (
	"testing"

	"github.com/drover-project/drover/plugins/spec"
)

func TestWhichCommandsAreDisruptive(t *testing.T) {
	shell, _ := spec.Lookup("shell")
	for line, want := range map[string]bool{
		"reboot":                                    true,
		"sleep 2 && /sbin/shutdown -r now":          true,
		"nohup sh -c 'sleep 1; reboot' &":           true,
		"sudo -n systemctl --no-block stop web":     true,
		"if true; then service web restart; fi":     true,
		"/etc/init.d/web restart":                   true,
		"['systemctl', 'restart', 'web']":           true,
		"LANG=C timeout 60 systemctl restart web":   true,
		"sudo -u app systemctl --user stop web":     true,
		"su - app -c 'pm2 restart web'":             true,
		"if ! { docker compose down; }; then :; fi": true,
		"apachectl restart":                         true,
		"X=1 systemctl reboot":                      true,
		"init 6":                                    true,
		"git init":                                  false,
		"echo restart is due":                       false,
		"systemctl is-active web":                   false,
		"systemctl reload web":                      false,
		"test -f /var/run/reboot-required":          false,
		"last reboot | grep -c systemctl # stop":    false,
		"":                                          false,
	} {
		got := shell.Disruptive(func(name string) string { return map[string]string{spec.FreeFormArg: line}[name] })
		if got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
}
