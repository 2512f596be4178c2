"""The deprecation notices that an action plugin gives, as its result lists them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ansible.utils.display import Display


@contextmanager
def collected(plugin: str) -> Iterator[list[dict[str, Any]]]:
    """Notes each notice once, and still shows it. One that names no collection is the plugin's."""
    notices: list[dict[str, Any]] = []
    show = Display.deprecated

    def deprecated(display: object, msg: str, version: str | None = None, *args: Any, **given: Any) -> None:
        show(display, msg, version, *args, **given)
        owner = given.get("collection_name") or getattr(given.get("deprecator"), "resolved_name", None) or plugin
        notice: dict[str, Any] = {"msg": str(msg), "collection_name": ".".join(owner.split(".")[:2])}
        if date := given.get("date"):
            notice["date"] = str(date)
        else:
            notice["version"] = version
        if notice not in notices:
            notices.append(notice)

    Display.deprecated = deprecated
    try:
        yield notices
    finally:
        Display.deprecated = show
