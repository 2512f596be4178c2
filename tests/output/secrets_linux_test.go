package output

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// transforms each make text from text. X stands for the input.
var transforms = []string{
	"X | quote", "X | to_json", "X | urlencode", "X | b64encode", "X | upper", "X | lower", "X | reverse", "X | hash('sha256')",
	"X | replace('a', '-')", "X | regex_replace('(.)', '\\1.')", "X | regex_escape", "X | e", "X | trim", "X | title",
	"X | list | join('_')", "X | list | reverse | join", "[X] | to_nice_yaml", "{'k': X} | to_json", "[X, 'other'] | map('b64encode') | first",
	"X[1:]", "X[::-1]", "X.swapcase()", "X.split('Q') | join(' ')", "X ~ 'tail'", "'head' + X", "'%r' % X", "'{0!r}'.format(X)",
	"X | to_uuid", "X | default('unset')", "X | vault('key') | unvault('key')", "lookup('pipe', 'printf %s ' ~ (X | quote) ~ ' | tr a-z n-za-m')",
}

// uses each show, fail on or store the value {{ v }}.
var uses = []string{
	`{shell: "printf '%s\\n' {{ v | quote }}; printf %s {{ v | quote }} >&2; exit 3"}`,
	`{command: "false {{ v | quote }}"}`,
	`{name: "Fail with {{ v }}", fail: {msg: "{{ v }}"}}`,
	`{assert: {that: "v == 1", fail_msg: "not {{ v }}"}}`,
	`{copy: {content: "key={{ v }}\n", dest: "{{ dir }}/made/copy"}}`,
	`{lineinfile: {path: "{{ dir }}/made/lines", line: "{{ v }}", create: true}}`,
	`{command: "false", loop: ["{{ v }}", {key: "{{ v }}"}]}`,
	`{set_fact: {keyed: "{{ {v: 1} }}"}}`,
	`{set_stats: {data: {token: "{{ v }}"}, aggregate: false}}`,
	`{set_fact: {missing: "{{ {'a': 1}[v] }}"}}`,
	`{set_fact: {bad: "{{ v | to_datetime }}"}}`,
	`{set_fact: {bad: "{{ v | from_json | from_json }}"}}`,
	`{set_fact: {absent: "{{ lookup('file', v, errors='warn') }}"}}`,
	`{file: {path: "{{ dir }}/made/mode", state: touch, mode: "{{ v }}"}}`,
	`{add_host: {name: extra, groups: ["a-{{ v }}"]}}`,
	`{include_tasks: inner.yml, loop: ["{{ v }}"]}`,
}

// plantSecrets writes a project whose vaults hold random secrets, and whose tasks leave each value that they use in made/.
func plantSecrets(t *testing.T, seed uint64) (d proc.Dir, tasks int) {
	random := rand.New(rand.NewPCG(seed, 14))
	word := func(letters string) string {
		text := make([]byte, 18)
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return "Z" + string(text) + "z"
	}
	const plain = "abcdefghijklmnopQRSTUVWXYZ0123456789"
	quoted := func(text string) string {
		encoded, _ := json.Marshal(text)
		return string(encoded)
	}
	vault := fmt.Sprintf("simple: %s\nodd: %s\ndigits: %d\nnested: {list: [%s]}\ntemplated: \"%s{{ 1 + 1 }}\"\n",
		word(plain), quoted(word(plain+`'"\ &<$/+'"\ `)+"é"), 1e11+random.Int64N(1e11), word(plain), word(plain))
	vault += "listed: \"{{ ['" + word(plain) + "'] }}\"\n"
	sources := []string{
		"simple", "odd", "odd", "digits | string", "nested.list[0]", "templated", "listed[0]", "inline", "from_inventory", "from_extra",
		"lookup('file', 'key.txt')", "lookup('template', 'key.j2')", "lookup('ini', 'token', section='a', file='key.ini')",
		"lookup('password', '/dev/null', seed='" + word(plain) + "')",
	}
	book := head + "  vars_files: [vault.yml, inline.yml]\n  ignore_errors: true\n  tasks:\n"
	tasks = 3 * len(uses)
	for i := range tasks {
		expression := sources[i%len(sources)]
		for range random.IntN(4) {
			expression = strings.ReplaceAll(transforms[random.IntN(len(transforms))], "X", "("+expression+")")
		}
		book += fmt.Sprintf("    - vars: {v: %s}\n      block:\n", quoted("{{ "+expression+" }}"))
		book += fmt.Sprintf("        - {copy: {content: \"{{ v }}\", dest: \"{{ dir }}/made/value%d\"}, ignore_errors: false}\n", i)
		book += "        - " + uses[i%len(uses)] + "\n        - {debug: {var: v}, tags: debug}\n"
	}
	book += "    - {fail: {msg: \"{{ odd | b64encode }} {{ simple }}\"}, ignore_errors: false}\n"
	d = proc.NewDir(t, "play.yml", book, "inner.yml", "- {fail: {msg: '{{ item }}'}}\n", "password", "key\n", "made/lines", "",
		"vault.yml", vault, "extra.yml", "from_extra: "+word(plain), "hosts.ini", "h1 from_inventory="+word(plain),
		"key.txt", word(plain)+"\n"+word(plain), "key.j2", "{% set k = '"+word(plain)+"' %}{{ k }}", "key.ini", "[a]\ntoken="+word(plain))
	d.Run(0, "drover vault encrypt --vault-password-file password vault.yml extra.yml hosts.ini key.txt key.j2 key.ini && "+
		"drover vault encrypt_string --vault-password-file password --name inline "+word(plain)+" >inline.yml")
	return d, tasks
}

// findNone fails if any text has eight letters and digits in a row of any value that the tasks used.
func findNone(t *testing.T, d proc.Dir, tasks int, texts map[string]string) {
	t.Helper()
	const window = 8
	notWord := regexp.MustCompile(`[^a-zA-Z0-9]+`)
	parts := map[string]int{}
	for i := range tasks {
		used := d.Read(fmt.Sprint("made/value", i))
		if used == "" {
			t.Fatalf("value %d was not written:\n%s", i, texts["terminal"])
		}
		// Filters add these public words.
		used = notWord.ReplaceAllString(regexp.MustCompile(`(?i)head|tail|\\u00|x27|#3[49]|amp`).ReplaceAllString(used, ""), "")
		for at := 0; at+window <= len(used); at++ {
			parts[used[at:at+window]] = i
		}
	}
	for name, text := range texts {
		if text == "" {
			t.Errorf("%s is empty", name)
		}
		for line := range strings.Lines(text) {
			bare := notWord.ReplaceAllString(line, "")
			for at := 0; at+window <= len(bare); at++ {
				if i, found := parts[bare[at:at+window]]; found {
					t.Fatalf("%s shows %q of value %d, %q:\n%.2000s", name, bare[at:at+window], i, d.Read(fmt.Sprint("made/value", i)), line)
				}
			}
		}
	}
}

const playSecrets = play + " -i hosts.ini -e @extra.yml --vault-password-file password --diff --junit report.xml "

func TestPlantedSecretsReachNoOutput(t *testing.T) {
	t.Parallel()
	for seed, flags := range []string{"", "-v", "-vv --stream", "-vvv", "-vvvv", "--output json --stream", "--output json -vvv"} {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			if !strings.Contains(flags, "json") {
				flags += " --skip-tags debug" // The terminal may show what debug asks for.
			}
			d, tasks := plantSecrets(t, uint64(seed))
			d = d.With("ANSIBLE_LOG_PATH=log", "ANSIBLE_SHOW_CUSTOM_STATS=1", "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=summary")
			terminal := d.Run(2, "drover lab --hosts h1 -- "+playSecrets+flags)
			findNone(t, d, tasks, map[string]string{"terminal": terminal, "log": d.Read("log"), "JUnit": d.Read("report.xml"), "summary": d.Read("summary")})
		})
	}
}

func TestPlantedSecretsReachNoStore(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	d, tasks := plantSecrets(t, 100)
	d, home := d.Lab("--hosts h1 --server")
	texts := map[string]string{"terminal": d.Run(2, playSecrets+"-vvv"), "JUnit": d.Read("report.xml")}
	proc.Must(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); len(content) > 0 {
				texts[strings.TrimPrefix(path, home)] = string(content)
			}
		}
		return nil
	}))
	if !strings.Contains(texts["/server/drover.db"]+texts["/server/drover.db-wal"], "Fail with ") {
		t.Error("the job's events are not where the test looks")
	}
	findNone(t, d, tasks, texts)
}

func TestAPrivateAnswerIsSecret(t *testing.T) {
	book := head + "  vars_prompt: [{name: token, prompt: Token}]\n  tasks: [{command: 'false {{ token }} {{ token | upper }}'}]\n"
	hereAndOnServer(t, book, func(t *testing.T, d proc.Dir) {
		term := d.StartOnTerminal(play)
		term.Await(`Token: `)
		term.Type("typed-in-private\n")
		proc.Match(t, term.Exits(2), `"false", "\*{8}", "\*{8}"`, `!(?i)typed-in`)
	})
}

func TestARolesNoLogOptionsStayOutOfItsErrors(t *testing.T) {
	t.Parallel()
	d := proc.NewDir(t, "play.yml", head+"  roles: [r]\n", "extra.yml", "{pin: hush-one, db: [{pass: hush-two}], size: huge}",
		"roles/r/tasks/main.yml", "[]", "roles/r/meta/argument_specs.yml", `
argument_specs:
  main:
    options:
      pin: {type: int, no_log: true}
      size: {type: int}
      db: {type: list, elements: dict, options: {password: {aliases: [pass], choices: [a], no_log: true}}}
`)
	proc.Match(t, d.Run(2, "drover lab --hosts h1 -- "+play+" -e @extra.yml -vvv"), `'pin'`, `huge`, `!hush-`)
}

func TestTheArgumentsInEncryptedTasksAndScriptsAreSecret(t *testing.T) {
	t.Parallel()
	d := proc.NewDir(t, "play.yml", head+"  tasks: [{script: run.sh}, {include_tasks: inner.yml}]\n", "password", "key\n",
		"run.sh", "#!/bin/sh\nA=1 B=hush-script printenv B\n", "inner.yml", "- fail: msg='hush-task two'\n")
	d.Run(0, "drover vault encrypt --vault-password-file password run.sh inner.yml")
	proc.Match(t, d.Run(2, "drover lab --hosts h1 -- "+play+" --vault-password-file password -vvv"), `"msg": "\*{8}"`, `!hush-`)
}

func TestNoPartOfASecretThatServesAsANameIsShown(t *testing.T) {
	t.Parallel()
	book := head + "  vars_files: [vault.yml]\n  vars: {rows: [{a: 1}, {a: 2}], near: {hush-key-1: 1}}\n  ignore_errors: true\n  tasks:\n"
	for _, expression := range []string{
		"rows | map(attribute=path)", "rows | map(attribute='a.' ~ path) | join", "rows | map(attribute=short)", "rows | map(attribute=digits)",
		"rows | selectattr(path)", "rows | rejectattr(path, 'eq', 1)", "rows | sort(attribute=path)", "rows | sort(attribute=pair)",
		"rows | groupby(path)", "rows | sum(attribute=path)", "rows | join(attribute=path)", "rows | unique(attribute=path)",
		"rows | min(attribute=path)", "rows | map(path)", "rows | select(path)", "rows | selectattr('a', path)", "rows | map('attr', path)",
		"rows | subelements(path)", "lookup('subelements', rows, path)", "rows | items2dict(key_name=path)",
		"[rows] | map('map', attribute=path)", "near[key]", "[near] | map(attribute=key)", "key | extract(near)", "0 | extract([near], [key])",
		"field.format(rows)", "field.format_map(near)", "lookup('vars', path)", "lookup('env', words, default=undef())",
	} {
		book += fmt.Sprintf("    - set_fact: {v: \"{{ %s }}\"}\n", expression)
	}
	for _, name := range []string{"path", "words"} {
		book += strings.ReplaceAll(`    - debug: {var: "{{ X }}"}
    - {debug: {}, when: "{{ X }}"}
    - assert: {that: ["{{ [X] }}"]}
`, "X", name)
	}
	d := proc.NewDir(t, "play.yml", book, "password", "key\n", "vault.yml",
		"{path: hushone.hushtwo, short: qz.hushthree, digits: 7654321.hushfour.x, pair: 'hushfive,hushsix', "+
			"key: hush-key-2, field: '{0.hushseven}', words: husheight hushnine}")
	d.Run(0, "drover vault encrypt --vault-password-file password vault.yml")
	shown := d.Run(0, "drover lab --hosts h1 -- "+play+" --vault-password-file password --output json")
	proc.Match(t, shown, `has no attribute '\*{8}'`, `!hush`, `!'qz'`, `!7654321`)
}
