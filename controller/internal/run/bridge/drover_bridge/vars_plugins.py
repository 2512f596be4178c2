"""Vars plugins."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.plugins import loader as plugins

from .link import Message
from .session import Session


def load(session: Session, name: str) -> Any:
    if not (plugin := plugins.vars_loader.get(name)):
        raise AnsibleError(f"there is no vars plugin {name}; check vars_plugins_enabled, and that its collection is installed")
    session.plugin = plugin._original_path
    return plugin


def is_automatic(session: Session, name: str) -> bool:
    return "." not in name and not getattr(load(session, name), "REQUIRES_ENABLED", False)


def entities(request: Message) -> list[Any]:
    made = []
    for name, variables in request["entities"].items():
        entity = Host(name) if request["host"] else Group(name)
        entity.vars.update(variables or {})
        if request["host"]:
            for group in ("all", *request["groups"]):
                Group(group).add_host(entity)
        made.append(entity)
    return made


def gather(session: Session, request: Message) -> Message:
    own = sorted({Path(file).stem for file in request["own"] if file.endswith(".py")})
    # A plugin that needs no enabling runs first, wherever it is listed.
    names = [name for name in own if is_automatic(session, name)]
    names += [name for name in request["enabled"] if not is_automatic(session, name)]
    given: Message = {}
    for name in names:
        plugin = load(session, name)
        if "." in name and not name.startswith("ansible.") and hasattr(plugin, "REQUIRES_ENABLED"):
            session.link.send("warn", text=f"the vars plugin {name} sets REQUIRES_ENABLED, which has no effect: a collection's always needs enabling")
        given[name] = plugin.get_vars(session.files(), request["path"], entities(request))
        if not isinstance(given[name], dict):
            raise AnsibleError(f"the vars plugin {name} returned {type(given[name]).__name__}, not a mapping")
    return given
