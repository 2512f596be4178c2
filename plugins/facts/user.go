package facts

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

func envFacts(_ context.Context, h *host) (sdk.Values, error) {
	env := sdk.Values{}
	for _, entry := range h.task.Environ() {
		name, text, _ := strings.Cut(entry, "=")
		env.Set(name, text)
	}
	return sdk.NewValues("env", env), nil
}

func userFacts(ctx context.Context, h *host) (sdk.Values, error) {
	uid := strconv.Itoa(os.Getuid())
	entry := passwdEntry(h.text("/etc/passwd"), uid, h.task.Getenv("LOGNAME"))
	if entry == nil { // It may be in LDAP.
		out, _ := h.task.Output(ctx, "getent", "passwd", uid)
		entry = passwdEntry(string(out), uid, "")
	}
	if entry == nil {
		return nil, fmt.Errorf("no account has the uid %s", uid)
	}
	return sdk.NewValues("user_id", entry[0], "user_uid", number(entry[2]), "user_gid", number(entry[3]),
		"user_gecos", entry[4], "user_dir", entry[5], "user_shell", entry[6],
		"real_user_id", os.Getuid(), "effective_user_id", os.Geteuid(),
		"real_group_id", os.Getgid(), "effective_group_id", os.Getegid()), nil
}

// passwdEntry prefers, of the accounts that share a uid, the one with that name.
func passwdEntry(passwd, uid, name string) (entry []string) {
	for line := range strings.SplitSeq(passwd, "\n") {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid && (entry == nil || fields[0] == name) {
			entry = fields
		}
	}
	return entry
}
