package bridge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/plugins/spec"
)

// payload is a module as hosts get it.
type payload struct {
	spec.Payload
	Data []byte
	// shebang is the words of the module's #! line.
	shebang []string
	binary  bool
}

func (p *payload) source() remote.Source {
	return remote.Source{Size: int64(len(p.Data)), Open: func() (io.ReadSeekCloser, error) { return unclosed{bytes.NewReader(p.Data)}, nil }}
}

type unclosed struct{ io.ReadSeeker }

func (unclosed) Close() error { return nil }

var usesModuleUtils = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:from|import) +(?:ansible\.|ansible_collections\.\w+\.\w+\.plugins\.|\.\.+)module_utils|<<INCLUDE_ANSIBLE_MODULE_COMMON>>`)
})

func (b *Bridge) pack(ctx context.Context, module *content.Plugin) (*payload, error) {
	code, err := os.ReadFile(module.Path)
	if err != nil {
		return nil, err
	}
	p := &payload{Data: code, binary: bytes.IndexByte(code[:min(len(code), 1024)], 0) >= 0}
	switch {
	case p.binary:
		p.Style = spec.StyleJSON
	case usesModuleUtils().Match(code):
		if p, err = b.packPython(ctx, module, code); err != nil {
			return nil, err
		}
	case bytes.Contains(code, []byte(spec.EmbeddedArgs)):
		p.Style = spec.StyleEmbedded
	case bytes.Contains(code, []byte("WANT_JSON")):
		p.Style = spec.StyleJSON
	default:
		p.Style = spec.StyleKeyValue
	}
	first, _, _ := bytes.Cut(bytes.TrimPrefix(code, []byte("\ufeff")), []byte("\n"))
	if line, ok := bytes.CutPrefix(first, []byte("#!")); ok && !p.binary {
		p.shebang = strings.Fields(string(line))
	}
	if len(p.shebang) == 0 && p.Style == spec.StylePython {
		p.shebang = []string{"/usr/bin/python"}
	} else if len(p.shebang) == 0 && !p.binary {
		return nil, fmt.Errorf("%s has no #! line to name its interpreter", module.Path)
	}
	p.Hash = digest(p.Data)
	return p, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// packPython has ansible-core put a module and the module_utils that it imports into a zip.
func (b *Bridge) packPython(ctx context.Context, module *content.Plugin, code []byte) (*payload, error) {
	core, err := b.core()
	if err != nil {
		return nil, err
	}
	cache := b.cacheFor(core, module, code)
	if p := cache.load(); p != nil {
		return p, nil
	}
	answer, err := b.callInTurn(ctx, b.computing, &call{request: value.DictOf("op", "pack", "name", module.Name, "path", module.Path)})
	if err != nil {
		return nil, err
	}
	packed, _ := answer.(*value.Dict)
	p := &payload{Payload: spec.Payload{Style: spec.StylePython, Main: value.Str(packed.Value("main")), Profile: value.Str(packed.Value("profile"))}}
	if p.Data, err = base64.StdEncoding.DecodeString(value.Str(packed.Value("zip"))); err != nil {
		return nil, err
	}
	p.Origins = map[string]string{strings.ReplaceAll(p.Main, ".", "/") + ".py": module.Path}
	files, _ := value.Sequence(packed.Value("files"))
	for _, file := range files {
		if origin := b.origin(value.Str(file)); origin != "" {
			p.Origins[value.Str(file)] = origin
		}
	}
	cache.save(p)
	return p, nil
}

// origin finds a file of a payload among the user's module_utils or in a collection.
func (b *Bridge) origin(file string) string {
	var dirs []string
	rest, own := strings.CutPrefix(file, "ansible/module_utils/")
	if own {
		dirs = b.Content.Dirs(content.ModuleUtils)
	} else if parts := strings.SplitN(file, "/", 4); len(parts) == 4 && parts[0] == "ansible_collections" {
		if collection, err := b.Content.Collection(parts[1] + "." + parts[2]); err == nil {
			dirs, rest = []string{collection.Dir}, parts[3]
		}
	}
	for _, dir := range dirs {
		if _, err := os.Stat(dir + "/" + rest); err == nil {
			return dir + "/" + rest
		}
	}
	return ""
}
