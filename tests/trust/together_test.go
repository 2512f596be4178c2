package trust

import "testing"

// The audit log has one start for each call that reached the agent.
func TestALoopOfSmallItemsIsOneCall(t *testing.T) {
	s := newSite(t)
	s.host("web1")
	s.run(`mkdir out; echo 'n={{ item }}' >item.j2; cat >loops.yml <<'END'
- hosts: web1
  gather_facts: false
  vars: {many: "{{ range(50) | list }}", out: "{{ playbook_dir }}/out"}
  tasks:
    - {file: {path: "{{ out }}/{{ item }}", state: directory}, loop: "{{ many }}"}
    - {template: {src: item.j2, dest: "{{ out }}/{{ item }}/rendered"}, loop: "{{ many }}"}
    - {copy: {src: item.j2, dest: "{{ out }}/{{ item }}/"}, loop: "{{ many }}"}
END
drover play --enrolled loops.yml`, `ok=3 +changed=3`)
	s.run(`grep -c '"event":"start"' web1/state/audit.jsonl`, `^3$`)
	s.run(`cat out/49/rendered out/49/item.j2`, `\An=49\nn={{ item }}\n\z`)
}
