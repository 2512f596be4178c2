package output

import (
	"strconv"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

// converse answers each prompt in turn, and gives the screen, which must never show "sesame".
func converse(t *testing.T, d proc.Dir, line string, code int, promptsAndKeys ...string) string {
	t.Helper()
	term := d.StartOnTerminal(line + `; echo "exit $?"`)
	for i := 0; i < len(promptsAndKeys); i += 2 {
		term.Await(promptsAndKeys[i])
		term.Type(promptsAndKeys[i+1])
	}
	got := term.Await(`exit (\d+)\r`)
	screen := term.Exits(0)
	if got != strconv.Itoa(code) || !term.Restored() {
		t.Errorf("%s: exit %s, want %d; terminal restored: %v\n%s", line, got, code, term.Restored(), screen)
	}
	proc.Match(t, screen, `!sesame`)
	return screen
}

func TestVaultPrompts(t *testing.T) {
	t.Parallel()
	const ask, askNew, confirm = `Vault password: `, `New vault password: `, `Confirm new vault password: `
	d := proc.NewDir(t, "v.yml", "a: 41\n", "play.yml", head+`  vars_files: [v.yml]
  vars_prompt: [{name: who, prompt: Name, private: false}]
  tasks: [{debug: {msg: "{{ who }}{{ a + 1 }}"}}]
`)
	proc.Match(t, converse(t, d, "drover vault encrypt v.yml", 1, askNew, "sesame\r", confirm, "other\r"), `passwords differ`)
	proc.Match(t, converse(t, d, "drover vault encrypt v.yml", 1, askNew, "\r", confirm, "\r"), `empty`)
	converse(t, d, "drover vault encrypt v.yml", 0, askNew, "sesame\r", confirm, "sesame\r")
	converse(t, d, "drover vault rekey v.yml", 0, ask, "sesame\r", askNew, "sesame é\r", confirm, "sesame é\r")
	proc.Match(t, converse(t, d, "drover vault view v.yml", 1, ask, "sesame\r"), `no vault password fits`)
	proc.Match(t, converse(t, d, "drover vault decrypt < v.yml", 0, ask, "sesame éx\x7f\r"), `a: 41`)
	proc.Match(t, converse(t, d, "drover vault encrypt_string -p --vault-id prod@prompt", 0, `New vault password \(prod\): `, "sesame\r",
		`Confirm.*: `, "sesame\r", `Variable name.*: `, "key\r", `String to encrypt: `, "sesame\r"), `key: !vault \|`, `AES256;prod`)

	const play = "drover play play.yml -i a, --ask-vault-pass"
	proc.Match(t, converse(t, d, play, 0, ask, "sesame é\r", `Name: `, "me\r"), `me42`)
	for _, line := range []string{play, "drover vault view v.yml"} {
		converse(t, d, "trap : INT; "+line, 99, ask, "sesame"+ctrlC)
	}
}
