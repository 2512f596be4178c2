package engine

import (
	"github.com/drover-project/drover/controller/internal/jinja"
)

func (e *Engine) newEnv() *jinja.Env {
	return jinja.NewEnv(jinja.Plugins{})
}

func (e *Engine) openFactCache() error { return nil }
