"""Action plugins, on a connection that leads through Drover."""

from __future__ import annotations

import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, ClassVar

from ansible.errors import AnsibleAction, AnsibleActionSkip, AnsibleError, AnsibleFileNotFound
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugins
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from . import deprecations
from .link import Link, Message, as_authored
from .session import Session


class Connection(ConnectionBase):  # type: ignore[misc]
    """The agent does everything as the task's user, so there is no become plugin."""

    transport = _load_name = "drover"
    has_pipelining = always_pipeline_modules = True

    def __init__(self, link: Link, context: Any, local: bool, remote_tmp: str) -> None:
        super().__init__(context)
        self.link = link
        self._shell.set_options(direct={"remote_tmp": remote_tmp})
        if local:
            self.transport = "local"

    def get_option(self, option: str, hostvars: object = None) -> Any:
        raise KeyError(option)

    def _connect(self) -> Connection:
        return self

    def close(self) -> None:
        pass

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        done = self.link.ask("exec", args={"cmd": cmd, "stdin": in_data or ""})["value"]
        return done["status"], os.fsencode(done["out"]), os.fsencode(done["err"])

    def put_file(self, in_path: str, out_path: str) -> None:
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(file_name=in_path)
        self.link.ask("put", local=os.path.abspath(in_path), args={"path": out_path})

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self.link.ask("fetch", local=os.path.abspath(out_path), args={"path": in_path})


class DroverTask(Task):  # type: ignore[misc]
    # On the class, so that the copies that plugins make have it too.
    search_path: ClassVar[list[str]] = []

    def get_search_path(self) -> list[str]:
        return list(self.search_path)


def execute_module(
    self: Any,
    module_name: str | None = None,
    module_args: Mapping[str, object] | None = None,
    tmp: object = None,
    task_vars: object = None,
    persist_files: bool = False,
    delete_remote_tmp: object = None,
    wrap_async: bool = False,
    ignore_unknown_opts: bool = False,
) -> Any:
    task = self._task
    if task.check_mode and not self._supports_check_mode:
        raise AnsibleError(f"{task.action} does not support check mode")
    args = dict(task.args if module_args is None else module_args)
    if ignore_unknown_opts:
        args["_ansible_ignore_unknown_opts"] = True
    env: dict[str, object] = {}
    self._compute_environment_string(env)
    how = {"check": task.check_mode, "diff": task.diff, "background": bool(wrap_async), "env": env}
    return self._connection.link.ask("module", name=module_name or task.action, args=args, **how)["value"]


ActionBase._execute_module = execute_module


def make_task(request: Message, files: Any) -> Any:
    DroverTask.search_path = request["search_path"]
    task = DroverTask(block=Block(play=Play()))
    task._loader = files
    task.action, task._resolved_action = request["action"], request["resolved"]
    task.args = {name: as_authored(given) if name in request["authored"] else given for name, given in request["args"].items()}
    task.check_mode, task.diff, task.no_log = request["check"], request["diff"], request["no_log"]
    task.async_val, task.delegate_to, task.collections = request["async"], request["delegate"] or None, request["collections"]
    if task.collections and not {"ansible.builtin", "ansible.legacy"} & set(task.collections):
        task.collections = [*task.collections, "ansible.legacy"]
    task.environment, task.module_defaults = [], []
    if role := request["role"]:
        task._role = SimpleNamespace(_role_path=role["path"], _role_name=role["name"], get_name=lambda **_: role["name"])
    return task


def run(session: Session, request: Message) -> Any:
    templar, files, variables = session.templar()
    task = make_task(request, files)
    host = task.delegate_to or variables["inventory_hostname"]
    if task.delegate_to:
        variables.setdefault("ansible_delegated_vars", {host: variables["hostvars"].get(host, {})})
    context = PlayContext()
    context.check_mode, context.diff, context.no_log, context.remote_addr = task.check_mode, task.diff, task.no_log, host
    connection = Connection(session.link, context, request["local"], request["remote_tmp"])
    given = {"task": task, "connection": connection, "play_context": context, "loader": files, "templar": templar}
    if not (action := plugins.action_loader.get(request["name"], shared_loader_obj=plugins, **given)):
        raise AnsibleError(f"ansible-core finds no action plugin {request['name']}")
    session.plugin = action._original_path
    try:
        with deprecations.collected(request["name"]) as notices:
            result = action.run(task_vars=variables)
    except AnsibleAction as end:
        if not end.omit_failed_key:
            raise
        result = dict(end.result)
        if end.message:
            result["msg"] = end.message
        if isinstance(end, AnsibleActionSkip):
            result["skipped"] = True
    finally:
        files.cleanup_all_tmp_files()
        action.cleanup()
    if not isinstance(result, Mapping):
        raise AnsibleError(f"it returned a {type(result).__name__}, not a dict")
    for key, heard in (("deprecations", notices), ("warnings", list(dict.fromkeys(session.warnings)))):
        if heard:
            result = {**result, key: [*heard, *(result.get(key) or [])]}
    return result
