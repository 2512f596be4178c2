package actions

import (
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/plugins/spec"
)

// uriAction offers the controller's files that the request is to send.
func uriAction(ctx context.Context, t *Task) (*value.Dict, error) {
	if t.Check || !t.Args.Has("src") && t.Args.Value("body_format") != "form-multipart" {
		return t.send(ctx, nil)
	}
	a, err := decodeArgs[spec.URI](t)
	if err != nil {
		return nil, err
	}
	if a.RemoteSrc {
		return t.send(ctx, nil)
	}
	argument, names := "src", []string{string(a.Src)}
	if fields, ok := a.Body.(spec.Values); ok {
		argument = "body"
		for _, field := range fields {
			names = append(names, spec.PartFile(field.Value))
		}
	}
	var sources []remote.Source
	for _, name := range names {
		if name == "" {
			continue
		}
		_, offered, err := t.offerFile(argument, name, true)
		if err != nil {
			return nil, err
		}
		sources = append(sources, offered[1])
	}
	return t.send(ctx, sources)
}
