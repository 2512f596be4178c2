package lookups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/passhash"
	"github.com/drover-project/drover/controller/internal/lang/pyrandom"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/sys/safefile"
)

// passwordRequest is one term of the password lookup.
type passwordRequest struct {
	path     string
	length   int
	alphabet string
	seed     Value
	scheme   *passhash.Scheme
	ident    string
}

// storedPassword is the line of a password file: "PASSWORD salt=SALT ident=IDENT".
type storedPassword struct{ password, salt, ident string }

func (s *Set) password(c *jinja.Call) ([]Value, error) {
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		request, err := readPasswordRequest(c, term)
		if err != nil {
			return nil, err
		}
		stored, err := s.settlePassword(request)
		if err != nil || request.scheme == nil {
			return []Value{stored.password}, err
		}
		hash, err := request.scheme.Hash(stored.password, passhash.Options{Salt: stored.salt, Ident: stored.ident})
		return []Value{hash}, err
	})
}

func readPasswordRequest(c *jinja.Call, term string) (passwordRequest, error) {
	o := optionsOf(c, "length", "chars", "encrypt", "ident", "seed")
	path, pairs, _ := strings.Cut(term, " ")
	if rest := o.takePairs(pairs); rest != "" {
		if path += " " + rest; !strings.HasPrefix(term, path) {
			o.fail(fmt.Errorf("%q follows the options; the path must come first", rest))
		}
	}
	r := passwordRequest{path: source.ExpandUser(path), length: o.integer("length", 20), alphabet: alphabet(o), ident: o.text("ident", "")}
	if !filepath.IsAbs(r.path) {
		r.path = filepath.Join(playbookDir(c.Renderer), r.path)
	}
	located, err := withheld.Locate(r.path)
	o.fail(cmp.Or(err, withheld.Read(located)))
	r.path = located
	if o.has("seed") {
		r.seed = o.text("seed", "")
	}
	if name := o.text("encrypt", ""); name != "" {
		scheme, err := passhash.Find(name)
		r.scheme = &scheme
		o.fail(err)
	}
	if r.length < 0 || r.length > maxMade || r.alphabet == "" {
		o.fail(fmt.Errorf("the length must be from 0 to %d, and chars must not be empty", maxMade))
	}
	return r, o.err
}

// alphabet joins the sets that the option chars names. Any other item stands for its own characters.
func alphabet(o *options) string {
	const (
		lower, upper, digits = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
		punctuation          = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
		whitespace           = " \t\n\r\v\f"
	)
	sets := map[string]string{
		"ascii_letters": lower + upper, "ascii_lowercase": lower, "ascii_uppercase": upper,
		"digits": digits, "hexdigits": digits + "abcdefABCDEF", "octdigits": digits[:8],
		"punctuation": punctuation, "whitespace": whitespace, "printable": digits + lower + upper + punctuation + whitespace,
	}
	names := o.list("chars")
	if len(names) == 0 {
		names = []string{"ascii_letters", "digits", ".,:-_"}
	}
	var all strings.Builder
	if text, _ := o.values.Value("chars").(string); strings.Contains(text, ",,") {
		all.WriteByte(',')
	}
	for _, name := range names {
		all.WriteString(cmp.Or(sets[name], name))
	}
	return strings.NewReplacer(`"`, "", "'", "").Replace(all.String())
}

// settlePassword returns the stored password, after storing what was missing.
// Whichever host or process comes first decides it for all.
func (s *Set) settlePassword(r passwordRequest) (storedPassword, error) {
	stored, changed, err := r.load()
	if err != nil || !changed || r.path == os.DevNull {
		return stored, err
	}
	if s.deps.Keep != nil {
		if err := s.deps.Keep(r.path); err != nil {
			return stored, err
		}
	}
	s.passwordWrites.Lock()
	defer s.passwordWrites.Unlock()
	if target, err := filepath.EvalSymlinks(r.path); err == nil {
		r.path = target
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o700); err != nil {
		return stored, err
	}
	unlock, err := safefile.Lock(filepath.Dir(r.path))
	if err != nil {
		return stored, err
	}
	defer unlock()
	if stored, changed, err = r.load(); err != nil || !changed {
		return stored, err
	}
	return stored, safefile.Write(r.path, []byte(stored.line()), 0o600)
}

// load reads the file and makes up what it lacks.
func (r passwordRequest) load() (stored storedPassword, changed bool, err error) {
	data, err := os.ReadFile(r.path)
	if changed = r.path == os.DevNull || errors.Is(err, fs.ErrNotExist); changed {
		random, _ := pyrandom.New(r.seed) // Text is always a sound seed.
		stored.password = random.Text(r.alphabet, r.length)
	} else if err != nil {
		return stored, false, err
	} else {
		stored = parseStoredPassword(strings.TrimRight(string(data), " \t\r\n\v\f"))
	}
	if r.scheme == nil {
		return stored, changed, nil
	}
	if r.ident != "" && stored.ident != "" && r.ident != stored.ident {
		return stored, false, fmt.Errorf("the ident %s differs from the %s that is stored in %s", r.ident, stored.ident, r.path)
	}
	before := stored
	stored.salt = cmp.Or(stored.salt, r.scheme.NewSalt(pyrandom.System()))
	stored.ident = cmp.Or(stored.ident, r.ident, r.scheme.DefaultIdent())
	return stored, changed || stored != before, nil
}

func parseStoredPassword(line string) storedPassword {
	const saltMark = " salt="
	i := strings.LastIndex(line, saltMark)
	if i < 0 {
		return storedPassword{password: line}
	}
	salt, ident, _ := strings.Cut(line[i+len(saltMark):], " ident=")
	return storedPassword{line[:i], salt, ident}
}

func (p storedPassword) line() string {
	switch {
	case p.ident != "":
		return fmt.Sprintf("%s salt=%s ident=%s\n", p.password, p.salt, p.ident)
	case p.salt != "":
		return fmt.Sprintf("%s salt=%s\n", p.password, p.salt)
	}
	return p.password + "\n"
}
