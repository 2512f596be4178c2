package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const standardStream = "-"

// convert changes files, or standard input. It writes nothing until all have
// been converted, so that one wrong password leaves no set half done.
func (v *vaultTool) convert(paths []string, write func(string, []byte) error, change func([]byte) ([]byte, error)) error {
	if len(paths) == 0 {
		paths = []string{standardStream}
	}
	if len(paths) > 1 && v.output != "" && v.output != standardStream {
		return exitWith(exitUsage, errors.New("--output takes the result of one file only"))
	}
	results := make([][]byte, len(paths))
	for i, path := range paths {
		data, err := readInput(path)
		if err != nil {
			return err
		}
		if results[i], err = change(data); err != nil {
			return diag.At(diag.Pos{File: path}, err)
		}
	}
	for i, path := range paths {
		if err := write(cmp.Or(v.output, path), results[i]); err != nil {
			return err
		}
	}
	return nil
}

func readInput(path string) ([]byte, error) {
	if path != standardStream {
		return os.ReadFile(path)
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		fmt.Fprintln(os.Stderr, "Reading standard input; Ctrl-D ends it.")
	}
	return io.ReadAll(os.Stdin)
}

func writePrivate(path string, data []byte) error {
	return replaceFile(path, data, func(meta safefile.Meta) safefile.Meta {
		meta.Perm = 0o600
		return meta
	})
}

func writeKeepingMode(path string, data []byte) error {
	return replaceFile(path, data, func(meta safefile.Meta) safefile.Meta { return meta })
}

// replaceFile leaves the old content or the new, never a part. It follows links.
func replaceFile(path string, data []byte, adjust func(safefile.Meta) safefile.Meta) error {
	if path == standardStream {
		_, err := os.Stdout.Write(data)
		return err
	}
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() { // Such as /dev/stdout.
		return os.WriteFile(path, data, 0o600)
	}
	if path, err = safefile.RealPath(path); err != nil {
		return err
	}
	staged, err := safefile.Stage(path)
	if err != nil {
		return err
	}
	defer staged.Close()
	if _, err := staged.Write(data); err != nil {
		return err
	}
	if err := staged.SetMeta(old, adjust); err != nil {
		return err
	}
	return staged.Commit()
}
