"""Turns Drover's events into the calls and objects that Ansible gives its callback plugins."""

from __future__ import annotations

import base64
import copy
import functools
import inspect
import json
import os
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ansible import context
from ansible._internal._datatag._tags import Origin
from ansible.executor.stats import AggregateStats
from ansible.executor.task_result import CallbackTaskResult
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.module_utils._internal import _messages
from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.included_file import IncludedFile
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude
from ansible.utils.context_objects import CLIArgs
from ansible.utils.vars import transform_to_native_types
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

from .link import Message

# Later releases of ansible-core wrap a record of their own.
RESULTS_TAKE_VALUES = "return_data" in inspect.signature(CallbackTaskResult).parameters
INCLUDES = {"ansible.builtin.include_tasks": TaskInclude, "ansible.builtin.include_role": IncludeRole}
OUTCOMES = {"STATUS_OK": "ok", "STATUS_CHANGED": "ok", "STATUS_SKIPPED": "skipped", "STATUS_FAILED": "failed", "STATUS_UNREACHABLE": "unreachable"}
COUNTS = {"ok": "ok", "changed": "changed", "unreachable": "dark", "failed": "failures", "skipped": "skipped", "rescued": "rescued", "ignored": "ignored"}


def unpack(fields: Message, name: str = "detail") -> Message:
    unpacked: Message = json.loads(base64.b64decode(fields.get(name, "")) or "{}")
    return unpacked


def diff_of(fields: Message) -> Message:
    if "prepared" in fields and "before" not in fields and "after" not in fields:
        return fields
    return fields | {side: base64.b64decode(fields.get(side, "")).decode(errors="replace") for side in ("before", "after")}


def resolved_action(detail: Message) -> str | None:
    """The project's own modules have short names, and an action that a template names has none yet."""
    return detail.get("resolved_action", "").removeprefix("ansible.legacy.") or None


def values_of(detail: Message, failure: Message) -> Message:
    values: Message = detail.get("values") or ({"msg": failure.get("message", "")} if failure else {})
    values.pop("deprecations", None)
    if warnings := values.pop("warnings", None):
        values["warnings"] = [_messages.WarningSummary(event=_messages.Event(msg=str(text))) for text in warnings]
    if values.pop("exception", None) and failure:
        values["exception"] = _messages.ErrorSummary(event=_messages.Event(msg=failure.get("message", "")))
    return values


def result_of(host: Any, task: Any, values: Message) -> Any:
    if RESULTS_TAKE_VALUES:
        fields = {name: getattr(task, name) for name in ("name", "action", "args", "ignore_errors", "no_log", "check_mode", "tags", "delegate_to")}
        return CallbackTaskResult(host, task, values, fields)
    plain = transform_to_native_types(values)
    known = {name: values.get(name) for name in ("changed", "unreachable", "exception", "warnings", "deprecations", "failed", "skipped")}
    return CallbackTaskResult(host, task, SimpleNamespace(**known, no_log=task.no_log, as_result_dict=lambda **_: plain))


class Replay:
    def __init__(self, run: Message, files: Any, call: Callable[..., None], ask: Callable[..., Message]) -> None:
        context.CLIARGS = CLIArgs(run["flags"])
        self.files, self.call, self.ask = files, call, ask
        self.inventory = InventoryManager(loader=files, parse=False)
        for name in run["hosts"]:
            self.inventory.add_host(name, "all")
        for group, members in run["groups"].items():
            self.inventory.add_group(group)
            for name in members:
                self.inventory.add_host(name, group)
        self.inventory.reconcile_inventory()
        # A host's variables stay in Drover until a plugin reads them.
        self.fetched: dict[str, Message] = {}
        Host.vars = functools.cached_property(self.fetch_vars)
        Host.vars.__set_name__(Host, "vars")
        for host in self.inventory.hosts.values():
            del host.vars
        self.variables = VariableManager(loader=files, inventory=self.inventory)
        self.variables._extra_vars = run["extra_vars"]
        HostVars(inventory=self.inventory, variable_manager=self.variables, loader=files)
        self.stats = AggregateStats()
        self.ids = uuid.uuid4()
        self.playbook: Any = None
        self.play: Any = None
        self.task: Any = None
        self.tasks: dict[int, Any] = {}
        self.included: set[tuple[int, str]] = set()
        self.ended = False

    def fetch_vars(self, host: Any) -> Message:
        self.fetched[host.name] = self.ask("host_vars", text=host.name)["value"]
        return copy.deepcopy(self.fetched[host.name])

    def state(self) -> dict[str, object]:
        """What a plugin could change to steer a run."""
        variables = self.variables
        hosts = (*self.inventory.hosts.values(), self.host("localhost"))
        altered = [host.vars for host in hosts if vars(host).get("vars") != self.fetched.get(host.name)]
        return {
            "host variables": repr((altered, variables._vars_cache, variables._nonpersistent_fact_cache)),
            "groups": repr([(group.name, group.vars, group.priority, len(group.hosts)) for group in self.inventory.groups.values()]),
            "extra variables": repr(variables.extra_vars),
            "the play": self.play and repr([getattr(self.play, name) for name in ("vars", "hosts", "become", "remote_user", "serial", "environment")]),
            "a task": self.task and repr([getattr(self.task, name) for name in ("action", "args", "vars", "when", "become", "check_mode", "environment")]),
            "the environment": dict(os.environ),
        }

    def send(self, method: str, *arguments: object, **keywords: object) -> None:
        self.call(method, lambda: arguments, **keywords)

    def host(self, name: str) -> Any:
        if self.inventory.get_host(name) is None:
            self.inventory.add_host(name, "all")
            del self.inventory.hosts[name].vars
        return self.inventory.get_host(name)

    def take(self, event: Message) -> None:
        number = event.get("task", 0)
        match event:
            case {"play_started": fields}:
                self.start_play(fields)
            case {"task_started": fields}:
                self.start_task(number, fields)
            case {"hook": {"name": "over_percentage"}}:
                # Ansible calls it for the limit, and again for the hosts that this has failed.
                self.send("v2_playbook_on_no_hosts_remaining")
                self.send("v2_playbook_on_no_hosts_remaining")
            case {"hook": {"name": "implicit_meta"} as fields}:
                self.start_implicit(unpack(fields))
            case {"run_ended": fields}:
                self.end(fields)
            case _ if number not in self.tasks:
                pass
            case {"host_started": _}:
                self.send("v2_runner_on_start", self.host(event["host"]), self.tasks[number])
            case {"retry": {"class": "FAILURE_CLASS_FAILED"} as fields}:
                attempt = fields.get("attempt", 0)
                values = {"attempts": attempt, "retries": attempt + fields.get("retries_left", 0), "changed": False}
                self.send_result("v2_runner_retry", event["host"], self.tasks[number], values)
            case {"polled": fields}:
                hook = "failed" if fields.get("failed") else "ok" if fields.get("finished") else "poll"
                values = values_of(unpack(fields), {}) | {"ansible_job_id": fields["job"]}
                self.send_result("v2_runner_on_async_" + hook, event["host"], self.tasks[number], values)
            case {"result": fields} if fields["status"] in OUTCOMES:
                self.report(event["host"], self.tasks[number], fields)
            case {"included": fields}:
                self.include(number, fields)

    def start_play(self, fields: Message) -> None:
        detail = unpack(fields)
        path = fields.get("playbook", "__adhoc_playbook__")
        if self.playbook is None or self.playbook._file_name != path:
            if self.playbook is not None:
                self.send("v2_playbook_on_stats", self.stats)
            self.playbook = Playbook(self.files)
            self.playbook._file_name = path
            self.playbook._basedir = os.path.dirname(os.path.abspath(path))
            self.files.set_basedir(self.playbook._basedir)
            self.send("v2_playbook_on_start", self.playbook)
        for prompt in detail["prompts"]:
            usual = {"private": True, "prompt": prompt["varname"], "confirm": False}
            self.send("v2_playbook_on_vars_prompt", *(usual.get(key) if given is None else given for key, given in prompt.items()), False)
        play = self.play = Play()
        play._loader, play._variable_manager = self.files, self.variables
        play._uuid = str(uuid.uuid5(self.ids, str(detail["index"])))
        play._origin = Origin(path=os.path.abspath(detail["file"]), line_num=detail["line"] or None)
        play.name = fields.get("name", "")
        play.hosts = detail["hosts"]
        play.vars = detail["vars"] or {}
        play.strategy = detail["strategy"]
        play.check_mode = fields.get("check", False)
        self.playbook._entries.append(play)
        for name in fields.get("hosts", ()):
            self.host(name)  # The run may have added it.
        self.tasks.clear()
        self.included.clear()
        self.send("v2_playbook_on_play_start", play)
        if not fields.get("hosts"):
            self.send("v2_playbook_on_no_hosts_matched")

    def new_task(self, kind: Any, detail: Message) -> Any:
        task = kind(block=Block(play=self.play))
        task._loader, task._variable_manager = self.files, self.variables
        if about := detail.get("role"):
            role = task._role = Role(play=self.play)
            role._role_name, role._role_collection, role._role_path = about["name"], about["collection"] or None, about["path"]
        return task

    def start_implicit(self, detail: Message) -> None:
        task = self.new_task(Task, detail)
        task.action, task.args, task.tags = "meta", {"_raw_params": detail["verb"]}, ["always"]
        task._resolved_action, task.implicit = "ansible.builtin.meta", True
        self.call("v2_playbook_on_task_start", lambda: (task,), only_if="wants_implicit_tasks", is_conditional=False)

    def start_task(self, number: int, fields: Message) -> None:
        detail = unpack(fields)
        kind = Handler if fields.get("handler") else INCLUDES.get(detail.get("resolved_action", ""), Task)
        task = self.task = self.tasks[number] = self.new_task(kind, detail)
        task._uuid = str(uuid.uuid5(self.ids, f"task {number}"))
        task._resolved_action = resolved_action(detail)
        if path := fields.get("position", {}).get("file"):
            task._origin = Origin(path=os.path.abspath(path), line_num=fields["position"].get("line"))
        name = fields.get("name", "")
        if about := detail.get("role"):
            name = name.removeprefix(about["fqcn"] + " : ")
        task.name = name if detail.get("named", True) or kind is IncludeRole else ""
        task.action = fields.get("action", "")
        task.args = detail.get("args") or {}
        task.tags = detail.get("tags", [])
        task.no_log = detail.get("no_log", False)
        task.check_mode = fields.get("check", False)
        for keyword, written in detail.get("keywords", {}).items():
            setattr(task, keyword, written)
        for host in detail.get("notified", ()):
            self.send("v2_playbook_on_notify", task, self.host(host))
        if kind is Handler:
            self.send("v2_playbook_on_handler_task_start", task)
        else:
            self.send("v2_playbook_on_task_start", task, is_conditional=False)

    def report(self, host: str, task: Any, fields: Message) -> None:
        detail, outcome, failure = unpack(fields), OUTCOMES[fields["status"]], fields.get("failure", {})
        if failure and not detail and isinstance(task, TaskInclude):  # It has worked out what to include, which then can't be loaded.
            self.report_include(host, task)
        values = values_of(detail, failure)
        values.setdefault("changed", fields["status"] == "STATUS_CHANGED")
        task = copy.copy(task)
        task.action = detail.get("action", task.action)  # A template may have named it.
        task._resolved_action = resolved_action(detail) or task._resolved_action
        task.args = detail.get("args") or task.args
        task.no_log = fields.get("no_log", False)
        if delegate := fields.get("delegated_to"):
            task.delegate_to = delegate
            values["_ansible_delegated_vars"] = {"ansible_host": delegate}
        if "item" in fields:
            values["_ansible_item_label"] = fields["item"]
        if diffs := fields.get("diffs"):
            values["diff"] = [diff_of(diff) for diff in diffs]
            self.send_result("v2_on_file_diff", host, task, values)
        if "item" in fields:
            self.send_result("v2_runner_item_on_" + outcome.replace("unreachable", "failed"), host, task, values)
            return
        self.count(host, outcome, fields, values)
        keywords = {"ignore_errors": fields.get("ignored")} if outcome == "failed" else {}
        self.send_result("v2_runner_on_" + outcome, host, task, values, **keywords)

    def send_result(self, method: str, host: str, task: Any, values: Message, **keywords: object) -> None:
        self.call(method, lambda: (result_of(self.host(host), task, values),), **keywords)

    def count(self, host: str, outcome: str, fields: Message, values: Message) -> None:
        """Keeps the stats that end each playbook but the last, which has the run's own recap."""
        counted = "ok" if fields.get("ignored") else "rescued" if fields.get("rescued") else outcome
        self.stats.increment(COUNTS[counted], host)
        if fields.get("ignored"):
            self.stats.increment("ignored", host)
        if counted == "ok" and values["changed"]:
            self.stats.increment("changed", host)

    def report_include(self, host: str, task: Any) -> None:
        values = {"include_args": task.args} if isinstance(task, IncludeRole) else {"include": task.args.get("file"), "include_args": {}}
        self.send_result("v2_runner_on_ok", host, task, values | {"changed": False, "_ansible_no_log": task.no_log})

    def include(self, number: int, fields: Message) -> None:
        task = self.tasks[number]
        for host in fields["hosts"]:
            self.stats.increment("ok", host)
            if (number, host) in self.included:
                continue
            self.included.add((number, host))
            self.report_include(host, task)
        item = {"ansible_loop_var": "item", "item": fields["item"], "_ansible_item_label": fields["item"]} if "item" in fields else {}
        included = IncludedFile(fields["name"], {}, item, task, is_role=isinstance(task, IncludeRole))
        included._hosts = [self.host(name) for name in fields["hosts"]]
        self.send("v2_playbook_on_include", included)

    def end(self, fields: Message) -> None:
        self.ended = True
        if self.playbook is None:
            return
        stats = AggregateStats()
        for recap in fields.get("recap", ()):
            stats.processed[recap["host"]] = 1
            for ours, theirs in COUNTS.items():
                if ours in recap:
                    getattr(stats, theirs)[recap["host"]] = recap[ours]
        stats.custom = unpack(fields, "custom_stats")
        self.send("v2_playbook_on_stats", stats)
