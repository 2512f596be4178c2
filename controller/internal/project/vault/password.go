package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/charset"
)

// PromptSource is the source that asks at the terminal.
const PromptSource = "prompt"

// Reader gets passwords from where --vault-id and its like point.
type Reader struct {
	// DefaultID is the id of a source that names none.
	DefaultID string
	// Prompt asks for the password of an id.
	Prompt func(ctx context.Context, id string) ([]byte, error)
	// Stdin and Stderr are for password scripts, which may ask questions of
	// their own. The source "-" reads Stdin.
	Stdin  io.Reader
	Stderr io.Writer
}

// Read gets the password of "SOURCE" or "ID@SOURCE". A source is "prompt", a
// file, or a program that prints the password. Passwords already known may
// open a password file that is itself a vault.
func (r Reader) Read(ctx context.Context, identity string, known *Keyring) (Secret, error) {
	id, source, named := strings.Cut(identity, "@")
	if _, err := os.Stat(identity); !named || err == nil {
		id, source = "", identity
	}
	if id == "" {
		id = r.DefaultID
	}
	password, err := r.password(ctx, id, source, known)
	if err == nil && len(bytes.TrimSpace(charset.UTF8(password))) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return Secret{}, fmt.Errorf("get the vault password from %s: %w", source, err)
	}
	return Secret{id, password}, nil
}

func (r Reader) password(ctx context.Context, id, source string, known *Keyring) ([]byte, error) {
	switch source {
	case PromptSource, "prompt_ask_vault_pass":
		password, err := r.Prompt(ctx, id)
		return bytes.TrimSpace(password), err
	case "-":
		password, err := io.ReadAll(r.Stdin)
		return bytes.TrimSpace(password), err
	}
	if rest, ok := strings.CutPrefix(source, "~/"); ok {
		source = filepath.Join(os.Getenv("HOME"), rest)
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		return r.run(ctx, id, source)
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if IsEncrypted(data) {
		data, _, err = known.Decrypt(data)
	}
	return bytes.TrimSpace(data), err
}

func (r Reader) run(ctx context.Context, id, script string) ([]byte, error) {
	script, err := filepath.Abs(script)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, script)
	if strings.HasSuffix(strings.TrimSuffix(script, filepath.Ext(script)), "-client") {
		cmd.Args = append(cmd.Args, "--vault-id", id)
	}
	cmd.Stdin, cmd.Stderr = r.Stdin, r.Stderr
	out, err := cmd.Output()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return nil, fmt.Errorf("the script failed: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w; if it is a plain password file, run chmod -x on it", err)
	}
	return bytes.Trim(out, "\r\n"), nil
}
