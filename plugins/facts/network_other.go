//go:build !linux

package facts

import (
	"context"
	"errors"

	"github.com/drover-project/drover/plugins/sdk"
)

func networkFacts(context.Context, *host) (sdk.Values, error) {
	return nil, errors.New("they are gathered only on Linux")
}
