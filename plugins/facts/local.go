package facts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/py/pyini"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const maxFactFile = 16 << 20

// localFacts reads the *.fact files side by side. One that fails holds its error instead.
func localFacts(ctx context.Context, h *host) (sdk.Values, error) {
	local := sdk.Values{}
	for _, file := range tree("").list(string(h.args.FactPath)) {
		if name, ok := strings.CutSuffix(file, ".fact"); ok && file[0] != '.' {
			local = append(local, spec.Pair{Key: name})
		}
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, 8)
	for i := range local {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			path := filepath.Join(string(h.args.FactPath), local[i].Key+".fact")
			var err error
			if local[i].Value, err = h.localFact(ctx, path); err != nil {
				local[i].Value = fmt.Sprintf("error loading facts from %s: %v", path, err)
				if failed, ran := errors.AsType[*scriptError](err); ran {
					local[i].Value = fmt.Sprintf("Failure executing fact script (%s): %v", path, failed.error)
				}
				h.task.Warn("%s", local[i].Value)
			}
		})
	}
	running.Wait()
	return sdk.NewValues("local", local), nil
}

// scriptError is the failure of a fact's program, as against one to read what it printed.
type scriptError struct{ error }

func (h *host) localFact(ctx context.Context, path string) (any, error) {
	data, err := h.factContent(ctx, path)
	if err != nil {
		return nil, err
	}
	text := string(charset.UTF8(data))
	if fact, err := spec.ParseJSON([]byte(text)); err == nil {
		return fact, nil
	}
	return parseSections(text)
}

func (h *host) factContent(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o100 != 0 {
		out, err := h.task.Output(ctx, path)
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("it did not end within gather_timeout")
		}
		if err != nil {
			return nil, &scriptError{err}
		}
		return out, nil
	}
	f, info, err := safefile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxFactFile {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFactFile>>20)
	}
	return io.ReadAll(f)
}

// parseSections reads INI as Python does: names in lower case, values as text.
func parseSections(text string) (map[string]map[string]string, error) {
	file, line, err := pyini.Parse([]byte(text), pyini.Options{})
	if err != nil {
		return nil, fmt.Errorf("it is not JSON, and line %d is not INI: %w", line, err)
	}
	sections := map[string]map[string]string{}
	for name := range file {
		sections[name] = map[string]string{}
		for _, entry := range file.Entries(name) {
			sections[name][entry.Key] = entry.Value
		}
	}
	delete(sections, pyini.DefaultSection)
	return sections, nil
}
