package filetree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// minResumed is the smallest file of which a part is worth keeping.
const minResumed = 1 << 20

// Part says how many of a file's first bytes the receiver has from an earlier try.
type Part struct {
	Path []byte
	Size int64
}

// Survey is what a receiver tells its sender before a copy.
type Survey struct {
	// Alike says that some file is passed over, as it seems to be there already.
	Alike bool
	// Wanted counts the bytes of the files that are needed, and Kept those of them that are in Parts.
	Wanted, Kept int64
	Parts        []Part
}

// Survey looks for the parts that a copy has left.
func (m *Mirror) Survey() Survey {
	var survey Survey
	for _, s := range m.steps {
		if !s.needsContent() {
			survey.Alike = survey.Alike || s.Kind == File
			continue
		}
		survey.Wanted += s.Size
		if s.Size < minResumed {
			continue
		}
		if size := safefile.PartSize(s.dest); size > 0 && size <= s.Size {
			survey.Parts = append(survey.Parts, Part{Path: []byte(s.Path), Size: size})
			survey.Kept += size
		}
	}
	return survey
}

// MarkParts sets Skip for those of files that the options have a part of.
func (o *Options) MarkParts(files []*Entry) {
	sizes := make(map[string]int64, len(o.Parts))
	for _, part := range o.Parts {
		sizes[string(part.Path)] = part.Size
	}
	for _, e := range files {
		e.Skip = min(max(sizes[e.Path], 0), e.Size)
	}
}

// stage starts a file's content, or goes on with its part.
func (m *Mirror) stage(ctx context.Context, s *step) (*safefile.Staged, error) {
	if m.options.Copying && s.Size >= minResumed {
		return safefile.StagePart(ctx, s.dest, s.Skip)
	}
	if m.options.Copying {
		safefile.DropPart(s.dest)
	}
	return safefile.Stage(s.dest)
}

// abandon keeps a part for the next try, unless it has turned out to be of other content.
func abandon(staged *safefile.Staged, why error) {
	if errors.Is(why, ErrChanged) {
		staged.Discard()
	}
	staged.Close()
}

// copyTarget is the file that cp would write to: it follows a link, and never replaces a device.
func copyTarget(dest string) (string, error) {
	info, err := os.Stat(dest)
	if err != nil {
		return dest, nil //nolint:nilerr // There is nothing to follow.
	}
	// A standard stream may lead to a file, which its writer would lose.
	if !info.Mode().IsRegular() || strings.HasPrefix(dest, "/dev/std") || strings.HasPrefix(dest, "/dev/fd/") {
		return "", fmt.Errorf("the destination %s is not a regular file; to stream into it, use drover shell HOST cat", dest)
	}
	return safefile.RealPath(dest)
}
