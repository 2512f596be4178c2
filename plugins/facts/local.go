package facts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/py/pyini"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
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
	var running errgroup.Group
	running.SetLimit(8)
	for i := range local {
		running.Go(func() error {
			path := filepath.Join(string(h.args.FactPath), local[i].Key+".fact")
			fact, err := h.localFact(ctx, path)
			if err != nil {
				fact = err.Error()
				h.task.Warn("%s", fact)
			}
			local[i].Value = fact
			return nil
		})
	}
	_ = running.Wait() // None returns an error.
	return sdk.NewValues("local", local), nil
}

// localFact starts each error with the words that Ansible's has, since it becomes the fact.
func (h *host) localFact(ctx context.Context, path string) (any, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, sdk.Fail(fmt.Sprintf("Could not stat fact (%s): %s", path, sdk.Message(err)))
	}
	var data []byte
	if info.Mode()&0o100 != 0 {
		data, err = h.runFact(ctx, path)
	} else {
		data, err = fileops.ReadFile(path, maxFactFile)
	}
	if err != nil {
		return nil, err
	}
	text := string(charset.UTF8(data))
	if fact, err := spec.ParseJSON([]byte(text)); err == nil {
		return fact, nil
	}
	sections, err := parseSections(text)
	if err != nil {
		return nil, fmt.Errorf("error loading facts as ini from %s: %w", path, err)
	}
	return sections, nil
}

func (h *host) runFact(ctx context.Context, path string) ([]byte, error) {
	out, err := h.task.Output(ctx, path)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it did not end within gather_timeout")
	}
	if err != nil {
		return nil, sdk.Fail(fmt.Sprintf("Failure executing fact script (%s): %v", path, err))
	}
	return out, nil
}

// parseSections reads INI as Python does: names in lower case, values as text.
func parseSections(text string) (map[string]map[string]string, error) {
	file, line, err := pyini.Parse([]byte(text), pyini.Options{})
	if err != nil {
		return nil, fmt.Errorf("it is not JSON, and line %d is not INI: %w", line, err)
	}
	sections := map[string]map[string]string{}
	for name := range file {
		written := map[string]string{}
		for _, entry := range file.Entries(name) {
			written[entry.Key] = entry.Value
		}
		find := func(key string) (string, bool) {
			text, known := written[strings.ToLower(key)]
			return text, known
		}
		sections[name] = map[string]string{}
		for key, text := range written {
			sections[name][key], err = pyini.Interpolate(text, find)
			if err != nil && name != pyini.DefaultSection {
				return nil, fmt.Errorf("%s in [%s]: %w", key, name, err)
			}
		}
	}
	delete(sections, pyini.DefaultSection)
	return sections, nil
}
