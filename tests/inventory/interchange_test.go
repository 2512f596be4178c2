package inventory_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// eachWay has one program write and the other read.
func eachWay(t *testing.T, files string, test func(t *testing.T, dir string, writer, reader func(string) string)) {
	t.Parallel()
	for _, ansibleWrites := range []bool{true, false} {
		t.Run(fmt.Sprint("ansible writes=", ansibleWrites), func(t *testing.T) {
			t.Parallel()
			dir := unpack(t, txtar.Parse([]byte(files)))
			as := func(ansible bool) func(string) string {
				return func(line string) string {
					cmd := command(t, dir, ansible, strings.Fields(line)...)
					var stderr strings.Builder
					cmd.Stderr = &stderr
					out, err := cmd.Output()
					if err != nil {
						t.Fatalf("%s: %v\n%s%s", line, err, out, &stderr)
					}
					return string(out)
				}
			}
			test(t, dir, as(ansibleWrites), as(!ansibleWrites))
		})
	}
}

func TestVaultsPassBothWays(t *testing.T) {
	eachWay(t, `
-- a --
pässword a
-- b-client --
#!/bin/sh
echo "password for $2"
-- file.yml --
from_file: sixteen
-- play.yml --
- hosts: localhost
  gather_facts: false
  vars_files: [file.yml, inline.yml]
  tasks: [{assert: {that: [from_file == 'sixteen', inline == 'sécret']}}]
`, func(t *testing.T, dir string, writer, reader func(string) string) {
		writer("vault encrypt --vault-password-file a file.yml")
		write(t, filepath.Join(dir, "inline.yml"), writer("vault encrypt_string --vault-id prod@b-client --name inline sécret"))
		reader("play --vault-id a --vault-id prod@b-client play.yml")
	})
}

func TestTheFactCachePassesBothWays(t *testing.T) {
	eachWay(t, `
-- ansible.cfg --
[defaults]
fact_caching = jsonfile
fact_caching_connection = cache
fact_caching_prefix = p_
-- write.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact: {cacheable: true, kept: {text: é, day: 2024-02-29, at: 2024-02-29 10:20:30, n: [1, 2.5], raw: !unsafe "{{ 1 }}"}}
-- read.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - assert: {that: ["kept.text == 'é'", kept.day.month == 2, kept.at.hour == 10, "kept.n == [1, 2.5]", kept.raw | length == 7]}
`, func(_ *testing.T, _ string, writer, reader func(string) string) {
		writer("play write.yml")
		reader("play read.yml")
	})
}
