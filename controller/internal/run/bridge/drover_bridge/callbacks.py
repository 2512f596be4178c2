"""Loads callback plugins, and calls them for each event of the run."""

from __future__ import annotations

import atexit
import gc
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.loader import callback_loader
from ansible.utils import color
from ansible.utils.display import Display

from .callback_events import Replay
from .link import Message
from .session import Session

# The source only decides whether the run waits for a plugin. What the plugin does decides whether the run stops.
SETS_VARIABLES = re.compile(
    r"(?<!self)\.(_?extra_vars|vars|args)(\[.*\]\s*=[^=]|\.(update|setdefault|pop)\()|(play|host|task|manager)\.(_?extra_vars|vars|args)\s*=[^=]"
    r"|\.(set_variable|set_host_variable|set_host_facts|set_nonpersistent_facts|set_priority|add_host|add_group)\("
)
STEERS = re.compile(r"\bexit\(|SystemExit|environ(\[.*\]\s*=[^=]|\.update\()|\b(task|play)\.[a-z]\w*\s*=[^=]")
BEFORE_WORK = ("v2_playbook_on_start", "v2_playbook_on_play_start", "v2_playbook_on_task_start", "v2_playbook_on_handler_task_start")


class Plugins:
    def __init__(self, session: Session, about: Message, explain: Callable[[BaseException], str]) -> None:
        self.link, self.explain = session.link, explain
        self.replay = Replay(about["run"], session.files(), self.call, self.link.ask)
        self.loaded: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        self.crashed: set[str] = set()
        self.output = {name: capture(descriptor) for descriptor, name in ((1, "stdout"), (2, "stderr"))}

    def load_all(self, about: Message) -> None:
        if name := about["stdout"]:
            color.ANSIBLE_COLOR = True  # Drover takes it out where it is not wanted.
            if not (kind := self.find(name)):
                raise AnsibleError(f"there is no stdout callback {name}; `ansible-doc -t callback -l` lists them")
            self.load(name, kind)
        for name in (*about["enabled"], *about["found"]):
            try:
                if not (kind := self.find(name)):
                    raise AnsibleError("there is none of that name; `ansible-doc -t callback -l` lists them")
                waits = getattr(kind, "CALLBACK_NEEDS_ENABLED", getattr(kind, "CALLBACK_NEEDS_WHITELIST", False))
                if getattr(kind, "CALLBACK_TYPE", "") != "stdout" and (name in about["enabled"] or not waits):
                    self.load(name, kind)
            except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin may raise anything)
                self.note_failure(name, "while loading", error)

    def find(self, name: str) -> Any:
        if not (path := callback_loader.find_plugin(name)):
            return None
        self.sources[name] = Path(path).read_text(errors="replace")
        return callback_loader.get(name, class_only=True)

    def load(self, name: str, kind: Any) -> None:
        if any(plugin._original_path == kind._original_path for plugin in self.loaded.values()):
            return
        plugin = kind()
        plugin.set_options()
        self.loaded[name] = plugin

    def may_change_run(self) -> bool:
        return any(SETS_VARIABLES.search(self.sources[name]) or STEERS.search(self.sources[name]) for name in self.loaded)

    def call(self, method: str, make_arguments: Callable[[], tuple[Any, ...]], only_if: str = "", **keywords: object) -> None:
        """Each plugin gets arguments of its own, since some change the results that they print."""
        for name, plugin in list(self.loaded.items()):
            if getattr(plugin, "disabled", False) or only_if and not getattr(plugin, only_if, False):
                continue
            before = self.replay.state() if method in BEFORE_WORK else {}
            for each in (method, "v2_on_any"):
                if not hasattr(plugin, each):
                    continue
                arguments = make_arguments()
                plugin._current_task_result = arguments[0] if arguments and hasattr(arguments[0], "is_changed") else None
                try:
                    getattr(plugin, each)(*arguments, **keywords)
                except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin may raise anything)
                    self.note_failure(name, f"in {each}", error, may_have_set=method in BEFORE_WORK)
            if before and (changed := [what for what, now in self.replay.state().items() if now != before[what]]):
                self.stop(name, f"changes {' and '.join(changed)}, and under Drover a callback can only watch")

    def note_failure(self, name: str, when: str, error: BaseException, may_have_set: bool = True) -> None:
        if isinstance(error, SystemExit):
            self.stop(name, f"ended the run {when} ({error.code})", hint="")
        elif may_have_set and SETS_VARIABLES.search(self.sources.get(name, "")):
            self.stop(name, f"sets variables for the run, and failed {when}: {self.explain(error)}")
        elif name not in self.crashed:
            self.crashed.add(name)
            self.link.send("warn", text=f"the callback plugin {name} failed {when}: {self.explain(error)}")

    def stop(self, name: str, why: str, hint: str = "set such things in the inventory, a vars plugin or the play, and turn the callback off") -> None:
        self.loaded.pop(name, None)
        self.link.ask("stop", text=f"the callback plugin {name} {why}", hint=hint)

    def relay_output(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for name, file in self.output.items():
            if text := file.read():
                self.link.ask(name, text=text, after_recap=self.replay.ended)

    def finish(self) -> None:
        """Does what Python does at its exit, which plugins count on to send what they hold."""
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        self.loaded.clear()
        gc.collect()
        self.relay_output()


def capture(descriptor: int) -> Any:
    """Returns a reader of what is written to the descriptor from now on."""
    with tempfile.NamedTemporaryFile("ab", dir=constants.DEFAULT_LOCAL_TMP) as file:
        os.dup2(file.fileno(), descriptor)
        return open(file.name, "rb", buffering=0)


def run(session: Session, request: Message, explain: Callable[[BaseException], str]) -> None:
    atexit._clear()  # Those so far are the helper's.
    Display._warning = lambda *_, **__: None  # Drover shows the warnings of results itself.
    constants.HOST_PATTERN_MISMATCH = "ignore"  # Likewise.
    plugins = Plugins(session, request["about"], explain)
    plugins.load_all(request["about"])
    session.link.ask("loaded", may_change_run=plugins.may_change_run())
    while not plugins.replay.ended:
        plugins.relay_output()
        for line in session.link.ask("events")["value"].split("\n")[:-1]:
            plugins.replay.take(json.loads(line))
            plugins.relay_output()
    plugins.finish()
