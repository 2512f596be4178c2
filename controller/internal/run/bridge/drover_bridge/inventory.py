"""Inventory plugins."""

from __future__ import annotations

import os
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.plugins import loader as plugins
from ansible.utils.vars import load_extra_vars

from .link import Message
from .session import Session


def load(listing: Message) -> Any:
    data = InventoryData()
    groups = {name: body for name, body in listing.items() if name != "_meta"}
    for name in groups:
        data.add_group(name)
    for host, variables in listing["_meta"]["hostvars"].items():
        data.add_host(host)
        data.hosts[host].vars.update(variables)
    for name, body in groups.items():
        data.groups[name].vars.update(body["vars"])
        for member in (*body["hosts"], *body["children"]):
            data.add_child(name, member)
    return data


def added(now: Message, before: Message) -> Message:
    drovers = ("inventory_file", "inventory_dir")
    return {key: value for key, value in now.items() if key not in drovers and (key not in before or before[key] is not value)}


def parse(session: Session, request: Message) -> Message | None:
    load_extra_vars.extra_vars = request["extra_vars"]  # Plugins read them there, for use_extra_vars.
    if request["candidates"]:
        return parse_with_any(session, request)
    path = request["path"]
    name = session.files().load_from_file(path)["plugin"]
    if not (plugin := plugins.inventory_loader.get(name)):
        raise AnsibleError(f"there is no inventory plugin {name}; check the spelling, and that its collection is installed")
    session.plugin = plugin._original_path
    if not plugin.verify_file(path):
        raise AnsibleError(f"{name} does not take a file called {os.path.basename(path)}; `ansible-doc -t inventory {name}` gives the names")
    return parse_with(plugin, session, request)


def parse_with_any(session: Session, request: Message) -> Message | None:
    """Tries each plugin that says it takes the source. If all of those fail, the last failure stands."""
    failure = None
    for name in request["candidates"]:
        if (plugin := plugins.inventory_loader.get(name)) and plugin.verify_file(request["path"]):
            session.plugin = plugin._original_path
            try:
                return parse_with(plugin, session, request)
            except Exception as error:  # noqa: BLE001 (a plugin may raise anything)
                failure = error
    if failure:
        raise failure
    return None


def parse_with(plugin: Any, session: Session, request: Message) -> Message:
    path, earlier, files = request["path"], request["earlier"], session.files()
    data = load(earlier)
    data.current_source, data.processed_sources = path, earlier["_meta"]["sources"]
    plugin.parse(data, files, path, cache=True)
    if getattr(plugin, "_cache", None) is not None and hasattr(plugin, "update_cache_if_changed"):
        plugin.update_cache_if_changed()
    data.current_source = None
    known = earlier["_meta"]["hostvars"]
    hostvars = {host.name: added(host.vars, known.get(host.name, {})) for host in data.hosts.values()}
    listing: Message = {"all": {}, "_meta": {"hostvars": hostvars}}
    for group in data.groups.values():
        listing[group.name] = {
            "hosts": list(hostvars) if group.name == "all" else [host.name for host in group.hosts],
            "children": [child.name for child in group.child_groups],
            "vars": added(group.vars, earlier.get(group.name, {}).get("vars", {})),
        }
    return listing
