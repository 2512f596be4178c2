package inventory

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/shlex"
)

var (
	sectionForm = lazyRegexp(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childForm   = lazyRegexp(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

type iniReader struct {
	reader
	pos   diag.Pos
	group *group
	kind  string      // Of the section: "hosts", "vars" or "children".
	vars  *value.Dict // Of the section.
	// awaited holds the groups that were used before any section declared them.
	awaited map[string]*awaitedGroup
}

type awaitedGroup struct {
	pos     diag.Pos
	parents []*group
}

func (r reader) ini(text string) error {
	p := iniReader{reader: r, pos: diag.Pos{File: r.path, Col: 1}, group: r.ungrouped, kind: "hosts", awaited: map[string]*awaitedGroup{}}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		p.pos.Line++
		if err := p.line(line); err != nil {
			return notInventory{diag.At(p.pos, err)}
		}
	}
	var first *diag.Error
	for name, use := range p.awaited {
		if first == nil || use.pos.Line < first.Pos.Line {
			first = diag.Errorf(use.pos, "the group %s is not declared", name).
				WithHint("check its spelling, or add the line [%s] to declare it empty", name)
		}
	}
	if first != nil {
		return first
	}
	return p.endSection()
}

func (p *iniReader) line(raw string) error {
	line := strings.TrimSpace(raw)
	if line == "" || line[0] == '#' || line[0] == ';' {
		return nil
	}
	if line[0] == '[' {
		if m := sectionForm().FindStringSubmatch(line); m != nil {
			return p.section(m[1], m[2])
		}
		if strings.HasSuffix(line, "]") {
			return errors.New("a section is [name], [name:vars] or [name:children], with no spaces in it")
		}
	}
	switch p.kind {
	case "vars":
		name, text, ok := strings.Cut(line, "=")
		if !ok {
			return fmt.Errorf("expected name=value in [%s:vars]", p.group.name)
		}
		text = strings.TrimSpace(text)
		p.set(p.vars, strings.TrimSpace(name), text, strings.Index(raw, name), strings.LastIndex(raw, text))
		return nil
	case "children":
		return p.child(line)
	}
	return p.hostLine(raw)
}

func (p *iniReader) set(vars *value.Dict, name, text string, nameOffset, textOffset int) {
	namePos, textPos := p.pos, p.pos
	namePos.Col, textPos.Col = nameOffset+1, textOffset+1
	v := literalOrText(text, textPos)
	p.keepSecret(v)
	vars.SetAt(name, v, namePos, textPos)
}

func (p *iniReader) endSection() error {
	if p.kind != "vars" {
		return nil
	}
	return p.setGroupVars(p.group, p.vars)
}

func (p *iniReader) section(name, kind string) error {
	switch kind {
	case "":
		kind = "hosts"
	case "hosts", "vars", "children":
	default:
		return fmt.Errorf("a section can end in :vars or :children, not in :%s", kind)
	}
	if err := p.endSection(); err != nil {
		return err
	}
	name = p.groupName(name)
	if kind == "vars" && p.groupByName[name] == nil {
		p.await(name)
	}
	p.group, p.kind, p.vars = p.addGroup(name), kind, value.NewDict(0)
	if use := p.awaited[name]; use != nil && kind != "vars" {
		delete(p.awaited, name)
		for _, parent := range use.parents {
			if err := p.addChild(parent, p.group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *iniReader) await(name string) *awaitedGroup {
	if p.awaited[name] == nil {
		p.awaited[name] = &awaitedGroup{pos: p.pos}
	}
	return p.awaited[name]
}

func (p *iniReader) child(line string) error {
	m := childForm().FindStringSubmatch(line)
	if m == nil {
		return fmt.Errorf("expected one group's name on each line of [%s:children]", p.group.name)
	}
	name := p.groupName(m[1])
	if child := p.groupByName[name]; child != nil {
		return p.addChild(p.group, child)
	}
	use := p.await(name)
	use.parents = append(use.parents, p.group)
	return nil
}

func (p *iniReader) hostLine(raw string) error {
	words, err := shlex.SplitComments(raw)
	switch {
	case err != nil || len(words) == 0:
		return err
	case words[0] == "---" || strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], "::"):
		return diag.Errorf(p.pos, "a host's name can't be %q", words[0]).WithHint("if this file is YAML, give it a name that ends in .yml")
	}
	var vars *value.Dict
	if len(words) > 1 {
		vars = value.NewDict(len(words) - 1)
	}
	offset := 0
	for _, word := range words[1:] {
		name, text, ok := strings.Cut(word, "=")
		if !ok {
			return diag.Errorf(p.pos, "expected name=value after the host, but found %.40q", word).
				WithHint("write no spaces around =, and put a value that has spaces in quotes")
		}
		offset += max(0, strings.Index(raw[offset:], name+"="))
		p.set(vars, name, text, offset, offset+len(name)+1)
	}
	return p.addRange(p.group, words[0], vars)
}
