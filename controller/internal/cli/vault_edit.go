package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/shlex"
)

func (v *vaultTool) create(ctx context.Context, paths []string) error {
	path := paths[0]
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists; change it with `drover vault edit`, or encrypt it with `drover vault encrypt`", path)
	}
	secret, err := v.sealer(ctx, v.identities(v.cfg))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	plain, err := v.runEditor(ctx, path, nil)
	if err != nil {
		return err
	}
	return v.saveEdit(path, plain, secret, writePrivate)
}

func (v *vaultTool) edit(ctx context.Context, paths []string) error {
	keyring, err := v.keyring(ctx)
	for _, path := range paths {
		if err == nil {
			err = diag.At(diag.Pos{File: path}, v.editFile(ctx, path, keyring))
		}
	}
	return err
}

func (v *vaultTool) editFile(ctx context.Context, path string, keyring *vault.Keyring) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	before, secret, err := keyring.Decrypt(data)
	if err == nil && v.encryptID != "" {
		secret, err = chooseSecret(keyring, v.encryptID)
	}
	if err != nil {
		return err
	}
	after, err := v.runEditor(ctx, path, before)
	if err != nil || bytes.Equal(before, after) && v.encryptID == "" {
		return err
	}
	return v.saveEdit(path, after, secret, writeKeepingMode)
}

// saveEdit prints the vault if it can't write it, so that the typing is not lost.
func (v *vaultTool) saveEdit(path string, plain []byte, secret vault.Secret, write func(string, []byte) error) error {
	sealed, err := v.seal(plain, secret)
	if err != nil {
		return err
	}
	if err := write(path, sealed); err != nil {
		fmt.Fprint(stdout, string(sealed))
		return &diag.Error{Err: err, Hint: "your edit is printed above, encrypted; save that text in the file"}
	}
	return nil
}

// runEditor keeps the text in a private folder, which also takes the editor's
// swap and backup files with it.
func (v *vaultTool) runEditor(ctx context.Context, path string, text []byte) ([]byte, error) {
	editor, err := shlex.Split(v.cfg.Editor)
	if err != nil || len(editor) == 0 {
		return nil, fmt.Errorf("the editor %q is no command; set EDITOR", v.cfg.Editor)
	}
	// Ctrl-C is the editor's to handle, and no signal may leave the text behind.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(interrupts)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := os.MkdirTemp("", "drover-vault-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	scratch := filepath.Join(dir, filepath.Base(path))
	if err := os.WriteFile(scratch, text, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, editor[0], append(editor[1:], scratch)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("the editor %s failed, so nothing was saved: %w", editor[0], err)
	}
	return os.ReadFile(scratch)
}
