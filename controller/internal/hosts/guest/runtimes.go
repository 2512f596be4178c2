package guest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/tunnel"
)

const nameHint = "check that the container exists; its name is ansible_host, or else the host's own"

// runtime is the command of docker, podman or buildah, for one container.
type runtime struct {
	remote.Container
	id string // Known after inspect.
}

// run returns what a subcommand prints.
func (r *runtime) run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var said strings.Builder
	cmd := exec.CommandContext(ctx, r.Program, slices.Concat(r.Args, args)...)
	cmd.Stdin = stdin
	cmd.Stderr = &said
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not leave half a copy.
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, cmp.Or(ctx.Err(), failureOf(said.String(), err))
	}
	return out, nil
}

// describe decodes the JSON that a subcommand prints about the container.
func (r *runtime) describe(ctx context.Context, into any, args ...string) error {
	out, err := r.run(ctx, nil, append(args, r.Name)...)
	if err != nil {
		return denied(nameHint, "%w", err)
	}
	if err := json.Unmarshal(out, into); err != nil {
		return fmt.Errorf("read what %s says of it: %w", r.Program, err)
	}
	return nil
}

// flags are those that `exec` and `buildah run` share.
func (r *runtime) flags(dirFlag string) []string {
	flags := []string{"--user", "0:0"}
	if r.Dir != "" {
		flags = append(flags, dirFlag, r.Dir)
	}
	return flags
}

// engine is docker or podman.
type engine struct {
	runtime
	podman bool
}

func (e *engine) inspect(ctx context.Context) (string, error) {
	var found []struct {
		ID     string
		State  struct{ Status string }
		Config struct{ User string }
	}
	if err := e.describe(ctx, &found, "container", "inspect"); err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", denied(nameHint, "%d containers have that name", len(found))
	}
	if status := found[0].State.Status; status != "running" {
		// It may be restarting, so this is worth what a refused port is.
		return "", dial.Transient(tunnel.Fail(tunnel.Refused, ""), "start it first", "it is not running, but %s", status)
	}
	e.id = found[0].ID
	return found[0].Config.User, nil
}

// put sends a tar archive, which is the one way to choose the file's owner and mode.
func (e *engine) put(ctx context.Context, path string, program *os.File) error {
	info, err := program.Stat()
	if err != nil {
		return err
	}
	var header bytes.Buffer
	err = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: filepath.Base(path), Mode: 0o755, Size: info.Size()})
	if err != nil {
		return err
	}
	const block = 512
	ending := make([]byte, -info.Size()&(block-1)+2*block)
	args := []string{"cp", "-", e.id + ":/"}
	if e.podman {
		args = slices.Insert(args, 1, "--archive=false") // Or the container's own user would get the file.
	}
	_, err = e.run(ctx, io.MultiReader(&header, program, bytes.NewReader(ending)), args...)
	return err
}

func (e *engine) execArgs(argv []string) []string {
	flags := e.flags("--workdir")
	if e.Privileged {
		flags = append(flags, "--privileged")
	}
	return slices.Concat([]string{"exec", "--interactive"}, flags, []string{e.id}, argv)
}

func (e *engine) command(argv ...string) *exec.Cmd {
	return exec.Command(e.Program, slices.Concat(e.Args, e.execArgs(argv))...)
}

func (e *engine) remove(ctx context.Context, path string) {
	_, _ = e.run(ctx, nil, e.execArgs([]string{"rm", "-f", path})...)
}

// buildah has working containers, which need not be started.
type buildah struct{ runtime }

func (b *buildah) inspect(ctx context.Context) (string, error) {
	var found struct {
		ContainerID string
		OCIv1       struct{ Config struct{ User string } }
	}
	err := b.describe(ctx, &found, "inspect", "--type", "container")
	b.id = found.ContainerID
	return found.OCIv1.Config.User, err
}

func (b *buildah) put(ctx context.Context, path string, program *os.File) error {
	source, err := filepath.EvalSymlinks(program.Name())
	if err == nil {
		_, err = b.run(ctx, nil, "copy", "--quiet", "--add-history=false", "--chmod", "755", "--chown", "0:0", b.id, source, path)
	}
	return err
}

func (b *buildah) runArgs(argv []string) []string {
	return slices.Concat([]string{"run", "--add-history=false"}, b.flags("--workingdir"), []string{"--", b.id}, argv)
}

func (b *buildah) command(argv ...string) *exec.Cmd {
	return exec.Command(b.Program, slices.Concat(b.Args, b.runArgs(argv))...)
}

func (b *buildah) remove(ctx context.Context, path string) {
	_, _ = b.run(ctx, nil, b.runArgs([]string{"rm", "-f", path})...)
}

// chroot is a folder of this machine.
type chroot struct{ remote.Container }

func (c *chroot) inspect(context.Context) (string, error) {
	if info, err := os.Stat(c.Name); err != nil || !info.IsDir() {
		return "", denied("its folder is ansible_host, or else the host's own name", "there is no such folder")
	}
	return "", nil
}

func (c *chroot) put(_ context.Context, path string, program *os.File) error {
	// No other child may start meanwhile: while one holds the file open for writing, it can't be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(filepath.Join(c.Name, path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, program)
	return errors.Join(err, file.Chmod(0o755), file.Close())
}

func (c *chroot) command(argv ...string) *exec.Cmd {
	return exec.Command(c.Program, append([]string{c.Name}, argv...)...)
}

func (c *chroot) remove(_ context.Context, path string) { _ = os.Remove(filepath.Join(c.Name, path)) }
