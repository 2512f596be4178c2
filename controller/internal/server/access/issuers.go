package access

import (
	"fmt"
	"strings"
)

// tenancy is how the tokens of an issuer that serves anybody say whose they are.
// All other claims, a branch or an environment among them, are the token holder's own choice.
type tenancy struct {
	// claims hold the owner, or start with it and a slash.
	claims  []string
	example string
}

func tenancyOf(issuer string) (tenancy, bool) {
	switch issuer {
	case "https://token.actions.githubusercontent.com":
		return tenancy{[]string{
			"sub", "repository", "repository_id", "repository_owner", "repository_owner_id", "workflow_ref", "enterprise", "enterprise_id",
		}, "repository: acme/infra"}, true
	case "https://gitlab.com":
		return tenancy{[]string{
			"sub", "project_path", "project_id", "namespace_path", "namespace_id",
			"job_project_path", "job_project_id", "job_namespace_path", "job_namespace_id",
		}, "project_path: acme/infra"}, true
	}
	return tenancy{}, false
}

// validateTenant refuses a rule that a stranger could match with a repository of their own.
func (r Rule) validateTenant() error {
	tenants, public := tenancyOf(r.Issuer)
	if !public {
		return nil
	}
	for _, claim := range tenants.claims {
		if owner, _, _ := strings.Cut(r.Claims[claim], "/"); owner != "" && !strings.ContainsAny(owner, "*?[") {
			return nil
		}
	}
	return fmt.Errorf("anybody can get a token from %s with these claims; add one that spells out the owner, such as %s", r.Issuer, tenants.example)
}
