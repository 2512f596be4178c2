"""In a server's job, tells Drover when a plugin needs a variable or a file that the client did not send."""

from __future__ import annotations

import builtins
import io
import os
from collections.abc import Callable
from typing import Any

from .link import Link

NAMES = "DROVER_WITHHELD"


def guard(link: Link) -> None:
    """Does nothing in a local run."""
    listed = os.environ.pop(NAMES, None)
    if listed is None:
        return
    names = frozenset(listed.split("="))
    environment: Any = type(os.environ)
    get = environment.__getitem__

    def get_unless_withheld(self: object, name: object) -> object:
        try:
            return get(self, name)
        except KeyError:
            if name in names:
                link.ask("withheld", variable=name)
            raise

    def guarded(function: Callable[..., object]) -> Callable[..., object]:
        def call(*args: object, **kwargs: object) -> object:
            try:
                return function(*args, **kwargs)
            except PermissionError as error:  # Nobody may open what stands in for a left-out path.
                if isinstance(error.filename, (str, bytes, os.PathLike)):
                    link.ask("withheld", path=os.path.abspath(os.fsdecode(error.filename)))
                raise

        # shutil asks these sets what a function can do.
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in abilities:
                abilities.add(call)
        return call

    environment.__getitem__ = get_unless_withheld
    for module, name in ((builtins, "open"), (io, "open"), (os, "stat"), (os, "lstat"), (os, "listdir"), (os, "scandir")):
        setattr(module, name, guarded(getattr(module, name)))
