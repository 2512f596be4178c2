package system

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // OpenSSH's format for hashed names has no other digest.
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

const hashedHost = "|1|"

// hostKey is a line of known_hosts.
type hostKey struct {
	publicKey
	marker, hosts string
}

func parseHostKey(line string) hostKey {
	key, _ := parsePublicKey(line)
	if marker, hosts, marked := strings.Cut(key.before, " "); marked {
		return hostKey{key, marker, hosts}
	}
	return hostKey{key, "", key.before}
}

func hashHost(host string, salt []byte) string {
	digest := hmac.New(sha1.New, salt)
	digest.Write([]byte(host))
	return hashedHost + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(digest.Sum(nil))
}

func (k hostKey) isHashed() bool { return strings.HasPrefix(k.hosts, hashedHost) }

// names reports whether the line is for this very host. One with a pattern serves other hosts too, and is not replaced.
func (k hostKey) names(host string) bool {
	if !k.isHashed() {
		return slices.Contains(strings.Split(strings.ToLower(k.hosts), ","), host)
	}
	salt, err := base64.StdEncoding.DecodeString(strings.Split(k.hosts, "|")[2])
	return err == nil && hashHost(host, salt) == k.hosts
}

func (k hostKey) covers(host string) bool {
	covered := k.names(host)
	for pattern := range strings.SplitSeq(strings.ToLower(k.hosts), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !pyglob.Match(strings.ReplaceAll(pattern, "[", "[[]"), host) {
			continue
		}
		if negated {
			return false
		}
		covered = true
	}
	return covered
}

func (k hostKey) String() string {
	return strings.TrimSpace(strings.Join([]string{k.marker, k.hosts, k.kind, k.blob, k.comment}, " "))
}

func planKnownHosts(ctx context.Context, t *sdk.Task, a spec.KnownHosts) (sdk.Plan, error) {
	host := strings.ToLower(a.Name)
	keys, err := wantedHostKeys(host, a)
	if err != nil {
		return sdk.Plan{}, err
	}
	file, err := readTable(ctx, t, string(a.Path), false)
	if err != nil {
		return sdk.Plan{}, err
	}
	lines := withHostKeys(file.lines, host, keys, a.Absent())
	changes, err := file.changesTo(ctx, lines, fileops.Write{})
	diff := sdk.Diff{Before: joinLines(file.lines), After: joinLines(lines), BeforeHeader: file.Path, AfterHeader: file.Path}
	if !file.Exists() {
		diff.BeforeHeader = os.DevNull
	}
	if t.CheckMode() {
		return sdk.Plan{Changes: changes, Values: sdk.NewValues("diff", diff)}, err
	}
	return sdk.Plan{
		Changes: changes, After: fileops.Describing(t, file.Path),
		Values: sdk.NewValues("name", a.Name, "key", a.Key, "path", a.Path, "state", a.State, "hash_host", a.HashHost, "diff", diff),
	}, err
}

func wantedHostKeys(host string, a spec.KnownHosts) (keys []hostKey, err error) {
	if a.Key == nil || *a.Key == "" && a.Absent() {
		return nil, nil
	}
	for _, line := range slices.DeleteFunc(splitLines(*a.Key), isRemark) {
		key := parseHostKey(line)
		switch {
		case key.blob == "":
			return nil, fmt.Errorf("each line of key must be \"HOST TYPE KEY\", as ssh-keyscan prints it, with %s as its host", host)
		case strings.Contains(host, ","):
			return nil, sdk.Fail("name takes one host, with no commas; loop over them")
		case !key.covers(host):
			return nil, sdk.Fail("name does not match the host at the start of key")
		}
		if a.HashHost {
			salt := make([]byte, sha1.Size)
			_, _ = rand.Read(salt) // It never fails.
			key.hosts = hashHost(host, salt)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, fmt.Errorf("key holds no key for %s", host)
	}
	return keys, nil
}

// withHostKeys adds keys in place of the host's others of their types, or removes them. No keys means all of the host's.
func withHostKeys(lines []string, host string, keys []hostKey, remove bool) (edited []string) {
	present := make([]bool, len(keys))
	for _, line := range lines {
		old := parseHostKey(line)
		// A host that is to be forgotten would stay trusted through a pattern, so that goes too, as with ssh-keygen -R.
		ours := old.blob != "" && (old.names(host) || keys == nil && old.covers(host))
		same := slices.IndexFunc(keys, func(k hostKey) bool {
			return k.marker == old.marker && k.blob == old.blob && (k.hosts == old.hosts || ours && (remove || k.isHashed() && old.isHashed()))
		})
		// A host may have many authorities and revoked keys, so only its own keys replace each other.
		outdated := ours && old.marker == "" && (keys == nil || !remove && slices.ContainsFunc(keys, func(k hostKey) bool { return k.marker == "" && k.kind == old.kind }))
		if same >= 0 {
			present[same] = true
		}
		if same >= 0 && !remove || same < 0 && !outdated {
			edited = append(edited, line)
		}
	}
	for i, key := range keys {
		if !remove && !present[i] {
			edited = append(edited, key.String())
		}
	}
	return edited
}
