package net

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"path"
	"strings"
	"unicode"

	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/web"
)

// checksum is the digest that a download must have.
type checksum struct {
	newHash func() hash.Hash
	want    string
}

func findHash(algorithm string) func() hash.Hash {
	return map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
		"sha3_256": func() hash.Hash { return sha3.New256() },
		"sha3_384": func() hash.Hash { return sha3.New384() },
		"sha3_512": func() hash.Hash { return sha3.New512() },
	}[strings.ToLower(algorithm)]
}

// readChecksum returns nil if text is empty. A list of digests is fetched with the download's own settings.
func readChecksum(ctx context.Context, t *sdk.Task, text string, download webclient.Request) (*checksum, error) {
	if text == "" {
		return nil, nil
	}
	algorithm, digest, ok := strings.Cut(strings.TrimSpace(text), ":")
	if !ok {
		return nil, sdk.Fail("The checksum parameter has to be in format <algorithm>:<checksum>")
	}
	c := &checksum{newHash: findHash(algorithm)}
	if c.newHash == nil {
		return nil, fmt.Errorf("checksum: the algorithm %q is unknown; use md5, sha1, sha224, sha256, sha384, sha512, sha3_256, sha3_384 or sha3_512", algorithm)
	}
	if strings.Contains(digest, "://") {
		target, err := webclient.Parse(download.URL)
		if err != nil {
			return nil, err
		}
		download.URL = digest
		list, err := web.Get(ctx, t, download)
		if err != nil {
			return nil, err
		}
		name := path.Base(target.Path)
		digest = cmp.Or(listedDigest(string(list), name), listedDigest(string(list), path.Base(target.DecodedPath())))
		if digest == "" {
			return nil, sdk.Fail(fmt.Sprintf("Unable to find a checksum for file '%s' in '%s'", name, webclient.Redact(download.URL)))
		}
	}
	c.want = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, digest)
	if c.want == "" || strings.Trim(c.want, "0123456789abcdef") != "" {
		return nil, sdk.Fail("The checksum format is invalid")
	}
	return c, nil
}

// listedDigest reads a lone digest, the lines of sha256sum, or those of its --tag form.
func listedDigest(list, name string) string {
	list = strings.TrimPrefix(list, "\ufeff")
	if words := strings.Fields(list); len(words) == 1 {
		return words[0]
	}
	var elsewhere []string
	for line := range strings.Lines(list) {
		line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
		digest, listed, _ := strings.Cut(line, " ")
		if head, tail, tagged := strings.Cut(line, ") = "); tagged {
			_, listed, _ = strings.Cut(head, "(")
			digest = tail
		}
		if listed = path.Clean(strings.TrimLeft(listed, " *")); listed == name {
			return digest
		} else if path.Base(listed) == name {
			elsewhere = append(elsewhere, digest)
		}
	}
	if len(elsewhere) == 1 {
		return elsewhere[0]
	}
	return ""
}

func (c *checksum) matches(path string) bool {
	file, _, err := safefile.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := c.newHash()
	_, err = filetree.Copy(sum, file)
	return err == nil && hexOf(sum) == c.want
}

func hexOf(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)) }
