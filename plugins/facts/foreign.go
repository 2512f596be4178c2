package facts

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// facterFacts are Puppet's. Its own facts need Puppet, so a lone facter is asked again without them.
func facterFacts(ctx context.Context, h *host) (sdk.Values, error) {
	for _, name := range []string{"cfacter", "facter", "/opt/puppetlabs/bin/cfacter", "/opt/puppetlabs/bin/facter"} {
		program, err := h.task.LookPath(name)
		if err != nil || !tree("").exists(program) {
			continue
		}
		if facts, err := h.factsFrom(ctx, program, "--puppet", "--json"); err == nil {
			return facts, nil
		}
		return h.factsFrom(ctx, program, "--json")
	}
	return nil, nil
}

// ohaiFacts are Chef's.
func ohaiFacts(ctx context.Context, h *host) (sdk.Values, error) {
	program, err := h.task.LookPath("ohai")
	if err != nil {
		return nil, nil //nolint:nilerr // It is not installed.
	}
	return h.factsFrom(ctx, program)
}

func (h *host) factsFrom(ctx context.Context, argv ...string) (sdk.Values, error) {
	out, err := h.task.Output(ctx, argv...)
	if err != nil {
		return nil, err
	}
	facts, err := spec.ParseValues(out)
	if err != nil {
		return nil, fmt.Errorf("%s printed no JSON object: %w", argv[0], err)
	}
	return facts, nil
}
