package jinja_test

import (
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func BenchmarkResolve(b *testing.B) {
	vars := load(b, `
app: shop
root: "/srv/{{ app }}"
conf: {dir: "{{ root }}/etc", mode: "0644", port: 80}
variable: "{{ app }}"
arguments: {dest: "{{ conf.dir }}/{{ app }}.conf", mode: "{{ conf.mode }}", owner: "{{ owner | default(omit) }}"}
condition: "{{ owner is not defined and conf.port | int > 1 }}"
loop: "{% for u in users if u.id is odd %}{{ loop.index }} {{ u.name | upper }}:{{ root }}\n{% endfor %}"
gather: "{% set a = [] %}{% for u in users %}{% set _ = a.append({'n': u.name.split('r')[0]}) %}{% endfor %}{{ a }}"
pipeline: "{{ users | selectattr('id', 'gt', 5) | map(attribute='name') | join(',') }}"`)
	users := value.NewList()
	for id := range 1000 {
		users.Append(value.DictOf("id", id, "name", "user"+value.Str(id)))
	}
	vars.Dict = vars.Clone()
	vars.Set("users", value.Freeze(users))
	env := newEnv()
	for _, name := range []string{"variable", "arguments", "condition", "loop", "gather", "pipeline"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := env.Renderer(b.Context(), vars).Resolve(vars.Value(name)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
