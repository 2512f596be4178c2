"""Cache plugins, for facts."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins import loader as plugins

from .link import Message
from .session import Session


@functools.cache
def load(name: str) -> Any:
    if (plugin := plugins.cache_loader.get(name)) is None:
        raise AnsibleError(f"there is no cache plugin {name}; check fact_caching, and that its collection is installed")
    return plugin


def serve(_: Session, request: Message) -> Any:
    cache, host = load(request["name"]), request["host"]
    if request["method"] == "set":
        cache.set(host, request["facts"])
        return None
    with contextlib.suppress(KeyError):
        return cache.get(host) if request["method"] == "get" else cache.delete(host)
    return None
