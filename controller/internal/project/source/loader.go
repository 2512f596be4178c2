// Package source finds, reads, decrypts and caches the user's files.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
)

// MaxSize is the largest file that is read whole.
const MaxSize = 256 << 20

// Options set up a Loader. Each may be left out.
type Options struct {
	Config  *config.Config
	Keyring *vault.Keyring
	// Warn hears of duplicate keys, from any goroutine.
	Warn func(error)
	View View
}

// Loader reads the user's files. It is safe for concurrent use. A file is
// decrypted and parsed once, and again only if it changes during the run.
type Loader struct {
	options Options
	parser  yaml.Parser
	secrets secret.Set
	// combined maps the list that a vars file holds to its mappings as one, which each host may ask for.
	combined sync.Map

	mu    sync.Mutex
	files map[string]*file
}

type file struct {
	info    fs.FileInfo
	content func() ([]byte, error)
	whole   func() ([]byte, error) // The content, for use as text.
	parsed  func() (value.Value, error)
	// encrypted is known once content has been called.
	encrypted bool
}

// NewLoader makes a Loader.
func NewLoader(options Options) *Loader {
	if options.Config == nil {
		options.Config = config.Default()
	}
	l := &Loader{options: options, files: map[string]*file{}}
	l.parser = yaml.Parser{Decrypt: l.decryptValue, Duplicate: l.duplicate}
	return l
}

// View is how the Loader looks at files.
func (l *Loader) View() View { return l.options.View }

// Keyring holds the vault passwords, and may be nil.
func (l *Loader) Keyring() *vault.Keyring { return l.options.Keyring }

// Parser parses the user's text that is in no file, such as --extra-vars, with
// this Loader's vault passwords.
func (l *Loader) Parser() yaml.Parser { return l.parser }

// Bytes returns a file's content, decrypted if it is a vault. The caller must
// not change it. For a missing file, the error is fs.ErrNotExist.
func (l *Loader) Bytes(path string) ([]byte, error) {
	f, err := l.open(path)
	if err != nil {
		return nil, err
	}
	return f.whole()
}

// Source is Bytes for a caller that parses the file, and makes secret only the values that it finds in a vault.
func (l *Loader) Source(path string) ([]byte, error) {
	f, err := l.open(path)
	if err != nil {
		return nil, err
	}
	return f.content()
}

// IsVault reports whether a file can be read, and is encrypted as a whole.
func (l *Loader) IsVault(path string) bool {
	f, err := l.open(path)
	if err == nil {
		_, err = f.content()
	}
	return err == nil && f.encrypted
}

// Text is Bytes as a string.
func (l *Loader) Text(path string) (string, error) {
	data, err := l.Bytes(path)
	return string(data), err
}

// YAML returns what a YAML or JSON file holds, frozen and with its templates.
func (l *Loader) YAML(path string) (value.Value, error) {
	f, err := l.open(path)
	if err != nil {
		return nil, err
	}
	return f.parsed()
}

// Decrypt opens a vault with the run's passwords.
func (l *Loader) Decrypt(data []byte) ([]byte, error) {
	plain, _, err := l.options.Keyring.Decrypt(data)
	if errors.Is(err, vault.ErrNoPassword) {
		return nil, &diag.Error{Err: err, Hint: "add --ask-vault-pass, --vault-password-file FILE or --vault-id ID@FILE"}
	}
	return plain, err
}

// Secrets is the run's secrets. The Loader adds all that it decrypts.
func (l *Loader) Secrets() *secret.Set { return &l.secrets }

func (l *Loader) open(path string) (*file, error) {
	path, err := l.View().locate(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, l.readError(path, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.files[path]
	if f == nil || changed(f.info, info) {
		f = l.newFile(path, info)
		l.files[path] = f
	}
	return f, nil
}

// changed is false for a pipe, which can be read only once.
func changed(before, now fs.FileInfo) bool {
	return !os.SameFile(before, now) || now.Mode().IsRegular() && (before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime()))
}

func (l *Loader) newFile(path string, info fs.FileInfo) *file {
	f := &file{info: info}
	f.content = sync.OnceValues(func() ([]byte, error) {
		data, err := readFile(path, info.Size())
		if err != nil {
			return nil, l.readError(path, err)
		}
		if f.encrypted = vault.IsEncrypted(data); f.encrypted {
			l.secrets.AddFile(path)
			data, err = l.Decrypt(data)
		}
		return data, diag.At(diag.Pos{File: path}, err)
	})
	f.whole = sync.OnceValues(func() ([]byte, error) {
		data, err := f.content()
		if f.encrypted {
			l.KeepSecret(string(data))
		}
		return data, err
	})
	f.parsed = sync.OnceValues(func() (value.Value, error) {
		data, err := f.content()
		if err != nil {
			return nil, err
		}
		if f.encrypted {
			return l.parseVault(charset.UTF8(data), path)
		}
		v, err := l.parser.Parse(charset.UTF8(data), path)
		if variables, ok := v.(*value.Dict); ok {
			l.secrets.AddPasswords(variables)
		}
		return v, err
	})
	return f
}

func readFile(path string, size int64) ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	if size > MaxSize {
		return nil, tooLarge
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(f, MaxSize+1)); err != nil {
		return nil, err
	}
	if content.Len() > MaxSize {
		return nil, tooLarge
	}
	return content.Bytes(), nil
}

func (l *Loader) readError(path string, err error) error {
	if refusal := l.View().Refusal(path); refusal != nil {
		return refusal
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("can't read %s: %w", filepath.Clean(path), err)
}

func (l *Loader) duplicate(e *diag.Error) error {
	switch policy := l.options.Config.DuplicateDictKey; {
	case policy == "error":
		return e.WithHint("remove one of the two")
	case policy == "warn" && l.options.Warn != nil:
		l.options.Warn(diag.Errorf(e.Pos, "%w; the last value is used", e.Err))
	}
	return nil
}
