"""Serves Drover's calls, one at a time."""

from __future__ import annotations

import os
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Callable
from typing import Any

import ansible
import jinja2
from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins import loader as plugins
from ansible.utils.display import Display

from . import actions, facts, inventory, modules, templates, vars_plugins, withheld
from .link import Encoded, Link, Message, RelayedError, encode
from .session import Session
from .variables import Rendered


def run_callbacks(session: Session, request: Message) -> None:
    from . import callbacks  # Other calls need none of what it imports.

    callbacks.run(session, request, lambda error: describe(error, "")["message"])


OPERATIONS: dict[str, Callable[[Session, Message], object]] = {
    "locate": templates.locate,
    "filter": templates.apply,
    "test": templates.apply,
    "lookup": templates.lookup,
    "action": actions.run,
    "facts": facts.serve,
    "pack": modules.pack,
    "inventory": inventory.parse,
    "vars": vars_plugins.gather,
    "callbacks": run_callbacks,
}

plugins.init_plugin_loader()


def serve(descriptor: int) -> None:
    link = Link(descriptor)
    session = Session(link)
    link.send("born", pid=os.getpid())
    relay_warnings(session)
    withheld.guard(link)
    printed = tempfile.TemporaryFile("a+b", dir=constants.DEFAULT_LOCAL_TMP, buffering=0)  # noqa: SIM115 (for as long as the process lives)
    os.dup2(printed.fileno(), 1)
    os.dup2(printed.fileno(), 2)
    cwd, environ = os.getcwd(), dict(os.environ)
    while True:
        request = link.receive()
        if request["op"] == "setup":
            session.setup(request)
            continue
        session.plugin = ""
        session.warnings.clear()
        answer: Message
        try:
            answer = {"result": Encoded(encode(OPERATIONS[request["op"]](session, request)))}
        except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin may raise anything)
            answer = {"error": describe(error, session.plugin)}
        sys.stdout.flush()
        sys.stderr.flush()
        if printed.seek(0, os.SEEK_END):
            printed.seek(0)
            link.send("print", text=printed.read(1 << 20).rstrip())
            printed.truncate(0)
        link.send("answer", **answer)
        os.chdir(cwd)
        if request["op"] not in ("filter", "test") and os.environ != environ:
            os.environ.clear()
            os.environ.update(environ)


def relay_warnings(session: Session) -> None:
    def relay(text: str) -> None:
        # Until the plugin is found, a warning is about loading files, and not about the call.
        session.link.send("warn", text=text, loading=not session.plugin)

    def warn(text: str) -> None:
        relay(text)
        if session.plugin:
            session.warnings.append(text)

    def warning(_: object, msg: str, *args: Any, **kwargs: Any) -> None:
        if f"'{Rendered.__name__}'" not in str(msg):  # The user can do nothing about a type of Drover's.
            warn(str(msg))

    def error_as_warning(_: object, msg: str | None, exception: BaseException, *args: Any, **kwargs: Any) -> None:
        warn(f"{msg or ''} {describe(exception, '')['message']}".strip())

    def deprecated(_: object, msg: str, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("removed"):
            raise AnsibleError(msg)
        if constants.DEPRECATION_WARNINGS:
            relay(f"deprecated: {msg}")

    Display.warning, Display.error_as_warning, Display.deprecated = warning, error_as_warning, deprecated


def is_theirs(file: str) -> bool:
    """Whether a file is the user's or a collection's, and not a library."""
    libraries = (ansible.__path__[0] + "/", os.path.dirname(__file__), sysconfig.get_path("stdlib"), "<")
    return "/ansible_collections/" in file or not (file.startswith(libraries) or "-packages/" in file)


def describe(error: BaseException, plugin: str) -> Message:
    # Ansible wraps what it did not expect. The user wants that, and where it arose.
    cause = error
    while isinstance(cause, AnsibleError) and cause.__cause__ and not any(is_theirs(f.filename) for f in traceback.extract_tb(cause.__traceback__)):
        cause = cause.__cause__
    kind, message = "", str(cause)
    if isinstance(cause, RelayedError):
        kind = "relayed"
    elif isinstance(error, AnsibleConnectionFailure):
        kind = "unreachable"
    elif isinstance(error, jinja2.UndefinedError):  # Ansible's own error of that name is not for `default` to hide.
        kind = "undefined"
    elif isinstance(cause, SyntaxError):
        message = f"{type(cause).__name__}: {cause.msg}, at {cause.filename}:{cause.lineno}"
    elif not isinstance(cause, AnsibleError):
        message = f"{type(cause).__name__}: {cause}"
        kind = "file" if isinstance(cause, (FileNotFoundError, PermissionError)) else ""
        if frames := [frame for frame in traceback.extract_tb(cause.__traceback__) if is_theirs(frame.filename)]:
            message += f", at {frames[-1].filename}:{frames[-1].lineno}"
    return {
        "class": kind,
        "message": message,
        "plugin": plugin,
        "traceback": "".join(traceback.format_exception(error)),
        "result": dict(getattr(error, "result_contribution", None) or {}),
    }
