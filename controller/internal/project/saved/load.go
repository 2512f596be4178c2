package saved

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
)

// IsFile says whether a path is a file of saved jobs. A playbook may have the same name, but is a list.
func IsFile(path string) bool {
	if filepath.Base(path) != FileName {
		return false
	}
	text, err := read(path)
	root, _ := parseDocument(text) // Load tells of its faults.
	return err == nil && (root == nil || root.Kind != yaml.SequenceNode)
}

func read(path string) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, MaxFileSize+1))
}

// Load reads the file at path, and checks that the files which it names are there. It also gives the text.
func Load(path string) (*File, []byte, error) {
	text, err := read(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := Parse(text, path)
	if err != nil {
		return nil, nil, err
	}
	var faults []error
	for _, job := range file.Jobs {
		for _, named := range job.paths {
			faults = append(faults, named.check(filepath.Dir(path)))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, err
	}
	return file, text, nil
}

func (n namedPath) check(root string) error {
	path := filepath.Join(root, n.path)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // Only for the hint.
	var beside []string
	for _, entry := range entries {
		beside = append(beside, filepath.Join(filepath.Dir(n.path), entry.Name()))
	}
	return diag.Errorf(n.pos, "the repository has no %s", n.path).WithHint("%s", diag.DidYouMean(n.path, beside))
}
