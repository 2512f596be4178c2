package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

func tempDir(t *sdk.Task) string {
	return cmp.Or(t.Getenv("TMPDIR"), t.Getenv("TEMP"), t.Getenv("TMP"), "/tmp")
}

func runTempfile(ctx context.Context, t *sdk.Task, a spec.Tempfile) (sdk.Result, error) {
	name := a.Prefix + strings.ToLower(rand.Text()[:8]) + a.Suffix
	path, err := filepath.Abs(filepath.Join(cmp.Or(string(a.Path), tempDir(t)), name))
	if err != nil {
		return sdk.Result{}, err
	}
	if a.State == "directory" {
		err = os.Mkdir(path, 0o700)
	} else {
		var file *os.File
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = file.Close()
		}
	}
	if err != nil {
		return sdk.Result{}, err
	}
	return sdk.Result{Changed: true, Values: append(sdk.NewValues("path", path), fileops.Describe(ctx, t, path)...)}, nil
}
