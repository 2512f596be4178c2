//go:build linux

package bootroot

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// basePackages has no Python and no SSH: Drover must work without them.
const basePackages = "systemd,systemd-sysv,dbus,procps,iproute2"

// Suite is the Debian release of the roots: bookworm, unless DROVER_TEST_DEBIAN names another.
func Suite() string { return cmp.Or(os.Getenv("DROVER_TEST_DEBIAN"), "bookworm") }

//go:embed layer.sh
var layerScript string

// layers returns the lower folders of an overlay with those packages, building what the cache lacks.
func layers(options Options) (string, error) {
	base, err := cached("base", Suite()+basePackages, func(dir string) *exec.Cmd {
		return exec.Command("unshare", "--mount", "--pid", "--fork", "--kill-child",
			"debootstrap", "--variant=minbase", "--include="+basePackages, Suite(), filepath.Join(dir, "tree"))
	})
	if err != nil {
		return "", err
	}
	install, offer := strings.Join(options.Packages, " "), strings.Join(options.Repository, " ")
	layer, err := cached("layer", strings.Join([]string{base, layerScript, install, offer}, "\n"), func(dir string) *exec.Cmd {
		return exec.Command("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", layerScript, "layer.sh", base, dir, install, offer)
	})
	return layer + ":" + base, err
}

// cached returns the tree that build leaves in its folder. Test processes that run at once share one build.
func cached(kind, recipe string, build func(dir string) *exec.Cmd) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(recipe))
	entry := filepath.Join(cache, "drover-bootroot", fmt.Sprintf("%s-%x", kind, digest[:8]))
	if err := os.MkdirAll(entry, 0o700); err != nil {
		return "", err
	}
	unlock, err := safefile.Lock(entry)
	if err != nil {
		return "", err
	}
	defer unlock()
	tree, scratch := filepath.Join(entry, "tree"), filepath.Join(entry, "scratch")
	if _, err := os.Stat(tree); err == nil {
		return tree, nil
	}
	if err := os.RemoveAll(scratch); err != nil {
		return "", err
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return "", err
	}
	if out, err := build(scratch).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the %s in %s: %w\n%s", kind, scratch, err, out[max(0, len(out)-4000):])
	}
	if err := os.Rename(filepath.Join(scratch, "tree"), tree); err != nil {
		return "", err
	}
	return tree, os.RemoveAll(scratch)
}
