package spec

import (
	"fmt"
	"strconv"
)

// FileAttrs are the parameters of every module that makes or changes a file. Embed it.
type FileAttrs struct {
	Owner        string `arg:"owner" doc:"The user to own the file, by name or id."`
	Group        string `arg:"group" doc:"The group to own the file, by name or id."`
	Mode         Mode   `arg:"mode" doc:"Permissions, octal ('0644') or symbolic ('u=rw,go=r')."`
	Attributes   string `arg:"attributes" alias:"attr" doc:"Flags as for chattr, after +, - or = (the default)."`
	SEUser       string `arg:"seuser" doc:"The user of the SELinux context, or _default for the policy's."`
	SERole       string `arg:"serole" doc:"The role of the SELinux context, or _default for the policy's."`
	SEType       string `arg:"setype" doc:"The type of the SELinux context, or _default for the policy's."`
	SELevel      string `arg:"selevel" doc:"The level of the SELinux context, or _default for the policy's."`
	UnsafeWrites bool   `arg:"unsafe_writes" doc:"Write in place if the file can't be replaced in one step, as when it is a mount."`
}

// Mode is permissions as text. A number, which is how YAML reads a bare 0644, becomes octal text.
type Mode string

// PreserveMode asks copy and template for the source's own mode.
const PreserveMode Mode = "preserve"

// DecodeArg implements Decoder.
func (m *Mode) DecodeArg(value any) error {
	switch value := value.(type) {
	case int:
		*m = Mode("0" + strconv.FormatInt(int64(value), 8))
	case string:
		*m = Mode(value)
	default:
		return fmt.Errorf("mode must be in octal or symbolic form, not %s", Text(value))
	}
	return nil
}

// Safeguards are the parameters that protect a file from a bad write. Embed it.
type Safeguards struct {
	Backup   bool   `arg:"backup" doc:"Keep the old file beside the new, under a name with the time in it."`
	Validate string `arg:"validate" doc:"A command that must accept the new content first; %s stands for its path."`
}
