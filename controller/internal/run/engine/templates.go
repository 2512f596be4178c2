package engine

import (
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// newEnv gives templates their filters, tests and lookups.
func (e *Engine) newEnv(ctx context.Context) *jinja.Env {
	plugins := lookups.New(lookups.Deps{
		Files: e.deps.Files, Config: e.deps.Config, Keep: e.deps.Keep, Original: e.python.OriginalLookup,
		MatchHosts: func(patterns ...string) ([]string, error) {
			hosts, err := e.deps.Inventory.MatchAny(patterns...)
			return inventory.Names(hosts), err
		},
	}).Plugins()
	plugins = e.python.Extend(ctx, plugins)
	plugins.Lookup = e.asData(plugins.Lookup)
	env := jinja.NewEnv(plugins)
	env.AllowBrokenConditionals, env.Extensions = e.deps.Config.AllowBrokenConditionals, e.deps.Config.Jinja2Extensions
	env.ReadFile, env.Warn = e.deps.Files.Bytes, e.events.Warn
	env.HideDeprecations = !e.deps.Config.DeprecationWarnings
	env.Secrets = e.events.Secrets()
	return env
}

// asData keeps what lookups return from being taken for the user's own text.
// Those that only rearrange their terms bring nothing in.
func (e *Engine) asData(find func(string) (jinja.Lookup, bool)) func(string) (jinja.Lookup, bool) {
	return func(name string) (jinja.Lookup, bool) {
		lookup, ok := find(name)
		switch name {
		case "dict", "indexed_items", "items", "list", "nested", "subelements", "together":
			lookup.Rearranges = true
			return lookup, ok
		}
		run := lookup.Func
		lookup.Func = func(c *jinja.Call) ([]jinja.Value, error) {
			done, err := vars.ReadOutside(c.Renderer.Context())
			if err != nil {
				return nil, err
			}
			defer done()
			defer e.ahead.Invalidate() // It may run a command, or write a file.
			if givesSecrets(name) {
				c.Secret()
			}
			return run(c)
		}
		return lookup, ok
	}
}

// givesSecrets knows the lookups that make a password or read a store of secrets, in whichever collection.
func givesSecrets(name string) bool {
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "password", "random_string", "passwordstore", "keyring", "sops", "lastpass", "credstash", "tss", "dsv",
		"bitwarden", "bitwarden_secrets_manager", "onepassword", "onepassword_raw", "onepassword_doc", "onepassword_ssh_key",
		"hashi_vault", "vault_read", "vault_kv1_get", "vault_kv2_get", "vault_login", "vault_token_create",
		"aws_secret", "secretsmanager_secret", "azure_keyvault_secret", "gcp_secret_manager", "conjur_variable", "cyberarkpassword":
		return true
	}
	return false
}
