package task

import (
	"net/url"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// shownArgs is the rendered arguments as JSON, less what the module itself takes for secret.
func shownArgs(action *playbook.Action, args, result *value.Dict) []byte {
	if action.Kind != playbook.Native && action.Kind != playbook.Engine {
		// Only the module knows which of its parameters are secret, and it has hidden them here.
		args = result.Dict("invocation").Dict("module_args")
	}
	if args.Len() == 0 {
		return nil
	}
	var own secret.Set
	own.AddPasswords(args)
	shown := value.NewDict(args.Len())
	for key, v := range args.All() {
		text, _ := v.(string)
		if isSecretParameter(action, value.Str(key)) {
			own.Add(text)
			v = secret.Stars
		} else if strings.Contains(text, "@") {
			own.Add(passwordOfURL(text))
		}
		shown.Set(key, v)
	}
	encoded, _ := value.ToJSON(own.MaskValue(shown)) // What has no JSON form, such as a condition, is left out.
	return encoded
}

// isSecretParameter counts a file's content and a request's headers and body in, which often hold keys.
func isSecretParameter(action *playbook.Action, name string) bool {
	if action.Kind != playbook.Native {
		return false
	}
	param, _ := action.Spec.Param(name)
	return param.Secret || param.Name == "content" || param.Name == "headers" || param.Name == "body"
}

func passwordOfURL(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	password, _ := parsed.User.Password()
	return password
}
