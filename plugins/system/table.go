package system

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
)

// table is a file with one entry a line. A missing one is empty.
type table struct {
	*fileops.File
	lines []string
}

func readTable(ctx context.Context, t *sdk.Task, path string, follow bool) (table, error) {
	file, err := fileops.InspectToEdit(ctx, t, path, follow)
	if err != nil {
		return table{}, err
	}
	content, err := file.Read()
	return table{file, splitLines(string(content))}, err
}

// changesTo returns nothing if the table has these lines already, however they end.
func (f table) changesTo(ctx context.Context, lines []string, w fileops.Write) ([]sdk.Change, error) {
	if slices.Equal(lines, f.lines) {
		return nil, nil
	}
	return f.ChangesTo(ctx, []byte(joinLines(lines)), w)
}

func splitLines(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// isRemark reports whether a line is blank or a comment.
func isRemark(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func writeText(ctx context.Context, file *fileops.File, text string, w fileops.Write) error {
	return file.Replace(ctx, w, func(to io.Writer) error {
		_, err := io.WriteString(to, text)
		return err
	})
}
