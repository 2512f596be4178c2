package playbook

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

var (
	// structuralActions are part of the language, so no plugin can replace them.
	structuralActions = []string{IncludeTasks, IncludeRole, Meta, importTasks, importRole, importPlaybook}
	// builtinModules lets a playbook load where ansible-core is not installed,
	// as long as the tasks that need it are skipped.
	builtinModules = []string{
		"apt", "apt_key", "apt_repository", "assemble", "async_status", "blockinfile", "command", "copy", "cron",
		"deb822_repository", "debconf", "dnf", "dnf5", "dpkg_selections", "expect", "fetch", "file", "find",
		"gather_facts", "get_url", "getent", "git", "group", "hostname", "iptables", "known_hosts", "lineinfile",
		"mount_facts", "package", "package_facts", "ping", "pip", "raw", "reboot", "replace", "rpm_key", "script",
		"service", "service_facts", "setup", "shell", "slurp", "stat", "subversion", "systemd", "systemd_service",
		"sysvinit", "tempfile", "template", "unarchive", "uri", "user", "wait_for", "yum",
		"yum_repository",
	}
)

const agentNamespace = "drover."

func shortName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, content.Builtin+"."), content.Legacy+".")
}

func nativeSpec(fqcn string) (*spec.Module, bool) {
	module, ok := spec.Lookup(fqcn)
	if !ok && shortName(fqcn) == spec.GatherFacts.Name {
		return spec.Lookup("setup")
	}
	return module, ok
}

func isNative(fqcn string) bool {
	_, ok := nativeSpec(fqcn)
	return ok
}

func isEngineAction(name string) bool {
	module, ok := spec.Lookup(name)
	return ok && module.Plugin == spec.EnginePlugin
}

// Resolve says what a module's name stands for in a task with these collections.
func (l *Loader) Resolve(name string, collections []string) (*Action, error) {
	return l.resolve(name, diag.Pos{}, collections)
}

// resolve always returns an action, which is Unsupported if there is an error.
func (l *Loader) resolve(name string, pos diag.Pos, collections []string) (*Action, error) {
	a := &Action{Kind: Unsupported, Name: shortName(name), Written: name, FQCN: name}
	if slices.Contains(structuralActions, a.Name) {
		a.Kind, a.FQCN = Engine, content.Builtin+"."+a.Name
		return a, nil
	}
	collection, module, _ := content.SplitName(name)
	if plugin, ok := strings.CutPrefix(collection, agentNamespace); ok {
		a.Kind, a.Plugin, a.Name = AgentPlugin, plugin, module
		a.traits = spec.Foreign(name)
		return a, nil
	}
	err := l.find(a, collections)
	switch {
	case a.Module != nil && a.Module.ForWindows() || err != nil && isForWindows(name):
		a.Kind, a.Module, a.ActionPlugin = Unsupported, nil, nil
		a.refusal = diag.Errorf(pos, "%s is a Windows module, and Drover has no agent for Windows", name).
			WithHint("run this task with Ansible, or skip it with a condition or --skip-tags")
	case errors.Is(err, content.ErrNoCore) && slices.Contains(builtinModules, a.Name):
		a.Kind, a.FQCN = Bridged, content.Builtin+"."+a.Name
		a.refusal = diag.Errorf(pos, "%s is not native, and %w", name, err).WithHint(installCore)
	case err != nil:
		a.refusal = l.unknownAction(name, pos, collections, err)
		return a, a.refusal
	}
	return a, nil
}

const installCore = "install ansible-core on this machine, or set DROVER_ANSIBLE to its ansible-playbook"

func (l *Loader) find(a *Action, collections []string) error {
	finder := l.Content()
	module, err := finder.Find(content.Query{Kind: content.Module, Name: a.Written, Collections: collections, Native: isNative})
	var plugin *content.Plugin
	if err == nil {
		a.deprecation = module.Deprecation
		plugin = finder.ActionFor(module)
	}
	if plugin == nil { // Most modules have none.
		plugin, _ = finder.Find(content.Query{Kind: content.Action, Name: a.Written, Collections: collections, Native: isNative})
		if plugin != nil && !plugin.Native {
			a.defaultsName = plugin.FQCN()
		}
	}
	if plugin == nil && err == nil && module.Collection != content.Legacy && module.Collection != content.Builtin {
		plugin, _ = finder.Find(content.Query{Kind: content.Action, Name: module.FQCN(), Collections: collections, Native: isNative})
	}
	found := module
	if plugin != nil && (module == nil || module.Native && !plugin.Native || plugin.Native && isEngineAction(plugin.Name)) {
		found = plugin
	}
	if found == nil {
		return err
	}
	a.FQCN = found.FQCN()
	switch {
	case !found.Native:
		a.Kind, a.Name, a.Module, a.ActionPlugin = Bridged, shortName(a.FQCN), onDisk(module), onDisk(plugin)
		a.traits = l.bridgedTraits(a.FQCN, a.ActionPlugin)
	case isEngineAction(found.Name):
		a.Spec, _ = spec.Lookup(found.Name)
		a.Kind, a.Name = Engine, found.Name
	default:
		a.Spec, _ = nativeSpec(a.FQCN)
		a.Kind, a.Name, a.Plugin = Native, a.Spec.Name, a.Spec.Plugin
		if shortName(a.FQCN) == spec.GatherFacts.Name {
			a.traits = spec.GatherFacts
		}
	}
	return nil
}

func onDisk(p *content.Plugin) *content.Plugin {
	if p == nil || p.Native {
		return nil
	}
	return p
}

func isForWindows(name string) bool {
	collection, module, _ := content.SplitName(name)
	return strings.HasPrefix(module, "win_") || strings.HasSuffix(collection, ".windows") || collection == "microsoft.ad"
}

func (l *Loader) unknownAction(name string, pos diag.Pos, collections []string, cause error) *diag.Error {
	if shortName(name) == "include" {
		return diag.Errorf(pos, "include was removed from Ansible").WithHint("use include_tasks, import_tasks or import_playbook")
	}
	if missing, ok := errors.AsType[*content.MissingCollectionError](cause); ok {
		return diag.Errorf(pos, "the module %s can't be found: %w", name, cause).WithHint("%s", l.Content().CollectionHint(missing.Collection))
	}
	noCore := errors.Is(cause, content.ErrNoCore)
	if !noCore && !errors.Is(cause, content.ErrNotFound) {
		return diag.Errorf(pos, "the module %s can't be used: %w", name, cause)
	}
	err := diag.Errorf(pos, "there is no module called %s", name)
	collection, short, full := content.SplitName(name)
	searched := append(slices.Clip(collections), content.Legacy)
	if full {
		searched = []string{collection}
	}
	var known []string
	for _, collection := range searched {
		known = append(known, l.Content().Names(content.Module, collection)...)
		if collection == content.Legacy || collection == content.Builtin {
			known = slices.Concat(known, NativeNames(), builtinModules)
		}
	}
	switch closest := diag.Closest(short, known); {
	case closest != "":
		return err.WithHint("did you mean %q?", strings.TrimSuffix(name, short)+closest)
	case noCore:
		return err.WithHint("if it comes with Ansible, %s", installCore)
	}
	return err.WithHint("check the spelling, and that its collection or library folder is in place")
}

// NativeNames lists the short names of the engine's actions and the native modules.
func NativeNames() []string {
	names := slices.Clone(structuralActions)
	for _, module := range spec.All() {
		names = appendNew(names, module.Name)
	}
	slices.Sort(names)
	return names
}
